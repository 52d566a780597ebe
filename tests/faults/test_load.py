import pytest

from support.templates import job_resource, links, stack


@pytest.mark.parametrize("count", [15, pytest.param(50, marks=pytest.mark.long)])
@pytest.mark.slow
def test_many_stacks_deploy_at_once_through_one_throttled_provider(aws, count):
    aws.eks.roll_seconds = lambda _: 15
    refused = [aws.throttle(service, per_second=10) for service in ("batch", "cloudformation", "eks")]
    names = [f"s{number}" for number in range(count)]
    for name in names:
        aws.add_group(None, nodegroupName=name)
    for image, version in (("a", "1.32"), ("b", "1.33")):
        for name in names:
            # One job definition name for all, so that their revisions interleave.
            resources = {"Job": job_resource(f"{name}:{image}", Retention={"KeepLast": 1})}
            aws.start(stack(**resources, **links(1, NodegroupName=f"prod/{name}", Version=version)), name)
        aws.settle()
    assert {aws.stack(name).status for name in names} == {"UPDATE_COMPLETE"}
    assert sorted(each.image for each in aws.batch.active("report")) == sorted(f"{name}:b" for name in names)
    assert sorted(roll.group for roll in aws.eks.rolls) == sorted(f"prod/{name}" for name in names)
    assert any(refused)
