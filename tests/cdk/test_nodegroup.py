import inspect
import json

import aws_cdk as cdk
import pytest
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks
from aws_cdk import aws_eks_v2 as eks_v2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_ssm as ssm

import cfn_rollout_cdk
from cfn_rollout.runtime.nodegroup.settings import SETTINGS
from cfn_rollout.runtime.transform.order import Order
from cfn_rollout_cdk import ExistingNodegroupUpdate, NodegroupUpdate, RolloutProvider, RollStrategy
from support.cdk import l1_group, l2_group, network, of_type, only, synth, synth_all
from support.released import V0_2
from support.templates import NODE_ROLE, RELEASE, ROOT, TEMPLATE_ID

GUARD, LINK, NATIVE = "Custom::NodegroupGuard", "Custom::NodegroupUpdate", "AWS::EKS::Nodegroup"


def app(key="a", ours=(), **group):
    """`ours` is NodegroupUpdate's options, or None to do without."""

    def build(stack):
        nodes = l2_group(stack, key, **group)
        if ours is not None:
            NodegroupUpdate(stack, "Roll", nodegroup=nodes, **dict(ours))

    return synth(build)


def spot_app(version, image, tier, ours):
    def build(stack):
        cluster = eks_v2.Cluster(
            stack,
            "Cluster",
            cluster_name="new",
            version=eks_v2.KubernetesVersion.of(version),
            vpc=network(stack),
            vpc_subnets=[ec2.SubnetSelection(subnet_type=ec2.SubnetType.PRIVATE_WITH_EGRESS)],
            default_capacity_type=eks_v2.DefaultCapacityType.NODEGROUP,
            default_capacity=0,
        )
        data = {"imageId": image, "userData": cdk.Fn.base64("#!/bin/bash\n/etc/eks/bootstrap.sh new")}
        template = ec2.CfnLaunchTemplate(stack, "Template", launch_template_data=data)
        nodes = cluster.add_nodegroup_capacity(
            "Spot",
            nodegroup_name="spot",
            capacity_type=eks_v2.CapacityType.SPOT,
            min_size=1,
            max_size=20,
            labels={"tier": tier},
            launch_template_spec=eks_v2.LaunchTemplateSpec(
                id=template.ref, version=template.attr_latest_version_number
            ),
        )
        if ours:
            NodegroupUpdate(stack, "Roll", nodegroup=nodes, version=version)

    return synth(build)


@pytest.mark.parametrize("ours", [False, True])
def test_a_new_cluster_version_ami_and_label_with_a_three_hour_roll(aws, ours):
    aws.eks.roll_seconds = lambda _: 3 * 3600
    aws.ok(spot_app("1.32", "ami-0aaaaaaaaaaaaaaaa", "blue", ours))
    status = aws.deploy(spot_app("1.33", "ami-0bbbbbbbbbbbbbbbb", "green", ours)).status
    live = aws.eks.group("new/spot").values
    if ours:
        assert status == "UPDATE_COMPLETE"
        assert aws.rolls == 1
        assert live["releaseVersion"] == "ami-0bbbbbbbbbbbbbbbb"
        assert live["labels"] == {"tier": "green"}
    else:
        assert aws.rolls == 0
        assert "cannot be combined" in aws.failures()[0]


@pytest.mark.parametrize("module", [eks, eks_v2], ids=["aws_eks", "aws_eks_v2"])
def test_adopt_change_roll_back_and_delete(aws, module):
    native, adopted = app(ours=None, module=module), app(module=module)
    aws.ok(native)
    aws.ok(adopted)
    assert only(native, NATIVE)[0] == only(adopted, NATIVE)[0]
    assert aws.rolls == 0
    aws.ok(app("b", module=module, labels={"tier": "green"}))
    aws.rolled_back(app("c", module=module), cancel_after=60)
    assert aws.rolls == 3
    assert aws.node_data()["KeyName"] == "b"
    assert aws.live["labels"] == {"tier": "green"}
    assert not any(roll.request["force"] for roll in aws.eks.rolls)
    assert aws.delete().status == "DELETE_COMPLETE"


@pytest.mark.slow
def test_a_stack_wide_tag_makes_one_roll(aws):
    def build(stack, team):
        NodegroupUpdate(stack, "Roll", nodegroup=l2_group(stack))
        cdk.Tags.of(stack).add("team", team)

    for team in ("data", "ml"):
        aws.ok(synth(lambda stack, team=team: build(stack, team)))
    assert aws.rolls == 1


@pytest.mark.parametrize(
    "change", [{"id": "Renamed"}, {"instance_types": [ec2.InstanceType("m6i.large")]}], ids=["id", "type"]
)
@pytest.mark.slow
def test_a_replacement_is_born_current_also_after_its_rollback(aws, change):
    aws.ok(app("a"))
    aws.ok(app("b"))
    replaced = app("c", nodegroup_name="next", **change)
    aws.rolled_back(replaced, fail_at_end=True)
    aws.ok(replaced)
    assert aws.rolls == 1
    assert aws.node_data("prod/next")["KeyName"] == "c"


@pytest.mark.parametrize(
    ("minutes", "links"), [(None, [3600] * 4), (30, [1800]), (90, [3600, 1800]), (36 * 60, [3600] * 36)]
)
def test_as_many_links_as_the_timeout_needs(minutes, links):
    made = of_type(app(ours={"timeout": minutes and cdk.Duration.minutes(minutes)}), LINK)
    found = [made[name]["Properties"] for name in sorted(made, key=lambda name: len(Order(made).up_to(name)))]
    assert [each["ServiceTimeout"] for each in found] == links
    assert [each["OnDeadline"] for each in found] == ["CONTINUE"] * (len(links) - 1) + ["FAIL"]


@pytest.mark.slow
def test_changing_the_timeout_rolls_nothing_and_loses_no_rollback(aws):
    for hours in (4, 1, 6, 1):
        aws.ok(app(ours={"timeout": cdk.Duration.hours(hours)}))
    assert aws.rolls == 0
    aws.rolled_back(app("b"), fail_at_end=True)
    assert aws.rolls == 2
    assert aws.node_data()["KeyName"] == "a"


def test_a_dependant_waits_for_the_last_link(aws):
    def build(stack):
        cdk.CfnWaitConditionHandle(stack, "After").node.add_dependency(
            NodegroupUpdate(stack, "Roll", nodegroup=l1_group(stack))
        )

    template = synth(build)
    assert aws.ok(template).resources["After"].after >= of_type(template, LINK).keys()


@pytest.mark.slow
def test_version_and_an_unpinned_release(aws):
    aws.eks.clusters["prod"].version = "1.32"
    pinned = {"release_version": RELEASE, "ami_type": eks.NodegroupAmiType.AL2023_X86_64_STANDARD}
    aws.ok(app(**pinned))
    aws.ok(app(ours={"release_version": "1.32.9-20260901"}, **pinned))
    assert aws.live["releaseVersion"] == "1.32.9-20260901"
    aws.eks.clusters["prod"].version = "1.33"
    with pytest.raises(RuntimeError, match="release_version=None"):
        app(ours={"version": "1.33"}, **pinned)
    aws.ok(
        app(
            "b",
            ours={"version": "1.33", "release_version": None, "force": True, "roll_strategy": RollStrategy.SINGLE_ROLL},
            **pinned,
        )
    )
    assert aws.rolls == 2
    assert aws.live["releaseVersion"] == "1.33.9-20261201"
    assert aws.eks.rolls[1].request["force"] is True


def test_an_l1_with_tokens_a_condition_and_later_changes(aws):
    def build(stack):
        nodes = l1_group(stack)
        nodes.cfn_options.condition = cdk.CfnCondition(
            stack, "On", expression=cdk.Fn.condition_equals(cdk.CfnParameter(stack, "Wanted", default="yes"), "yes")
        )
        NodegroupUpdate(stack, "Roll", nodegroup=nodes)
        nodes.version = cdk.CfnParameter(stack, "Minor", default="1.32").value_as_string

    template = synth(build)
    aws.ok(template, parameters={"Wanted": "no"})
    aws.ok(template)
    aws.ok(template, parameters={"Minor": "1.33"})
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"
    assert aws.stack().resources["Nodes"].properties["Version"] == "1.32"


@pytest.mark.parametrize(("path", "value"), [("Version", "1.33"), ("LaunchTemplate.Version", "7"), ("DiskSize", 50)])
def test_a_raw_override_that_would_bypass_the_baseline_fails_synth(path, value):
    def build(stack):
        nodes = l2_group(stack)
        nodes.node.default_child.add_property_override(path, value)
        NodegroupUpdate(stack, "Roll", nodegroup=nodes)

    with pytest.raises(RuntimeError, match=f"{path} is set by add_property_override"):
        synth(build)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda stack: {"timeout": cdk.Duration.hours(37)}, r"1 day 13 hours.*36 hours"),
        (
            lambda stack: {"timeout": cdk.Duration.hours(cdk.CfnParameter(stack, "H", type="Number").value_as_number)},
            "is a token",
        ),
        (lambda stack: {"version": "latest"}, "'latest' is not a Kubernetes version"),
        (lambda stack: {"nodegroup": l1_group(cdk.Stack(stack.node.scope, "far"))}, r"Stack.of\(nodegroup\)"),
        (lambda stack: NodegroupUpdate(stack, "First", nodegroup=stack.node.find_child("Nodes")) and {}, "Keep one"),
    ],
)
def test_errors_give_the_value_and_the_fix(options, message):
    stack = cdk.Stack(cdk.App(), "app")
    nodes = l1_group(stack)
    with pytest.raises(ValueError, match=message):
        NodegroupUpdate(stack, "Roll", **{"nodegroup": nodes, **options(stack)})


def test_a_group_that_the_app_does_not_own(aws):
    aws.add_group()

    def build(stack):
        ExistingNodegroupUpdate(
            stack,
            "Roll",
            nodegroup_name="prod/web",
            labels={"tier": cdk.Aws.REGION},
            min_size=4,
            taints=[eks.TaintSpec(key="gpu", effect=eks.TaintEffect.NO_SCHEDULE)],
            launch_template_spec=eks.LaunchTemplateSpec(id=TEMPLATE_ID, version=aws.add_template_version()),
            node_role=iam.Role.from_role_arn(stack, "Role", NODE_ROLE),
        )

    aws.ok(synth(build))
    assert aws.rolls == 1
    assert aws.live["labels"] == {"tier": "us-east-1"}
    assert aws.live["scalingConfig"]["desiredSize"] == 4
    assert aws.live["taints"] == [{"key": "gpu", "effect": "NO_SCHEDULE"}]


@pytest.mark.slow
def test_a_version_alone_rolls_a_group_with_a_launch_template_and_empty_labels_remove_ours(aws):
    aws.add_group()

    def build(stack, **options):
        role = iam.Role.from_role_arn(stack, "Role", NODE_ROLE)
        ExistingNodegroupUpdate(stack, "Roll", nodegroup_name="prod/web", node_role=role, **options)

    aws.ok(synth(lambda stack: build(stack, labels={"a": "b"})))
    aws.ok(synth(lambda stack: build(stack, labels={}, version="1.33")))
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"
    assert aws.live["labels"] == {}


def test_a_group_from_another_stack_of_the_app(aws):
    def build(stack):
        nodes = l1_group(stack, version="1.32")
        ExistingNodegroupUpdate(
            cdk.Stack(stack.node.scope, "ops"), "Roll", nodegroup_name=nodes.ref, cluster_name="prod", version="1.33"
        )

    for name, template in synth_all(build).items():
        aws.ok(template, name)
    assert aws.rolls == 1
    assert aws.live["version"] == "1.33"


@pytest.mark.parametrize("kind", ["sibling", "nested"])
def test_values_of_another_stack_reach_the_baseline_the_guards_and_the_link(tmp_path, kind):
    def build(stack):
        minor, trigger = (ssm.CfnParameter(stack, id, type="String", value="1.33") for id in ("Minor", "Trigger"))
        user = cdk.NestedStack(stack, "user") if kind == "nested" else cdk.Stack(stack.node.scope, "user")
        NodegroupUpdate(user, "Roll", nodegroup=l1_group(user, version=minor.attr_value), triggers=trigger.ref)

    synth_all(build, tmp_path)
    (path,) = tmp_path.glob("*user*.template.json")
    template = json.loads(path.read_text())
    link, guard = (next(iter(of_type(template, each).values()))["Properties"] for each in (LINK, GUARD))
    assert only(template, "Custom::NodegroupBaseline")[1]["Version"] == link["Version"]
    assert guard["Triggers"]["Group"]["Version"] == link["Version"]
    assert guard["Triggers"]["Link"]["Triggers"] == link["Triggers"]["Value"]
    for value in (link["Version"], link["Triggers"]["Value"]):
        assert value["Ref"] in template["Parameters"] if kind == "nested" else "Fn::ImportValue" in value


def test_an_existing_update_of_a_group_in_the_same_stack_comes_after_it(aws):
    def build(stack):
        nodes = l1_group(stack)
        ExistingNodegroupUpdate(stack, "Roll", nodegroup_name=nodes.ref, cluster_name="prod").node.add_dependency(nodes)

    template = synth(build)
    assert "DependsOn" not in template["Resources"]["Nodes"]
    aws.ok(template)


@pytest.mark.parametrize("provider_waits", [False, True])
def test_a_preflight_precedes_the_cluster_unless_the_provider_follows_that(aws, provider_waits):
    def build(stack):
        network = {"subnetIds": ["subnet-0aaaaaaa", "subnet-0bbbbbbb"]}
        cluster = eks.CfnCluster(stack, "Cluster", name="new", role_arn=NODE_ROLE, resources_vpc_config=network)
        RolloutProvider(stack, "Provider").node.add_dependency(*[cluster] * provider_waits)
        nodes = l1_group(stack)
        nodes.cluster_name = "new"
        nodes.node.add_dependency(cluster)
        NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=cdk.Duration.hours(1))

    template = synth(build)
    preflights = list(of_type(template, "Custom::NodegroupPreflight"))
    assert len(preflights) == (not provider_waits)
    assert template["Resources"]["Cluster"].get("DependsOn", []) == preflights
    aws.ok(template)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodegroup_name": "web"}, "ClusterName: required"),
        ({"min_size": 3, "max_size": 2}, "3 is above MaxSize"),
        ({"labels": {"k8s.io/a": "b"}}, "reserves"),
    ],
)
def test_what_the_handler_would_refuse_fails_at_synth(options, message):
    with pytest.raises(ValueError, match=message):
        ExistingNodegroupUpdate(cdk.Stack(), "Roll", **{"nodegroup_name": "prod/web", **options})


@pytest.mark.parametrize("hours", [(1, 2), (2, 1)], ids=str)
def test_an_exported_attribute_outlasts_a_timeout_that_crosses_one_hour(aws, hours):
    def deploy(library, timeout):
        def build(stack):
            group = l1_group(stack, version="1.33")
            roll = library.NodegroupUpdate(stack, "Roll", nodegroup=group, timeout=cdk.Duration.hours(timeout))
            ssm.StringParameter(cdk.Stack(stack.node.scope, "reader"), "Version", string_value=roll.version)

        for name, template in synth_all(build).items():
            aws.ok(template, name)

    deploy(V0_2.module("cfn_rollout_cdk"), hours[0])
    deploy(cfn_rollout_cdk, hours[1])
    deploy(cfn_rollout_cdk, hours[0])
    assert list(aws.parameters.values.values()) == ["1.33"]
    assert aws.rolls == 0


def test_each_roll_setting_is_an_argument_in_both_languages():
    typescript = (ROOT / "constructs/typescript/src/private/settings.ts").read_text()
    for name, setting in SETTINGS.items():
        assert f"{setting.name}:" in typescript
        for construct in (cfn_rollout_cdk.NodegroupUpdate, cfn_rollout_cdk.ExistingNodegroupUpdate):
            assert (setting.argument or name) in inspect.signature(construct.__init__).parameters
