"""DrainRetries, OnRollback, and counting nodes."""

import pytest
from botocore.exceptions import ConnectTimeoutError

from cfn_rollout.sandbox.services.functions import Crash
from support.templates import guarded, on_template, update

BLOCKED = "PodEvictionFailure"


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group()
    aws.add_template_version()


def rolling(version=2, count=1, **more):
    return update(count, LaunchTemplate=on_template(version), **more)


def test_a_blocked_drain_is_tried_again_minutes_later_and_never_forced(aws):
    aws.eks.failing_rolls = {1: BLOCKED, 2: BLOCKED}
    aws.ok(rolling(DrainRetries=2))
    first, second, _ = aws.eks.rolls
    assert 120 < second.started - first.ends < 300
    assert {roll.request["force"] for roll in aws.eks.rolls} == {False}


def test_each_roll_has_its_own_retries(aws):
    aws.eks.failing_rolls = {1: BLOCKED, 3: BLOCKED}
    aws.ok(rolling(Version="1.33", DrainRetries=1))
    assert aws.rolls == 4


def test_no_other_failure_is_retried(aws):
    aws.eks.failing_rolls = {1: BLOCKED, 2: "NodeCreationFailure"}
    assert "NodeCreationFailure" in aws.rolled_back(rolling(DrainRetries=5))
    assert aws.rolls == 2


@pytest.mark.parametrize("behaviour", [{}, {"tokens_replay": False}], ids=str)
@pytest.mark.parametrize("fault", ["none", "crashes", "duplicates"])
@pytest.mark.parametrize("roll_seconds", [0.5, 130])
def test_never_more_tries_than_were_asked_for(aws, fault, roll_seconds):
    aws.eks.roll_seconds, aws.eks.failing_rolls = (lambda _: roll_seconds), dict.fromkeys(range(1, 9), BLOCKED)
    if fault == "crashes":
        aws.fail_calls("UpdateNodegroupVersion", Crash(), times=3, after=True)
    if fault == "duplicates":
        aws.functions.deliveries = lambda _: [0.05, 40, 400]
    assert "It was tried 3 times" in aws.rolled_back(rolling(count=10, DrainRetries=2, ServiceTimeout=150))
    aws.settle()
    assert aws.rolls == 3


def test_a_rollback_does_not_retry(aws):
    aws.ok(rolling(1, DrainRetries=3))
    aws.eks.failing_rolls = {2: BLOCKED}
    assert aws.deploy(rolling(DrainRetries=3), fail_at_end=True).status == "UPDATE_ROLLBACK_FAILED"
    assert aws.rolls == 2


@pytest.mark.parametrize(("before", "failed", "version"), [("RESTORE", "KEEP", "2"), ("KEEP", "RESTORE", "1")])
def test_the_failed_deploy_says_whether_its_nodes_are_kept(aws, before, failed, version):
    aws.ok(guarded(rolling(1, 2, OnRollback=before, Labels={"tier": "blue"})))
    aws.rolled_back(guarded(rolling(2, 2, OnRollback=failed, Labels={"tier": "green"})), fail_at_end=True)
    assert aws.live["launchTemplate"]["version"] == version
    assert aws.live["labels"] == {"tier": "blue"}
    assert ("OnRollback is KEEP" in aws.attributes("Roll2")["Warnings"]) == (failed == "KEEP")


def test_kept_nodes_are_not_rolled_again_by_the_retry(aws):
    aws.ok(rolling(1))
    aws.rolled_back(rolling(OnRollback="KEEP"), cancel_after=30)
    aws.ok(rolling(OnRollback="KEEP"))
    assert aws.rolls == 1


@pytest.mark.every_poll
def test_progress_lines_count_the_nodes_across_links(aws):
    aws.eks.node_count, aws.eks.roll_seconds = 20, lambda _: 3000
    aws.ok(rolling(count=2, ServiceTimeout=1800))
    log = aws.functions.log.getvalue()
    assert [number for number in range(21) if f" {number} of 20 nodes are replaced" not in log] == []


def test_a_role_that_may_not_count_nodes_is_told_so(aws):
    aws.guard.forbidden.add("autoscaling:DescribeAutoScalingGroups")
    aws.eks.roll_seconds = lambda _: 900
    aws.deploy(rolling())
    assert "autoscaling:DescribeAutoScalingGroups" in aws.failures()[0]


@pytest.mark.every_poll
def test_while_auto_scaling_is_down_it_polls_every_ten_seconds(aws):
    aws.fail_calls("DescribeAutoScalingGroups", ConnectTimeoutError(endpoint_url="autoscaling"), times=1000)
    aws.eks.roll_seconds = lambda _: 600
    aws.ok(rolling())
    assert aws.clock.now() - aws.eks.rolls[0].ends < 12
    assert aws.attributes("Roll")["Warnings"] == ""
