"""Custom::NodegroupGuard: time for a rollback, and a snapshot to go back to."""

import pytest

from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.templates.reading import read_template
from support.templates import CASES, RELEASE, guarded, on_template, own_group, resource, stack, update

NEWER = "1.32.9-20260901"


@pytest.fixture
def group(aws):
    aws.add_group()
    aws.add_template_version()
    aws.add_template_version()


def two_groups(aws, *, with_guards):
    template = read_template(CASES / "two-groups-by-hand.yaml")
    if not with_guards:
        template["Resources"] = {name: each for name, each in template["Resources"].items() if "Guard" not in name}
        for each in template["Resources"].values():
            each.pop("DependsOn", None)
            each["Properties"].pop("Triggers", None)
    aws.eks.roll_seconds = lambda batches: (15 + 5 * batches) * 60
    aws.ok(template)
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    return aws.deploy(template, parameters={"Key": "green"})


def test_one_blocked_drain_does_not_wedge_a_slower_sibling(aws):
    assert two_groups(aws, with_guards=True).status == "UPDATE_ROLLBACK_COMPLETE"
    aws.settle()
    assert [roll.group for roll in aws.eks.rolls] == ["prod/gpu", "prod/web"] * 2
    assert aws.node_data("prod/web")["KeyName"] == "blue"
    assert aws.live["labels"] == {"colour": "blue"}


def test_without_guards_it_does(aws):
    assert two_groups(aws, with_guards=False).status == "UPDATE_ROLLBACK_FAILED"


def test_a_rollback_returns_to_a_hot_fix(aws, group):
    aws.ok(guarded(update(LaunchTemplate=on_template(1))))
    aws.roll_by_hand(version="1.32", releaseVersion=RELEASE, launchTemplate={"name": "web", "version": "2"})
    aws.wait(100)
    aws.rolled_back(guarded(update(LaunchTemplate=on_template(3))), fail_at_end=True)
    assert aws.live["launchTemplate"]["version"] == "2"
    assert aws.attributes("Roll")["LaunchTemplateVersion"] == "2"


def test_a_rollback_returns_to_what_an_alias_stood_for(aws, group):
    aws.ok(guarded(update(LaunchTemplate=on_template("$Default"))))
    aws.rolled_back(guarded(update(LaunchTemplate=on_template("$Latest"))), fail_at_end=True)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["3", "1"]


def test_a_rollback_restores_a_field_that_no_earlier_property_named(aws, group):
    aws.ok(guarded(update()))
    aws.rolled_back(guarded(update(ReleaseVersion=NEWER)), fail_at_end=True)
    assert [roll.params["ReleaseVersion"] for roll in aws.eks.rolls] == [NEWER, RELEASE]


def test_the_snapshot_holds_what_a_running_roll_is_reaching(aws, group):
    aws.ok(guarded(update(LaunchTemplate=on_template(1))))
    aws.roll_by_hand(version="1.32", releaseVersion=RELEASE, launchTemplate={"name": "web", "version": "2"})
    aws.rolled_back(guarded(update(LaunchTemplate=on_template(3))), fail_at_end=True)
    assert [roll.params["LaunchTemplateVersion"] for roll in aws.eks.rolls] == ["2", "3", "2"]


def test_a_new_snapshot_alone_starts_nothing_and_says_what_the_group_lacks(aws):
    aws.ok(guarded(own_group(count=2)))
    template = aws.launch_templates.add_version(aws.live["launchTemplate"]["id"], {"KeyName": "hot-fix"}, "")
    aws.roll_by_hand(launchTemplate={"id": aws.live["launchTemplate"]["id"], "version": str(template)})
    aws.wait(100)
    aws.ok(guarded(own_group(count=2, Labels={"tier": "green"})))
    assert aws.rolls == 1
    assert "lacks the roll to launch template version 1" in aws.attributes("Roll2")["Warnings"]


def test_adding_and_removing_guards_rolls_nothing(aws):
    for template in (own_group(count=2), guarded(own_group(count=2), 3), own_group(count=2)):
        aws.ok(template)
    assert aws.rolls == 0


def test_a_group_that_does_not_exist_yet_is_fine(aws):
    aws.ok(stack(Guard=resource("Custom::NodegroupGuard", NodegroupName="prod/later")))
    assert Snapshot.decode(aws.attributes("Guard")["Snapshot"]).values == {}


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({}, "NodegroupName: required"),
        ({"NodegroupLogicalId": "Nodes", "NodegroupName": "prod/web"}, "Keep one"),
        ({"NodegroupLogicalId": "prod/web"}, "not a Ref to it"),
    ],
)
def test_bad_properties_are_refused(aws, properties, cause):
    assert cause in aws.rolled_back(stack(Guard=resource("Custom::NodegroupGuard", **properties)))
