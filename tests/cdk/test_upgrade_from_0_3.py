"""An app that 0.3.0's constructs deployed gets today's. Its rollback, and a shared provider, run 0.3.0's handler."""

import functools
import itertools
from dataclasses import replace

import aws_cdk as cdk
import pytest
from aws_cdk import aws_eks as eks
from aws_cdk import aws_ssm as ssm

import cfn_rollout_cdk
from cfn_rollout.runtime.nodegroup.baseline import held_values
from support.capacity import in_service, scale, sizes_of
from support.cdk import DRAIN_POLICY, SCHEDULE, l1_group, launch_template, of_type, only, synth_all
from support.released import V0_3
from support.templates import NODE_ROLE, TOKEN

SIZES = {"MinSize": "1", "DesiredSize": "2", "MaxSize": "50", "MaxUnavailable": "2"}
BY_DEFAULT = {("own", "gated", 60), ("shared", "ungated", 150), ("own", "ungated", None)}
CASES = [
    pytest.param(*case, marks=() if case in BY_DEFAULT else pytest.mark.long)
    for case in itertools.product(("own", "shared"), ("gated", "ungated"), (30, 60, 150, None))
]


@functools.cache
def app(library, provider, gate, minutes, key="a", most=50):
    def build(stack):
        if provider == "shared":
            library.RolloutProvider.from_service_token(stack, "Shared", cdk.Fn.import_value(TOKEN["Fn::ImportValue"]))
        network = {"subnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
        cluster = eks.CfnCluster(
            stack, "Cluster", name="prod", version="1.33", role_arn=NODE_ROLE, resources_vpc_config=network
        )
        template = launch_template(stack, key)
        nodes = l1_group(
            stack,
            version="1.33",
            launch_template={"id": template.launch_template_id, "version": template.latest_version_number},
            scaling_config={"minSize": 1, "desiredSize": 2, "maxSize": most},
            update_config={"maxUnavailable": 2},
        )
        nodes.cluster_name = cluster.ref
        bake = cdk.Duration.minutes(2) if gate == "gated" else None
        timeout = minutes and cdk.Duration.minutes(minutes)
        roll = library.NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=timeout, bake=bake)
        reader = cdk.Stack(stack.node.scope, "reader")
        for name in ("version", "release_version"):
            ssm.StringParameter(reader, name, string_value=getattr(roll, name))

    return synth_all(build)


def physical_ids(aws):
    return {name: each.physical_id for name, each in aws.stack().resources.items()}


@pytest.mark.parametrize(("provider", "gate", "minutes"), CASES)
@pytest.mark.slow
def test_the_upgrade_and_its_rollback_roll_resize_and_replace_nothing(aws, provider, gate, minutes):
    released = V0_3.module("cfn_rollout_cdk")
    first, before = (app(released, provider, gate, minutes, key) for key in "ab")
    after = app(cfn_rollout_cdk, provider, gate, minutes, "b")
    aws.eks.clusters.pop("prod")
    if provider == "shared":
        aws.install_released(V0_3)
    else:
        aws.guard.other_code[only(before["app"], "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = V0_3.handler
    # The group has rolled past its baseline, and the autoscaler has grown it.
    aws.ok(first["app"])
    for name, template in before.items():
        aws.ok(template, name)
    since = scale(aws, 40)
    ids, updates = physical_ids(aws), len(aws.eks.updates)

    aws.rolled_back(after["app"], fail_at_end=True)
    assert physical_ids(aws) == ids
    aws.ok(after["app"])

    (preflight,) = of_type(after["app"], "Custom::NodegroupPreflight")
    if provider == "shared":
        # The baseline starts to hold the sizes, and its id is where it keeps them.
        baseline, _ = only(after["app"], "Custom::NodegroupBaseline")
        (held,) = held_values.read(ids[baseline])
        ids[baseline] = held_values.write(replace(held, sizes=SIZES), held)
    else:
        ids |= {name: physical_ids(aws)[name] for name in (*SCHEDULE, DRAIN_POLICY)}
    added = physical_ids(aws).keys() - {*ids, preflight}
    assert {name: each for name, each in physical_ids(aws).items() if name not in added} == {
        **ids,
        preflight: "preflight/v1",
    }
    # By default, 25 batches get 12 hours in place of 4.
    kinds = sorted(after["app"]["Resources"][name]["Type"] for name in added)
    assert kinds == ([] if minutes else ["Custom::NodegroupGuard"] * 8 + ["Custom::NodegroupUpdate"] * 8)
    assert aws.eks.updates[updates:] == []
    assert after["reader"] == before["reader"]
    assert after["app"]["Outputs"] == before["app"]["Outputs"]

    aws.ok(app(cfn_rollout_cdk, provider, gate, minutes, "b", most=60)["app"])
    assert sizes_of(aws) == (1, 40, 60)
    assert in_service(aws, since) == [40]
    assert aws.rolls == 1


def test_the_baseline_keeps_its_reset_on():
    def baseline(library):
        def build(stack):
            access = {"ec2SshKey": "key", "sourceSecurityGroups": ["sg-0aaaaaaa"]}
            nodes = l1_group(stack, remote_access=access, instance_types=["m6i.large"], disk_size=50)
            library.NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=cdk.Duration.hours(1))

        return only(synth_all(build)["app"], "Custom::NodegroupBaseline")

    assert baseline(cfn_rollout_cdk) == baseline(V0_3.module("cfn_rollout_cdk"))
