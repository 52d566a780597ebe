"""The transform and the Python constructs build the same layout."""

import json
import re

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks

from cfn_rollout.runtime.transform.expand import expand
from cfn_rollout.runtime.transform.order import Order
from cfn_rollout_cdk import ExistingNodegroupUpdate, NodegroupUpdate
from support.cdk import l1_group, launch_template, of_type, synth
from support.released import V0_3
from support.templates import NODE_ROLE

TYPES = (
    "Custom::NodegroupPreflight",
    "AWS::EKS::Cluster",
    "Custom::NodegroupBaseline",
    "Custom::NodegroupGuard",
    "AWS::EKS::Nodegroup",
    "Custom::NodegroupUpdate",
)
ARGUMENTS = {"triggers": "again", "alarms": ["errors"], "drain_retries": 2, "release_version": "LATEST"}
SETTINGS = {"Triggers": "again", "Alarms": ["errors"], "DrainRetries": 2, "ReleaseVersion": "LATEST"}


def layout(template):
    """The resources in their order, each with its number for a logical id, and without its token."""
    order = Order(template["Resources"])
    names = [name for kind in TYPES for name in of_type(template, kind)]
    before = {name: order.up_to(name) & set(names) for name in names}
    names.sort(key=lambda name: len(before[name]))
    described = [
        {
            "Type": template["Resources"][name]["Type"],
            "After": sorted(map(names.index, before[name])),
            "Properties": {**template["Resources"][name]["Properties"], "ServiceToken": None},
        }
        for name in names
    ]
    numbered = re.sub(f'"({"|".join(names)})"', lambda found: f'"#{names.index(found[1])}"', json.dumps(described))
    return json.loads(numbered)


def group(stack):
    template = launch_template(stack)
    specification = eks.CfnNodegroup.LaunchTemplateSpecificationProperty(
        id=template.launch_template_id, version=template.latest_version_number
    )
    network, sizes = {"subnetIds": ["subnet-0aaaaaaa"]}, {"minSize": 1, "maxSize": 9}
    nodes = l1_group(
        stack, version="1.32", labels={"tier": "blue"}, launch_template=specification, scaling_config=sizes
    )
    nodes.cluster_name = eks.CfnCluster(
        stack, "Cluster", name="prod", role_arn=NODE_ROLE, resources_vpc_config=network
    ).ref
    return nodes


def transformed(settings):
    plain = synth(group)
    # The construct always sends it.
    plain["Resources"]["Nodes"]["Metadata"] = {"CfnRollout": {"ForceUpdateEnabled": False, **settings}}
    return expand(plain).template


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ({}, {}),
        (
            {"timeout": cdk.Duration.minutes(150), "version": "1.33", "bake": cdk.Duration.minutes(9), **ARGUMENTS},
            {"Hours": 2.5, "Version": "1.33", "BakeMinutes": 9, **SETTINGS},
        ),
    ],
    ids=["defaults", "options"],
)
def test_a_group_of_the_stack(arguments, settings):
    built = synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=group(stack), **arguments))
    assert {each["Type"] for each in layout(built)} == set(TYPES)
    assert layout(transformed(settings)) == layout(built)


def test_the_constructs_of_0_3_0_lack_the_preflight():
    built = synth(lambda stack: V0_3.module("cfn_rollout_cdk").NodegroupUpdate(stack, "Roll", nodegroup=group(stack)))
    ours, theirs = ({each["Type"] for each in layout(template)} for template in (transformed({}), built))
    assert ours - theirs == {"Custom::NodegroupPreflight"}


def test_an_existing_group():
    names = {"cluster_name": "prod", "nodegroup_name": "web"}
    built = synth(lambda stack: ExistingNodegroupUpdate(stack, "Roll", **names, **ARGUMENTS))
    properties = {"ClusterName": "prod", "NodegroupName": "web", "ForceUpdateEnabled": False}
    link = {"Type": "Custom::NodegroupUpdate", "Metadata": {"CfnRollout": SETTINGS}, "Properties": properties}
    assert len(layout(built)) == 24
    assert layout(expand({"Resources": {"Roll": link}}).template) == layout(built)
