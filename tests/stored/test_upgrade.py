"""Stacks that a release deployed carry on under today's provider."""

import pytest

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from support.released import RELEASES, V0_1
from support.templates import RECOMMENDED, guarded, job, on_template, own_group, update


@pytest.fixture
def behaviour(release):
    """The policy of 0.1.0 grants a group's updates on the group's ARN alone."""
    return {"list_updates_needs_cluster_arn": release != V0_1}


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def released(aws, release):
    aws.install_released(release)


def test_revisions_are_still_ours_to_keep_and_to_retire(aws):
    two = {"KeepLast": 2}
    for image in "ab":
        aws.ok(job(image, Retention=two))
    aws.install()
    aws.ok(job("b", Retention=two, Tags={"team": "data"}))
    assert aws.active() == [1, 2]
    aws.ok(job("c", Retention=two))
    assert aws.active() == [2, 3]
    aws.delete()
    assert aws.active() == []


def test_a_baseline_still_holds_its_first_values(aws):
    for key in "ab":
        aws.ok(own_group(key, count=2))
    baseline_id = aws.stack().resources["Baseline"].physical_id
    aws.install()
    aws.ok(own_group("c", count=2, Labels={"tier": "green"}))
    assert aws.stack().resources["Baseline"].physical_id == baseline_id
    assert aws.rolls == 2
    aws.rolled_back(own_group("d", count=2), fail_at_end=True)
    assert aws.node_data()["KeyName"] == "c"


@pytest.mark.parametrize("fails", [False, True], ids=["forward", "rolled back"])
@pytest.mark.parametrize("seconds", [3, 40, 85, 130, 200, 330, 400])
@pytest.mark.sampled
def test_a_chain_carries_on_when_the_provider_is_upgraded_in_its_midst(aws, seconds, fails):
    def chain(template_version, release):
        return update(5, LaunchTemplate=on_template(template_version), ReleaseVersion=release, ServiceTimeout=120)

    aws.add_group()
    aws.add_template_version()
    old, new = aws.live["releaseVersion"], "1.32.9-20260901"
    aws.ok(chain(1, old))
    aws.eks.roll_seconds = lambda _: 150
    deploy = aws.start(chain(2, new), fail_at_end=fails)
    aws.wait(seconds)
    aws.install()
    aws.clock.env.run(deploy)
    aws.settle()
    assert aws.stack().status == ("UPDATE_ROLLBACK_COMPLETE" if fails else "UPDATE_COMPLETE")
    assert aws.rolls == (3 if fails else 2)
    assert aws.live["launchTemplate"]["version"] == ("1" if fails else "2")
    assert aws.live["releaseVersion"] == (old if fails else new)


@pytest.mark.parametrize("release", RELEASES[1:], ids=str)
@pytest.mark.parametrize("alarm_fires", [False, True], ids=["quiet", "alarm"])
@pytest.mark.parametrize("seconds", [8, 60, 130, 200, 260])
@pytest.mark.sampled
def test_a_canary_finishes_its_bake_when_the_provider_is_upgraded_in_its_midst(aws, seconds, alarm_fires):
    def chain(patch):
        gate = {"Alarms": ["errors"], "BakeMinutes": 3}
        return guarded(update(5, ReleaseVersion="LATEST", Triggers=patch, ServiceTimeout=120, **gate), 2)

    aws.add_group(None)
    aws.cloudwatch.alarms["errors"] = Alarm()
    old, new = aws.live["releaseVersion"], "1.32.9-20300101"
    aws.parameters.values[RECOMMENDED.format("1.32")] = old
    aws.ok(chain(1))
    aws.parameters.values[RECOMMENDED.format("1.32")] = new
    aws.cloudwatch.all_fire = lambda: alarm_fires and aws.rolls and aws.clock.now() > aws.eks.rolls[0].ends + 175
    deploy = aws.start(chain(2))
    aws.wait(seconds)
    aws.install()
    aws.clock.env.run(deploy)
    assert aws.stack().status == ("UPDATE_ROLLBACK_COMPLETE" if alarm_fires else "UPDATE_COMPLETE")
    assert aws.clock.now() > aws.eks.rolls[0].ends + 180
    aws.settle()
    assert [roll.params["ReleaseVersion"] for roll in aws.eks.rolls] == ([new, old] if alarm_fires else [new])
    assert aws.attributes("Roll5")["ReleaseVersion"] == (old if alarm_fires else new)
