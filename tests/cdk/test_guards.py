import aws_cdk as cdk
import jsii
import pytest
from aws_cdk import assertions
from aws_cdk import aws_eks as eks
from aws_cdk import aws_ssm as ssm

from cfn_rollout.runtime.chain import guards as layout
from cfn_rollout.runtime.intrinsics import targets
from cfn_rollout_cdk import ExistingNodegroupUpdate, NodegroupUpdate, RolloutProvider
from cfn_rollout_cdk._synth import add_dependency
from support.cdk import fill, l1_group, l2_group, launch_template, of_type, only, synth
from support.templates import NODE_ROLE

GUARD, LINK = "Custom::NodegroupGuard", "Custom::NodegroupUpdate"
HOUR = cdk.Duration.hours(1)


def triggers_of(template, kind):
    """Those of the first guard, or of the first link."""
    return next(iter(of_type(template, kind).values()))["Properties"].get("Triggers")


def snapshot(guard):
    return {"Fn::GetAtt": [guard, "Snapshot"]}


def named_group(stack, name, **more):
    given = {"cluster_name": "prod", "node_role": NODE_ROLE, "subnets": ["subnet-0aaaaaaa"], **more}
    return eks.CfnNodegroup(stack, name.title(), nodegroup_name=name, **given)


def test_guards_stand_between_the_baseline_and_the_group(aws):
    def build(stack):
        nodes = l1_group(stack, version="1.32")
        NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=cdk.Duration.minutes(150), triggers="again")
        nodes.labels = {"set": "later"}
        cdk.Tags.of(stack).add("team", "data")

    template = synth(build)
    guards = of_type(template, GUARD)
    first, second, last = guards
    baseline, _ = only(template, "Custom::NodegroupBaseline")
    assert triggers_of(template, GUARD) == {
        "Group": {**template["Resources"]["Nodes"]["Properties"], "Version": "1.32"},
        "Link": {"Version": "1.32", "ForceUpdateEnabled": False, "Triggers": "again"},
        "Preflight": "All",
        "SecondsAllowed": "8820",
        "DeletesReplaced": "true",
    }
    assert guards[first]["Properties"]["NodegroupLogicalId"] == "Nodes"
    assert baseline in guards[first]["DependsOn"]
    assert guards[second]["Properties"]["Triggers"] == snapshot(first)
    assert guards[last]["Properties"]["Triggers"] == snapshot(second)
    assert template["Resources"]["Nodes"]["DependsOn"] == [last]
    assert triggers_of(template, LINK) == {"Before": snapshot(last), "Value": "again"}
    aws.ok(template)


def test_an_existing_groups_guards_name_it_and_follow_its_policy():
    template = synth(
        lambda stack: ExistingNodegroupUpdate(stack, "Roll", nodegroup_name="prod/web", min_size=2, timeout=HOUR)
    )
    name, guard = only(template, GUARD)
    (policy,) = (each for each in of_type(template, "AWS::IAM::Policy") if each.startswith("Roll"))
    assert name == "RollGuard170F59A77"
    assert guard["NodegroupName"] == "prod/web"
    assert guard["Triggers"] == {
        "Link": {"ScalingConfig": {"MinSize": 2}, "ForceUpdateEnabled": False},
        "SecondsAllowed": "3540",
    }
    assert policy in template["Resources"][name]["DependsOn"]
    assert triggers_of(template, LINK) == {"Before": snapshot(name)}


def test_guards_take_the_groups_condition():
    def build(stack):
        nodes, wanted = l1_group(stack), cdk.CfnParameter(stack, "Wanted")
        nodes.cfn_options.condition = cdk.CfnCondition(stack, "On", expression=cdk.Fn.condition_equals(wanted, "yes"))
        NodegroupUpdate(stack, "Roll", nodegroup=nodes)

    assert [each["Condition"] for each in of_type(synth(build), GUARD).values()] == ["On"] * 4


def test_what_comes_after_the_group_is_left_out_and_makes_no_cycle(aws):
    def build(stack):
        nodes = l1_group(stack)
        free, ordered = (ssm.CfnParameter(stack, id, type="String", value="a") for id in ("Free", "Ordered"))
        ordered.node.add_dependency(nodes)
        naming = ssm.CfnParameter(stack, "Naming", type="String", value=nodes.attr_arn)
        further = ssm.CfnParameter(stack, "Further", type="String", value=naming.ref)
        triggers = {"free": free.ref, "after": [ordered.ref, further.ref], "text": f"v2-{nodes.attr_arn}"}
        NodegroupUpdate(stack, "Roll", nodegroup=nodes, triggers=triggers).node.add_dependency(ordered)

    template = synth(build)
    assert triggers_of(template, GUARD)["Link"]["Triggers"] == {"free": {"Ref": "Free"}, "text": ["v2-"]}
    assert {name for name, _ in targets(triggers_of(template, LINK)["Value"])} == {
        "Free",
        "Ordered",
        "Further",
        "Nodes",
    }
    aws.ok(template)


def test_two_groups_may_watch_each_other(aws):
    def build(stack):
        gpu, web = named_group(stack, "gpu"), named_group(stack, "web")
        NodegroupUpdate(stack, "RollGpu", nodegroup=gpu, triggers=web.ref, timeout=HOUR)
        NodegroupUpdate(stack, "RollWeb", nodegroup=web, triggers=gpu.ref, timeout=HOUR)

    aws.ok(synth(build))


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ({"Fn::Sub": "${Free}"}, {"Fn::Sub": "${Free}"}),
        ({"Fn::Sub": "${Nodes.Arn}"}, None),
        ([0, False, {"Ref": "Nodes"}], [0, False]),
        ({"Fn::If": ["On", {"Ref": "Nodes"}, "b"]}, {"Fn::If": ["On", {"Ref": "AWS::NoValue"}, "b"]}),
        ({"team": "data", "key": "{{resolve:secretsmanager:key}}"}, {"team": "data"}),
    ],
)
def test_the_part_of_a_value_that_a_guard_can_hold(value, kept):
    assert layout.usable_part(value, lambda name: name == "Nodes") == kept


@pytest.mark.parametrize(
    ("room", "counts"), [(99, [36, 1, 4]), (9, [4, 1, 4]), (6, [3, 1, 2]), (2, [1, 1, 0]), (-1, [0, 0, 0])]
)
def test_the_longest_row_of_guards_gives_way_first(room, counts):
    assert layout.share([36, 1, 4], room) == counts


@jsii.implements(cdk.IAspect)
class AddsAResource:
    def visit(self, node):
        if node.node.id == "Late" and not node.node.children:
            cdk.CfnWaitConditionHandle(node, "Added")


@pytest.mark.slow
def test_all_chains_share_the_room_that_the_finished_stack_leaves():
    stack = cdk.Stack(cdk.App(analytics_reporting=True), "app")
    nodes = l1_group(stack)
    NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=cdk.Duration.hours(6))
    add_dependency(cdk.CfnWaitConditionHandle(stack, "After"), nodes)
    ExistingNodegroupUpdate(stack, "Far", nodegroup_name="prod/far", timeout=cdk.Duration.hours(2))
    cdk.Aspects.of(cdk.CfnWaitConditionHandle(stack, "Late")).add(AddsAResource())
    cdk.CfnWaitConditionHandle(cdk.NestedStack(stack, "Inner"), "NotCounted")
    fill(stack, 493, middle_links=4)
    template = assertions.Template.from_stack(stack).to_json()
    own = [name for name in of_type(template, GUARD) if name.startswith("Nodes")]
    assert len(template["Resources"]) == 500
    assert len(own) == 3
    assert template["Resources"]["Nodes"]["DependsOn"] == own[-1:]
    assert set(template["Resources"]["After"]["DependsOn"]) <= template["Resources"].keys()
    assert template["Resources"]["RollLink11788A8F7"]["Properties"]["Triggers"] == {"Before": snapshot(own[-1])}
    annotations = assertions.Annotations.from_stack(stack)
    annotations.has_warning("/app/Roll", assertions.Match.string_like_regexp("3 of this group's 6 guards"))
    annotations.has_no_warning("/app/Far", assertions.Match.any_value())


@jsii.implements(cdk.IAspect)
class AddsAChain:
    def visit(self, node):
        if node.node.id == "Late":
            ExistingNodegroupUpdate(node.stack, "Roll", nodegroup_name="prod/web", timeout=HOUR)


def test_the_guard_of_a_chain_that_an_aspect_adds_follows_its_policy():
    def build(stack):
        RolloutProvider(stack, "Provider")
        cdk.Aspects.of(cdk.CfnWaitConditionHandle(stack, "Late")).add(AddsAChain())

    (guard,) = of_type(synth(build), GUARD).values()
    assert "RollPolicy76C3FB71" in guard["DependsOn"]


def two_groups(colour):
    def build(stack):
        template = launch_template(stack, colour)
        spec = {"id": template.launch_template_id, "version": template.latest_version_number}
        for name, size, hours, labels in (("gpu", 2, 1, None), ("web", 28, 3, {"colour": colour})):
            sizes = {"minSize": 1, "maxSize": 40, "desiredSize": size}
            nodes = named_group(stack, name, launch_template=spec, scaling_config=sizes, labels=labels)
            NodegroupUpdate(stack, f"Roll{name}", nodegroup=nodes, timeout=cdk.Duration.hours(hours))

    return synth(build)


@pytest.mark.slow
def test_a_blocked_drain_beside_a_slower_group_rolls_back(aws):
    aws.ok(two_groups("blue"))
    aws.eks.roll_seconds = lambda batches: 60 * (140 if batches > 2 else 30)
    # The small group has no label to change first, so its roll is the first.
    aws.eks.failing_rolls[1] = "PodEvictionFailure"
    assert "PodEvictionFailure" in aws.rolled_back(two_groups("green"))
    aws.settle()
    assert [roll.request["nodegroupName"] for roll in aws.eks.rolls] == ["gpu", "web"] * 2
    assert aws.node_data("prod/gpu")["KeyName"] == "blue"
    assert aws.node_data("prod/web")["KeyName"] == "blue"
    assert aws.live["labels"] == {"colour": "blue"}


def test_a_rollback_returns_to_a_hot_fix(aws):
    def app(key):
        return synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=l2_group(stack, key), timeout=HOUR))

    aws.ok(app("a"))
    template_id = aws.live["launchTemplate"]["id"]
    fix = aws.launch_templates.add_version(template_id, {"KeyName": "fix"}, "")
    aws.roll_by_hand(launchTemplate={"id": template_id, "version": str(fix)})
    aws.wait(600)
    aws.rolled_back(app("b"), fail_at_end=True)
    assert aws.rolls == 3
    assert aws.node_data()["KeyName"] == "fix"
