"""A stack that the released constructs deployed, with a provider of its own, gets today's."""

import functools

import pytest
from aws_cdk import aws_eks as eks
from aws_cdk import aws_iam as iam

import cfn_rollout_cdk
from support.cdk import DRAIN_POLICY, SCHEDULE, fill, l2_group, of_type, only, synth
from support.released import V0_1, V0_2
from support.templates import NODE_ROLE, TEMPLATE_ID

GUARD = "Custom::NodegroupGuard"
COUNTING_NODES = ("autoscaling:DescribeAutoScalingGroups", "*")


@pytest.fixture
def behaviour():
    """The released policy grants a group's updates on the group's ARN alone."""
    return {"list_updates_needs_cluster_arn": False}


@pytest.fixture(autouse=True)
def released_policy_cannot_count_nodes(aws):
    yield
    aws.settle()
    aws.guard.denied[:] = [each for each in aws.guard.denied if each != COUNTING_NODES]


def declared(library, stack, version):
    library.NodegroupUpdate(stack, "Roll", nodegroup=l2_group(stack, f"key{version}"), triggers="mine")


def existing(library, stack, version):
    library.ExistingNodegroupUpdate(
        stack,
        "Roll",
        nodegroup_name="prod/web",
        launch_template_spec=eks.LaunchTemplateSpec(id=TEMPLATE_ID, version=str(version)),
        node_role=iam.Role.from_role_arn(stack, "Role", NODE_ROLE),
    )


@functools.cache
def app(build, version=1, *, is_released=False):
    library = V0_1.module("cfn_rollout_cdk") if is_released else cfn_rollout_cdk
    return synth(lambda stack: build(library, stack, version))


def deploy_released(aws, template, release=V0_1):
    aws.guard.other_code[only(template, "AWS::Lambda::Function")[1]["Code"]["S3Key"]] = release.handler
    aws.ok(template)


@pytest.fixture(params=[declared, existing])
def build(request, aws):
    """An app that the release has deployed."""
    if request.param is existing:
        aws.add_group()
        aws.add_template_version()
    deploy_released(aws, app(request.param, is_released=True))
    return request.param


@pytest.mark.slow
def test_the_upgrade_adds_only_guards_time_the_schedule_and_drain_rights_and_rolls_nothing(aws, build):
    before, after = app(build, is_released=True), app(build)
    # A group of unknown size counts as 50 nodes.
    hours = 12 if build is existing else 4
    new_links = of_type(after, "Custom::NodegroupUpdate").keys() - before["Resources"].keys()
    added = SCHEDULE | ({DRAIN_POLICY} if build is declared else set())
    assert after["Resources"].keys() - of_type(after, GUARD).keys() - new_links == before["Resources"].keys() | added
    assert (len(of_type(after, GUARD)), len(new_links)) == (hours, hours - 4)
    aws.ok(after)
    assert aws.eks.updates == []
    aws.ok(app(build, 2))
    assert aws.rolls == 1


def test_the_upgrade_leaves_a_change_by_hand_alone(aws, build):
    template_id = aws.live["launchTemplate"]["id"]
    fix = aws.launch_templates.add_version(template_id, {"KeyName": "fix"}, "")
    aws.roll_by_hand(launchTemplate={"id": template_id, "version": str(fix)})
    aws.wait(600)
    aws.ok(app(build))
    assert aws.rolls == 1


def test_the_released_code_restores_the_nodes_if_the_upgrade_rolls_and_then_fails(aws, build):
    nodes, rolls_seen = aws.node_data(), []

    def released_handler(event, context):
        before = aws.rolls
        answer = V0_1.handler(event, context)
        rolls_seen.extend(range(before + 1, aws.rolls + 1))
        return answer

    aws.guard.other_code = dict.fromkeys(aws.guard.other_code, released_handler)
    aws.rolled_back(app(build, 2), fail_at_end=True)
    assert aws.rolls == 2
    assert rolls_seen == [2]
    assert aws.node_data() == nodes
    assert aws.stack().resources.keys() == app(build, is_released=True)["Resources"].keys()


@pytest.mark.parametrize(("others", "guards"), [(497, 2), (500, 0)])
@pytest.mark.slow
def test_a_full_stack_stays_within_500_resources(aws, others, guards):
    def full(library):
        def build(stack):
            declared(library, stack, 1)
            fill(stack, others, middle_links=2, has_drain_policy=library is cfn_rollout_cdk)

        return synth(build)

    deploy_released(aws, full(V0_1.module("cfn_rollout_cdk")))
    upgraded = full(cfn_rollout_cdk)
    assert len(of_type(upgraded, GUARD)) == guards
    assert len(upgraded["Resources"]) == others + guards
    aws.ok(upgraded)
    assert aws.eks.updates == []


@pytest.mark.parametrize("build", [declared, existing])
@pytest.mark.slow
def test_an_app_of_0_2_0_upgrades_and_rolls_back_without_a_roll(aws, build):
    if build is existing:
        aws.add_group()
    before = synth(lambda stack: build(V0_2.module("cfn_rollout_cdk"), stack, 1))
    deploy_released(aws, before, V0_2)
    aws.rolled_back(app(build), fail_at_end=True)
    aws.ok(app(build))
    assert aws.eks.updates == []
