"""Replacements in a Python app, under its own provider's rights."""

import functools

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks

import cfn_rollout_cdk
from cfn_rollout_cdk import ExistingNodegroupUpdate, NodegroupUpdate, RolloutProvider
from support.capacity import in_service, scale, sizes_of
from support.cdk import DRAIN_POLICY, of_type, only, synth
from support.released import V0_3
from support.templates import NODE_ROLE

HOUR = cdk.Duration.hours(1)
WHOLE, DRAINED = ((1, 12, 20), False), ((0, 0, 1), True)


def nodes(stack, id, **more):
    given = {"cluster_name": "prod", "node_role": NODE_ROLE, "subnets": ["subnet-0aaaaaaa"]}
    sizes = {"minSize": 1, "desiredSize": 3, "maxSize": 20}
    return eks.CfnNodegroup(stack, id, scaling_config=sizes, update_config={"maxUnavailable": 4}, **given | more)


@functools.cache
def of_instances(instance_type, *, library=cfn_rollout_cdk, is_retained=False):
    def build(stack):
        group = nodes(stack, "Nodes", instance_types=[instance_type])
        library.NodegroupUpdate(stack, "Roll", nodegroup=group)
        if is_retained:
            group.apply_removal_policy(cdk.RemovalPolicy.RETAIN)

    return synth(build)


@functools.cache
def colours(*names, is_retained=False):
    """Green takes over from blue. Far is in another cluster."""

    def build(stack):
        RolloutProvider.of(stack)
        for name in names:
            group = nodes(stack, name.title(), nodegroup_name=name, cluster_name="far" if name == "far" else "prod")
            replaces = "blue" if name == "green" else None
            NodegroupUpdate(stack, f"{name}Roll", nodegroup=group, replaces=replaces, timeout=HOUR)
            if replaces and is_retained:
                group.apply_removal_policy(cdk.RemovalPolicy.RETAIN)

    return synth(build)


def state(aws, name):
    return sizes_of(aws, name), bool(aws.eks.group(f"prod/{name}").values.get("taints"))


def only_group(aws):
    (name,) = aws.eks.group_names
    return name.removeprefix("prod/")


def grown(aws, template):
    aws.ok(template)
    return only_group(aws), scale(aws, 12, only_group(aws))


@pytest.mark.slow
def test_a_new_instance_type_moves_a_batch_at_a_time(aws):
    old, since = grown(aws, of_instances("m6i.large"))

    aws.ok(of_instances("m7i.large"))

    counts = in_service(aws, since)
    assert (min(counts), max(counts), counts.count(16)) == (12, 16, 3)
    assert only_group(aws) != old
    assert state(aws, only_group(aws)) == WHOLE


def test_its_rollback_gives_the_nodes_back(aws):
    old, since = grown(aws, of_instances("m6i.large"))

    aws.rolled_back(of_instances("m7i.large"), fail_at_end=True)

    assert aws.calls("TagResource")
    assert (only_group(aws), state(aws, old), min(in_service(aws, since))) == (old, WHOLE, 12)


@pytest.mark.slow
def test_a_retained_group_is_not_drained(aws):
    old, _ = grown(aws, of_instances("m6i.large", is_retained=True))

    aws.ok(of_instances("m7i.large", is_retained=True))

    assert [state(aws, each.removeprefix("prod/")) for each in aws.eks.group_names] == [WHOLE, WHOLE]
    assert f"prod/{old}" in aws.eks.group_names


@pytest.mark.slow
def test_a_replacement_in_the_upgrading_deploy_gives_way_and_loses_no_node(aws):
    released = of_instances("m6i.large", library=V0_3.module("cfn_rollout_cdk"))
    aws.guard.other_code[only(released, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_3.handler
    old, since = grown(aws, released)

    aws.rolled_back(of_instances("m7i.large"), fail_at_end=True)
    assert (only_group(aws), state(aws, old)) == (old, WHOLE)
    aws.ok(of_instances("m7i.large"))

    assert aws.calls("TagResource") == []
    assert (state(aws, only_group(aws)), min(in_service(aws, since))) == (WHOLE, 12)


def test_the_policy_for_drains_keeps_the_id_that_0_3_0_gave_it():
    def build(library, stack):
        library.NodegroupUpdate(stack, "Roll", nodegroup=nodes(stack, "Nodes"), replaces="blue", timeout=HOUR)

    assert DRAIN_POLICY in synth(functools.partial(build, V0_3.module("cfn_rollout_cdk")))["Resources"]
    assert DRAIN_POLICY in colours("blue", "green")["Resources"]


@pytest.mark.slow
def test_blue_to_green_a_rollback_and_the_reverted_commit(aws):
    _, since = grown(aws, colours("blue"))

    aws.rolled_back(colours("blue", "green"), fail_at_end=True)
    assert state(aws, "blue") == WHOLE
    aws.ok(colours("blue", "green"))
    assert (state(aws, "blue"), state(aws, "green")) == (DRAINED, WHOLE)
    aws.ok(colours("blue"))

    assert (only_group(aws), state(aws, "blue"), min(in_service(aws, since))) == ("blue", WHOLE, 12)


def test_a_retained_target_restores_nothing(aws):
    grown(aws, colours("blue"))
    aws.ok(colours("blue", "green", is_retained=True))

    aws.ok(colours("blue"))

    assert (state(aws, "blue"), state(aws, "green")) == (DRAINED, WHOLE)


@pytest.mark.parametrize("staying", [(), ("far",)], ids=["of the stack", "of its cluster"])
def test_the_last_construct_may_still_restore_its_source_in_cleanup(aws, staying):
    aws.eks.clusters["far"] = aws.eks.clusters["prod"]
    aws.add_group(None, nodegroupName="blue", scalingConfig={"minSize": 1, "maxSize": 20, "desiredSize": 12})
    aws.ok(colours("green", *staying))
    assert state(aws, "blue") == DRAINED

    aws.ok(colours(*staying))

    assert state(aws, "blue") == WHOLE


def test_a_cluster_may_wait_for_anothers_roll_or_be_conditional(aws):
    def build(stack):
        off = cdk.CfnCondition(stack, "Off", expression=cdk.Fn.condition_equals("a", "b"))
        network, earlier = {"subnetIds": ["subnet-0aaaaaaa"]}, []
        for name in ("first", "second", "absent"):
            cluster = eks.CfnCluster(stack, name, name=name, role_arn=NODE_ROLE, resources_vpc_config=network)
            cluster.node.add_dependency(*earlier)
            group = nodes(stack, f"{name}Nodes", cluster_name=cluster.ref, nodegroup_name="web")
            if name == "absent":
                cluster.cfn_options.condition = group.cfn_options.condition = off
            earlier = [NodegroupUpdate(stack, f"{name}Roll", nodegroup=group, timeout=HOUR)]

    aws.ok(synth(build))

    assert aws.eks.group_names == ["first/web", "second/web"]


@pytest.mark.parametrize("replaces", [None, "blue"])
def test_an_existing_group_gets_its_clusters_groups_only_for_a_drain(replaces):
    template = synth(
        lambda stack: ExistingNodegroupUpdate(stack, "Roll", nodegroup_name="prod/web", replaces=replaces, timeout=HOUR)
    )

    assert ("nodegroup/prod/*" in str(of_type(template, "AWS::IAM::Policy"))) == bool(replaces)


def test_the_rollback_of_the_deploy_that_adds_a_gate_may_write_its_tag(aws):
    def app(**more):
        given = {"nodegroup_name": "prod/web", "timeout": HOUR}
        return synth(lambda stack: ExistingNodegroupUpdate(stack, "Roll", **given, **more))

    aws.add_group(None)
    aws.ok(app(version="1.32"))

    aws.rolled_back(app(version="1.33", bake=cdk.Duration.minutes(5)), fail_at_end=True)

    assert aws.calls("TagResource")
    assert aws.guard.denied == []
