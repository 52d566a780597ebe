"""Rollbacks, cancels and retries of a single Custom::NodegroupUpdate."""

import pytest

from cfn_rollout.rehearse.demo import NEW_NODES
from cfn_rollout.sandbox.services.functions import Crash
from cfn_rollout.templates.reading import read_template
from support.templates import RELEASE, ROOT, on_template, update

NEWER = "1.32.9-20260901"


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group()
    aws.add_template_version()


def test_all_that_changed_is_restored_in_one_roll(aws):
    aws.ok(update(ReleaseVersion=RELEASE, LaunchTemplate=on_template(1), Labels={"tier": "blue"}))
    changed = update(ReleaseVersion=NEWER, LaunchTemplate=on_template(2), Labels={"tier": "green", "new": "x"})
    aws.rolled_back(changed, fail_at_end=True)
    assert aws.rolls == 2 + 1
    assert aws.live["releaseVersion"] == RELEASE
    assert aws.live["launchTemplate"]["version"] == "1"
    assert aws.live["labels"] == {"tier": "blue"}


def test_the_minor_stays_and_the_next_deploys_roll_nothing_needless(aws):
    aws.ok(update(Version="1.32", LaunchTemplate=on_template(1)))
    aws.rolled_back(update(Version="1.33", LaunchTemplate=on_template(2)), fail_at_end=True)
    assert aws.rolls == 3
    assert aws.live["version"] == "1.33"
    assert aws.live["launchTemplate"]["version"] == "1"
    assert "stays on Kubernetes 1.33" in aws.attributes("Roll")["Warnings"]
    aws.ok(update(Version="1.32", LaunchTemplate=on_template(1), Labels={"a": "b"}))
    aws.ok(update(Version="1.33", LaunchTemplate=on_template(1)))
    assert aws.rolls == 3


@pytest.mark.parametrize("behaviour", [{"release_can_go_back": False}])
def test_a_release_that_cannot_go_back_is_a_warning(aws):
    aws.ok(update(ReleaseVersion=RELEASE, LaunchTemplate=on_template(1)))
    aws.rolled_back(update(ReleaseVersion=NEWER, LaunchTemplate=on_template(2)), fail_at_end=True)
    assert aws.rolls == 3
    assert aws.live["releaseVersion"] == NEWER
    assert aws.live["launchTemplate"]["version"] == "1"
    assert "EKS refused the roll to release" in aws.attributes("Roll")["Warnings"]


def test_fields_that_the_deploy_did_not_change_are_left(aws):
    aws.ok(update(LaunchTemplate=on_template(1), Labels={"a": "1"}))
    aws.roll_by_hand(version="1.32", launchTemplate={"name": "web", "version": "2"})
    aws.wait(100)
    aws.rolled_back(update(LaunchTemplate=on_template(1), Labels={"kubernetes.io/x": "1"}))
    assert aws.rolls == 1
    assert aws.live["launchTemplate"]["version"] == "2"


def test_an_alias_means_leave_it(aws):
    aws.ok(update(LaunchTemplate=on_template("$Default")))
    aws.rolled_back(update(LaunchTemplate=on_template(2)), fail_at_end=True)
    assert aws.rolls == 1
    assert aws.live["launchTemplate"]["version"] == "2"


def test_a_cancelled_poller_starts_nothing_more(aws):
    aws.ok(update(Version="1.32", LaunchTemplate=on_template(1)))
    aws.rolled_back(update(Version="1.33", LaunchTemplate=on_template(2)), cancel_after=40)
    aws.settle()
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "1"]
    assert aws.live["version"] == "1.32"


def test_a_late_delivery_of_a_cancelled_update_starts_nothing(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.functions.deliveries = lambda event: [
        60 if event["ResourceProperties"]["LaunchTemplate"]["Version"] == "2" else 70
    ]
    aws.rolled_back(update(LaunchTemplate=on_template(2)), cancel_after=10)
    assert aws.rolls == 0


def test_a_failed_rollback_can_be_continued(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.eks.failing_rolls[2] = "PodEvictionFailure"
    assert aws.deploy(update(LaunchTemplate=on_template(2)), fail_at_end=True).status == "UPDATE_ROLLBACK_FAILED"
    assert "continue-update-rollback" in aws.failures()[0]
    assert aws.continue_rollback().status == "UPDATE_ROLLBACK_COMPLETE"
    assert aws.rolls == 3
    assert aws.live["launchTemplate"]["version"] == "1"


def test_a_group_that_is_gone_does_not_block_a_rollback(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.later(30, lambda: aws.eks.delete_nodegroup({"clusterName": "prod", "nodegroupName": "web"}))
    assert "Was the group deleted?" in aws.rolled_back(update(LaunchTemplate=on_template(2)))
    assert aws.rolls == 1


@pytest.mark.parametrize("behaviour", [{"retry_reuses_request_id": True}])
def test_a_retried_deploy_with_the_same_request_id_starts_fresh_work(aws):
    aws.ok(update(LaunchTemplate=on_template(1)))
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    aws.rolled_back(update(LaunchTemplate=on_template(2)))
    aws.ok(update(LaunchTemplate=on_template(2)))
    _, first, _, second = (answer["RequestId"] for answer in aws.answers("Roll"))
    assert first == second
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "1", "2"]
    assert aws.live["launchTemplate"]["version"] == "2"


@pytest.mark.parametrize("behaviour", [{}, {"tokens_replay": False}], ids=str)
@pytest.mark.parametrize("fails", [False, True])
def test_a_roll_whose_id_was_lost_in_a_crash_is_adopted(aws, fails):
    aws.eks.roll_seconds = lambda _: 0.5
    aws.eks.failing_rolls = {1: "PodEvictionFailure"} if fails else {}
    aws.fail_calls("UpdateNodegroupVersion", Crash(), after=True)
    stack = aws.deploy(update(LaunchTemplate=on_template(2)))
    assert aws.rolls == 1
    assert stack.status == ("ROLLBACK_COMPLETE" if fails else "CREATE_COMPLETE")


@pytest.mark.parametrize("delay", [0.05, 20, 400])
def test_duplicate_deliveries_make_one_roll(aws, delay):
    aws.functions.deliveries = lambda _: [0.05, delay]
    aws.ok(update(LaunchTemplate=on_template(2), Labels={"a": "b"}))
    aws.settle()
    assert [each.is_roll for each in aws.eks.updates] == [False, True]


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [({}, "UPDATE_ROLLBACK_FAILED"), ({"cluster_rollback_fails": False}, "UPDATE_ROLLBACK_COMPLETE")],
    ids=str,
)
def test_a_failed_roll_beside_a_control_plane_upgrade(aws, status):
    template = read_template(ROOT / "tests/cases/spot-with-cluster.yaml")
    del aws.eks.clusters["prod"]
    aws.ok(template)
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    assert aws.deploy(template, parameters={**NEW_NODES, "ClusterVersion": "1.33"}).status == status
    assert aws.rolls == (2 if status == "UPDATE_ROLLBACK_COMPLETE" else 1)
