"""What is refused before the first change, and what must not be."""

import base64
import gzip
import textwrap

import pytest

from support.templates import MIME, TEMPLATE_ID, on_template, update

SHELL = "#!/bin/bash\necho hunter2"
NODE_CONFIG = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
BOTTLEROCKET = {"amiType": "BOTTLEROCKET_x86_64", "releaseVersion": "1.30.0-ca9b9399"}
WINDOWS = {"amiType": "WINDOWS_CORE_2022_x86_64", "releaseVersion": "1.32-2025.01.14"}


def refusal(aws, **properties):
    """Refused in seconds, with nothing changed, and the rollback succeeds."""
    aws.ok(update())
    began = aws.clock.now()
    reason = aws.rolled_back(update(**{"Labels": {"harmless": "yes"}, **properties}))
    assert aws.eks.updates == []
    assert aws.clock.now() - began < 30
    return reason


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"Version": "1.34"}, "Version: 1.34 is above the control plane's 1.33"),
        ({"Version": 1.30}, 'quote it: "1.30"'),
        ({"Version": "1.33", "ReleaseVersion": "1.32.9-20250920"}, "is for Kubernetes 1.32, but Version is 1.33"),
        ({"LaunchTemplate": on_template(9)}, "has no version 9"),
        ({"LaunchTemplate": {"Id": "lt-0fffffffffffffff0", "Version": 1}}, "cannot change to another"),
        ({"LaunchTemplate": {"Name": "other"}}, "cannot change to another"),
        ({"Labels": {"kubernetes.io/role": "x"}}, "Labels.kubernetes.io/role: EKS reserves"),
        ({"Labels": {"node-role.kubernetes.io/worker": "x"}}, "new nodes would not join"),
        ({"Labels": {"team": ""}}, "Labels.team: must not be empty"),
        ({"ScalingConfig": {"MinSize": 5, "MaxSize": 4}}, "MinSize: 5 is above MaxSize, 4"),
        ({"ScalingConfig": {"MinSize": 11}}, "above the group's MaxSize, 10"),
        ({"UpdateConfig": {"MaxUnavailable": 11}}, "above the group's MaxSize, 10"),
        ({"UpdateConfig": {"MaxUnavailable": 1, "MaxUnavailablePercentage": 5}}, "Keep one"),
        ({"Taints": [{"Key": "a", "Effect": "NoSchedual"}]}, "Did you mean NO_SCHEDULE?"),
        ({"Lables": {}}, "Did you mean Labels?"),
        ({"KubernetesVersion": "1.33"}, "Did you mean Version?"),
        ({"Force": True}, "Did you mean ForceUpdateEnabled?"),
        ({"LaunchTemplate": {"LaunchTemplateName": "web"}}, "Did you mean Name?"),
        ({"ClusterName": "staging"}, "NodegroupName names a group of prod"),
        (
            {"NodegroupName": "arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/web/1"},
            "NodegroupName: is an ARN in eu-west-1:123456789012, but the provider works in us-east-1:123456789012",
        ),
        (
            {"ClusterName": "arn:aws:eks:us-east-1:111122223333:cluster/prod"},
            "ClusterName: is an ARN in us-east-1:1111",
        ),
    ],
    ids=str,
)
def test_bad_properties(aws, properties, cause):
    aws.add_group()
    assert cause in refusal(aws, **properties)


@pytest.mark.parametrize(
    ("group", "data", "cause"),
    [
        ({}, {"ImageId": "ami-2"}, "cannot switch to a custom AMI"),
        ({"template": {"ImageId": "ami-1"}}, {"KeyName": "k"}, "cannot switch away from a custom AMI"),
        ({}, {"NetworkInterfaces": [{"SubnetId": "subnet-1"}]}, "SubnetId"),
        ({}, {"IamInstanceProfile": {"Name": "p"}}, "IamInstanceProfile"),
        ({}, {"InstanceMarketOptions": {"MarketType": "spot"}}, "Spot"),
        ({}, {"HibernationOptions": {"Configured": True}}, "HibernationOptions"),
        ({}, {"InstanceInitiatedShutdownBehavior": "stop"}, "InstanceInitiatedShutdownBehavior"),
        ({"instanceTypes": ["m5.large"]}, {"InstanceType": "m6i.large"}, "instance types of its own"),
        ({}, {"UserData": SHELL}, "is not MIME multipart"),
        ({"amiType": "AL2_x86_64"}, {"UserData": NODE_CONFIG}, "is not MIME multipart"),
        ({}, {"UserData": textwrap.indent(MIME, "    ")}, "because it is indented"),
        (BOTTLEROCKET, {"UserData": SHELL}, "is not TOML"),
        (WINDOWS, {"UserData": SHELL}, "is not PowerShell"),
    ],
)
def test_bad_launch_templates(aws, group, data, cause):
    aws.add_group(**group)
    reason = refusal(aws, LaunchTemplate=on_template(aws.add_template_version(**data)))
    assert cause in reason
    assert "hunter2" not in reason + aws.functions.log.getvalue()


@pytest.mark.parametrize(
    ("group", "release"),
    [({}, "newest"), ({}, "1.32"), ({}, "ami-0123456789abcdef0"), ({}, "v20250920"), (BOTTLEROCKET, "1.34.0")],
)
def test_what_is_no_release_is_refused_before_the_launch_template_rolls(aws, group, release):
    aws.add_group(**group)
    reason = refusal(aws, ReleaseVersion=release, LaunchTemplate=on_template(aws.add_template_version()))
    assert f"is not a release for {aws.live['amiType']}. Write it in full" in reason


@pytest.mark.parametrize(("group", "release"), [(BOTTLEROCKET, "1.34.0-18d04e52"), (WINDOWS, "1.32-2025.09.13")])
def test_other_families_releases_roll(aws, group, release):
    aws.add_group(**group)
    aws.ok(update())
    aws.ok(update(ReleaseVersion=release))
    assert aws.rolls == 1
    assert aws.live["releaseVersion"] == release


def test_a_group_cannot_gain_a_launch_template(aws):
    aws.add_group(None)
    assert "cannot gain one" in refusal(aws, LaunchTemplate=on_template(1))


def test_all_problems_are_named_at_once(aws):
    aws.add_group()
    target = on_template(aws.add_template_version(UserData=SHELL))
    assert refusal(aws, Version="1.34", LaunchTemplate=target, ScalingConfig={"MinSize": 11}).startswith("3 problems.")


@pytest.mark.parametrize(
    ("group", "data"),
    [
        ({}, {"UserData": MIME}),
        ({}, {"UserData": MIME.replace("\n", "\r\n")}),
        ({}, {"HibernationOptions": {"Configured": False}}),
        ({"template": {"ImageId": "ami-1"}}, {"ImageId": "ami-1", "UserData": SHELL}),
        (BOTTLEROCKET, {"UserData": "[settings.kubernetes]\nmax-pods = 110\n"}),
        (WINDOWS, {"UserData": "<powershell>\nWrite-Host hi\n</powershell>"}),
    ],
)
def test_sound_launch_templates_roll(aws, group, data):
    aws.add_group(**group)
    labels = {"node.kubernetes.io/lifecycle": "spot"}
    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version(**data)), Labels=labels))
    assert aws.rolls == 1
    assert aws.attributes("Roll")["Warnings"] == ""


def test_an_instance_type_beside_the_default_one_only_warns(aws):
    aws.add_group()
    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version(InstanceType="m5.large"))))
    assert aws.rolls == 1
    assert "made with t3.medium as its own" in aws.attributes("Roll")["Warnings"]


def test_a_bare_node_config_only_warns(aws):
    aws.add_group()
    aws.ok(update(LaunchTemplate=on_template(aws.add_template_version(UserData=NODE_CONFIG))))
    assert aws.rolls == 1
    assert "bare NodeConfig" in aws.attributes("Roll")["Warnings"]


@pytest.mark.parametrize("action", ["eks:DescribeCluster", "ec2:DescribeLaunchTemplateVersions"])
def test_a_check_that_may_not_look_is_skipped_with_a_warning(aws, action):
    aws.add_group()
    aws.guard.forbidden.add(action)
    aws.ok(update(Version="1.33", LaunchTemplate=on_template(aws.add_template_version())))
    assert aws.rolls == 2
    assert f"may not call {action.partition(':')[2]}" in aws.attributes("Roll")["Warnings"]


def test_no_check_stops_a_rollback(aws):
    aws.add_group(labels={"node-role.kubernetes.io/worker": "x"})
    aws.ok(update(Labels={"node-role.kubernetes.io/worker": "x"}))
    aws.rolled_back(update(Labels={}), fail_at_end=True)
    assert aws.live["labels"] == {"node-role.kubernetes.io/worker": "x"}
    assert aws.rolls == 0


@pytest.mark.parametrize("asked", [{"Version": "1.33"}, {"ReleaseVersion": "1.33.0-20260101"}])
def test_amazon_linux_2_cannot_go_to_1_33(aws, asked):
    aws.add_group(amiType="AL2_x86_64")
    assert "AL2023" in refusal(aws, LaunchTemplate=on_template(aws.add_template_version()), **asked)


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(MIME.encode()), "gzip"), (b"\xff\xfe#!/bin/sh", "not MIME multipart")]
)
def test_user_data_that_is_no_text_is_refused(aws, content, cause):
    aws.add_group()
    version = aws.launch_templates.add_version(TEMPLATE_ID, {"UserData": base64.b64encode(content).decode()}, "")
    assert cause in refusal(aws, LaunchTemplate=on_template(version))


def test_a_capacity_block_group_that_is_not_empty_is_warned_of(aws):
    aws.add_group(capacityType="CAPACITY_BLOCK")
    assert "only at size 0" in aws.rolled_back(update(Version="1.33"))


def test_a_desired_size_that_is_not_sent_is_warned_of(aws):
    aws.add_group()
    aws.ok(update(ScalingConfig={"DesiredSize": 2}))
    assert "DesiredSize is 2, but the group's size is left at 3" in aws.attributes("Roll")["Warnings"]


def test_a_node_role_label_on_a_custom_ami_only_warns(aws):
    aws.add_group({"ImageId": "ami-1"})
    aws.ok(update(Labels={"node-role.kubernetes.io/worker": "true"}))
    assert "kubelet refuses" in aws.attributes("Roll")["Warnings"]
