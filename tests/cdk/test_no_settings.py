"""Time, sizes and gates of a Python app, under its own provider's rights."""

import json

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks
from cdk_nag import AwsSolutionsChecks

from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout_cdk import NodegroupUpdate, OnRollback
from support.capacity import scale, sizes_of
from support.cdk import l1_group, l2_group, of_type, synth, synth_all
from support.templates import NODE_ROLE, RECOMMENDED, RELEASE

HOUR = cdk.Duration.hours(1)
NEWER = "1.32.4-20260301"


def nodes(stack, name, least=1, most=3, **more):
    sizes = eks.CfnNodegroup.ScalingConfigProperty(min_size=least, desired_size=least, max_size=most)
    given = {"cluster_name": "prod", "node_role": NODE_ROLE, "subnets": ["subnet-0aaaaaaa"], "version": "1.32"}
    return eks.CfnNodegroup(stack, name.title(), nodegroup_name=name, scaling_config=sizes, **given | more)


@pytest.mark.parametrize(("most", "hours"), [(10, 4), (60, 12), (400, 37)])
def test_the_default_timeout_follows_max_size(most, hours):
    template = synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=nodes(stack, "web", most=most)))
    assert [len(of_type(template, f"Custom::Nodegroup{kind}")) for kind in ("Update", "Guard")] == [hours, hours]


@pytest.mark.long
def test_twenty_large_groups_fit_in_one_stack(aws):
    def build(stack):
        for number in range(20):
            NodegroupUpdate(stack, f"Roll{number}", nodegroup=nodes(stack, f"g{number}", most=400))

    template = synth(build)
    links, guards = (len(of_type(template, f"Custom::Nodegroup{kind}")) for kind in ("Update", "Guard"))
    assert links == guards >= 20 * 10
    assert len(template["Resources"]) <= 500
    aws.ok(template)


def test_a_bake_that_cannot_fit_names_timeout():
    with pytest.raises(ValueError, match="Raise timeout"):
        synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack), timeout=HOUR, bake=HOUR))


def test_raising_min_size_keeps_the_autoscalers_nodes(aws):
    def app(least):
        return synth(
            lambda stack: NodegroupUpdate(
                stack, "Roll", nodegroup=l2_group(stack, min_size=least, max_size=60), timeout=HOUR
            )
        )

    aws.ok(app(3))
    scale(aws, 60)
    aws.ok(app(4))
    assert sizes_of(aws) == (4, 60, 60)


@pytest.mark.parametrize("reader", ["this stack", "another stack", None])
@pytest.mark.slow
def test_an_empty_canary_is_refused_if_something_follows_it(aws, reader):
    def app(patch):
        def build(stack):
            gate = {"release_version": "LATEST", "triggers": patch, "bake": cdk.Duration.minutes(5), "timeout": HOUR}
            canary = NodegroupUpdate(
                stack, "First", nodegroup=nodes(stack, "canary", 0, release_version=RELEASE), **gate
            )
            if reader:
                scope = stack if reader == "this stack" else cdk.Stack(stack.node.root, "other")
                follower = nodes(scope, "web", release_version=RELEASE)
                NodegroupUpdate(scope, "Rest", nodegroup=follower, release_version=canary.release_version, timeout=HOUR)

        return synth_all(build)["app"]

    aws.parameters.values[RECOMMENDED.format("1.32")] = RELEASE
    aws.ok(app(1))
    aws.parameters.values[RECOMMENDED.format("1.32")] = NEWER
    if reader:
        assert "no nodes" in aws.rolled_back(app(2))
    else:
        aws.ok(app(2))
    assert aws.rolls == (0 if reader else 1)


@pytest.mark.parametrize("had_alarms", [True, False])
@pytest.mark.slow
def test_a_firing_alarm_is_refused_before_the_control_plane_moves(aws, had_alarms):
    def app(version, alarms):
        def build(stack):
            network = eks.CfnCluster.ResourcesVpcConfigProperty(subnet_ids=["subnet-0aaaaaaa"])
            cluster = eks.CfnCluster(
                stack, "Cluster", name="own", version=version, role_arn=NODE_ROLE, resources_vpc_config=network
            )
            group = nodes(stack, "web", cluster_name=cluster.ref, version=version)
            NodegroupUpdate(stack, "Roll", nodegroup=group, alarms=alarms, timeout=HOUR)

        return synth(build)

    aws.cloudwatch.alarms["errors"] = Alarm()
    aws.ok(app("1.32", ["errors"] if had_alarms else None))
    aws.cloudwatch.fire("errors", "5xx is at 12%")
    assert "5xx is at 12%" in aws.rolled_back(app("1.33", ["errors"]))
    assert (aws.eks.clusters["own"].version, aws.rolls) == ("1.32", 0)


@pytest.mark.slow
def test_the_rollback_of_the_deploy_that_adds_keep_if_healthy_may_read_its_alarms(aws):
    def app(release, **gate):
        def build(stack):
            NodegroupUpdate(stack, "Roll", nodegroup=nodes(stack, "web", release_version=release), timeout=HOUR, **gate)

        return synth(build)

    aws.cloudwatch.alarms["errors"] = Alarm()
    bake = cdk.Duration.minutes(30)
    aws.ok(app(RELEASE, bake=bake))
    with_alarms = app(NEWER, bake=bake, alarms=["errors"], on_rollback=OnRollback.KEEP_IF_HEALTHY)
    aws.rolled_back(with_alarms, cancel_after=900)
    assert aws.guard.denied == []
    assert aws.live["releaseVersion"] == NEWER
    aws.ok(with_alarms)
    assert aws.rolls == 1


def test_cdk_nag_accepts_the_rights_of_a_preflight_and_of_a_rollback():
    stacks = []

    def build(stack):
        stacks.append(stack)
        network = eks.CfnCluster.ResourcesVpcConfigProperty(subnet_ids=["subnet-0aaaaaaa"])
        cluster = eks.CfnCluster(stack, "Cluster", role_arn=NODE_ROLE, resources_vpc_config=network)
        gate = {"alarms": ["errors"], "on_rollback": OnRollback.KEEP_IF_HEALTHY, "release_version": "LATEST"}
        NodegroupUpdate(stack, "Roll", nodegroup=nodes(stack, "web", cluster_name=cluster.ref), timeout=HOUR, **gate)

    assert ":cluster/*" in json.dumps(synth(build))
    found = [each.rule_name for each in AwsSolutionsChecks().validate_scope(stacks[0]).violations]
    assert [each for each in found if "EKS" not in each] == []
