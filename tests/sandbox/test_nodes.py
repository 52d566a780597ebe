"""A group's nodes, and its Auto Scaling group as a real boto3 client sees it."""

from collections import Counter

import boto3
import pytest

from cfn_rollout.runtime.nodegroup import estimates
from support.templates import GROUP, RELEASE, TEMPLATE_ID

MINUTE = 60


@pytest.fixture(autouse=True)
def group(aws):
    aws.add_group(scalingConfig={"minSize": 1, "maxSize": 20, "desiredSize": 20})
    aws.add_template_version()
    aws.eks.roll_seconds = estimates.roll_seconds


def roll(aws, version):
    aws.roll_by_hand(version="1.32", releaseVersion=RELEASE, launchTemplate={"id": TEMPLATE_ID, "version": version})


def fail_a_roll(aws, code="PodEvictionFailure", minutes=50):
    aws.eks.failing_rolls[1], aws.eks.fail_roll_after[1] = code, minutes * MINUTE
    roll(aws, "2")
    aws.settle()


def versions(aws):
    return Counter(node.template_version for node in aws.eks.nodes(GROUP))


def described(aws):
    resources = aws.eks.describe_nodegroup({"clusterName": "prod", "nodegroupName": "web"})["nodegroup"]["resources"]
    names = [resources["autoScalingGroups"][0]["name"], "unknown"]
    (found,) = boto3.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=names)[
        "AutoScalingGroups"
    ]
    return found


def on_another_version(group):
    template = (
        group.get("LaunchTemplate") or group["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]
    )
    return sum(each["LaunchTemplate"] != template for each in group["Instances"])


@pytest.mark.parametrize("behaviour", [{"asg_uses_mixed_instances": each} for each in (True, False)])
def test_a_roll_raises_the_size_replaces_nodes_in_turn_and_winds_down(aws, behaviour):
    assert ("MixedInstancesPolicy" in described(aws)) == behaviour["asg_uses_mixed_instances"]
    assert on_another_version(described(aws)) == 0
    roll(aws, "2")
    for minutes, old, size in [(1, 20, 21), (15, 19, 21), (93, 1, 21), (2, 0, 20)]:
        aws.wait(minutes * MINUTE)
        assert on_another_version(described(aws)) == old
        assert described(aws)["DesiredCapacity"] == size
    assert aws.live["launchTemplate"]["version"] == "1"
    aws.settle()
    assert versions(aws) == {"2": 20}
    assert len(described(aws)["Instances"]) == 20


@pytest.mark.parametrize(
    ("code", "minutes", "left"),
    [
        ("PodEvictionFailure", 50, {"1": 13, "2": 7}),
        ("PodEvictionFailure", 999, {"1": 1, "2": 19}),
        ("NodeCreationFailure", 50, {"1": 20}),
    ],
)
def test_replaced_nodes_stay_replaced(aws, code, minutes, left):
    fail_a_roll(aws, code, minutes)
    assert versions(aws) == left
    assert aws.live["launchTemplate"]["version"] == "1"


@pytest.mark.parametrize(
    ("behaviour", "left"), [({}, {"1": 20}), ({"own_values_replace_nodes": False}, {"1": 13, "2": 7})]
)
def test_an_update_to_the_groups_own_values(aws, left):
    fail_a_roll(aws)
    roll(aws, "1")
    aws.settle()
    assert versions(aws) == left


@pytest.mark.parametrize(("behaviour", "others", "added"), [({}, 13, "2"), ({"failed_roll_resets_asg": True}, 7, "1")])
def test_what_is_launched_after_a_failure(aws, others, added):
    fail_a_roll(aws)
    assert on_another_version(described(aws)) == others
    aws.configure_by_hand(scalingConfig={"maxSize": 21, "desiredSize": 21})
    aws.wait(180)
    assert versions(aws) == Counter({"1": 13, "2": 7}) + Counter([added])


def test_one_groups_count_goes_before_that_of_all(aws):
    aws.eks.node_count = 5
    assert versions(aws) == {"1": 5}
    aws.eks.node_counts[GROUP] = 2
    assert versions(aws) == {"1": 2}
