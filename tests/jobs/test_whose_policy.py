"""A revision is retired only by the policy that its own resource has today."""

import pytest

from support.templates import job, job_resource, stack

ONE, MONTH = {"KeepLast": 1}, {"KeepForDays": 30}
TOPIC = {"Type": "AWS::SNS::Topic"}


def named(name, image, retention, **attributes):
    return {**job_resource(image, JobDefinitionName=name, Retention=retention), **attributes}


def newest_image(aws):
    return aws.batch.active("report")[-1].definition["containerProperties"]["image"]


def test_a_revision_left_marked_as_held_lends_no_policy(aws):
    aws.ok(stack(Job=named("report", "a", ONE)))
    aws.ok(stack(Job=named("report", "b", MONTH, UpdateReplacePolicy="Retain")))
    aws.ok(stack(Job=named("report", "c", MONTH)))
    aws.ok(stack(Job=named("other", "c", MONTH)))
    assert aws.active() == [1, 2, 3]


def test_two_resources_that_share_a_name_each_keep_their_own(aws):
    for image in "abc":
        aws.ok(stack(Long=named("report", image, MONTH), Short=named("report", image * 2, ONE, DependsOn="Long")))
    assert aws.active() == [1, 3, 5, 6]
    aws.ok(stack(Short=named("report", "dd", ONE)))
    assert aws.active() == [1, 3, 5, 7]


def test_swapped_names_swap_no_histories(aws):
    for image in "ab":
        aws.ok(stack(Long=named("report", image, MONTH), Short=named("other", image, ONE)))
    for image in "cd":
        aws.ok(stack(Long=named("other", image, MONTH), Short=named("report", image, ONE)))
    assert aws.active() == [1, 2, 4]


def test_a_resource_that_only_moves_on_keeps_its_history_from_the_names_next_user(aws):
    aws.ok(stack(Long=named("report", "a", MONTH)))
    aws.ok(stack(Long=named("other", "a", MONTH), Short=named("report", "b", ONE)))
    assert aws.active() == [1, 2]


def test_a_new_logical_id_takes_over_the_history_again_and_again(aws):
    three = {"KeepLast": 3}
    for number, logical_id in enumerate(["A", "A", "B", "C", "A", "A", "A"], start=1):
        aws.ok(stack(**{logical_id: named("report", f"v{number}", three)}))
        assert aws.active() == list(range(1, number + 1))[-3:]


def test_a_failed_attempts_policy_retires_nothing(aws):
    aws.ok(job("a", Retention=MONTH))
    aws.deploy(job("b", Retention=ONE), disable_rollback=True, fail_at_end=True)
    aws.ok(job("c", Retention=MONTH), disable_rollback=True)
    assert aws.active() == [1, 2, 3]


def test_nothing_is_retired_without_the_right_to_read_the_resource(aws):
    aws.guard.forbidden.add("cloudformation:DescribeStackResource")
    for image in "ab":
        aws.deploy(job(image, Retention=ONE))
    assert aws.active() == [1, 2]
    assert "cloudformation:DescribeStackResource" in aws.failures()[0]


@pytest.mark.parametrize("on_rollback", ["KEEP", "DEREGISTER"])
@pytest.mark.parametrize("image", ["a", "b"])
def test_a_retained_revision_outlasts_its_resources_failed_return(aws, image, on_rollback):
    aws.ok(stack(Job=named("report", "a", ONE, DeletionPolicy="Retain"), Topic=TOPIC))
    aws.ok(stack(Topic=TOPIC))
    returned = named("report", image, {**ONE, "OnRollback": on_rollback})
    aws.rolled_back(stack(Job=returned, Topic=TOPIC), fail_at_end=True)
    assert 1 in aws.active()
    assert newest_image(aws) == "a"


def test_deleting_the_stack_spares_a_retained_sharers_history(aws):
    for image in "ab":
        aws.ok(
            stack(
                Kept=named("report", image, MONTH, DeletionPolicy="Retain"),
                Job=named("report", image * 2, {}, DependsOn="Kept"),
            )
        )
    aws.delete()
    assert aws.active() == [1, 3]


@pytest.mark.parametrize("second", ["KEEP", "DEREGISTER", "new"])
@pytest.mark.parametrize("first", ["KEEP", "DEREGISTER"])
@pytest.mark.parametrize("delay", [0, 0.1, 0.5, 1])
def test_two_stacks_that_share_a_name_roll_back_together(aws, first, second, delay):
    def version(image, on_rollback):
        return job(image, Retention={"OnRollback": on_rollback})

    aws.ok(version("good", first), "one")
    aws.ok(stack(Topic=TOPIC) if second == "new" else version("good", second), "two")
    deploys = [aws.start(version("bad", first), "one", fail_at_end=True)]
    aws.wait(delay or 0.001)
    deploys.append(aws.start(version("bad", "KEEP" if second == "new" else second), "two", fail_at_end=True))
    aws.settle()
    assert newest_image(aws) == "good"


@pytest.mark.parametrize("service", ["secretsmanager", "ssm-secure"])
def test_a_secure_dynamic_reference_is_refused(aws, service):
    template = job()
    variable = {"Name": "URL", "Value": "db://me:{{resolve:" + service + ":password}}@host"}
    template["Resources"]["Job"]["Properties"]["ContainerProperties"]["Environment"] = [variable]
    reason = aws.rolled_back(template)
    assert "ContainerProperties.Environment[0].Value" in reason
    assert "under Secrets" in reason
    assert aws.active() == []
