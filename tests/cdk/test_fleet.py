"""LATEST, alarms, bakes and the checks at synth."""

import base64
import gzip
import json

import aws_cdk as cdk
import pytest
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks
from cdk_nag import AwsSolutionsChecks

from cfn_rollout.runtime.nodegroup.aws import ssm
from cfn_rollout_cdk import ExistingNodegroupUpdate, JobDefinitionRevision, NodegroupUpdate, OnRollback
from support.cdk import ecs_job, l1_group, of_type, only, synth, synth_all
from support.linting import findings
from support.templates import MIME, NODE_ROLE, RELEASE

PARAMETER = ssm.parameter_name("AL2023_x86_64_STANDARD", "1.32")
MARCH, APRIL = "1.32.4-20260301", "1.32.5-20260401"
HOUR = cdk.Duration.hours(1)


def group(stack, name):
    given = {"cluster_name": "prod", "node_role": NODE_ROLE, "subnets": ["subnet-0aaaaaaa"], "version": "1.32"}
    return eks.CfnNodegroup(stack, name.title(), nodegroup_name=name, release_version=RELEASE, **given)


def alarm_on(stack, value):
    metric = cloudwatch.Metric(namespace="Shop", metric_name="Errors", dimensions_map={"Group": value})
    return metric.create_alarm(stack, "Errors", alarm_name="errors", threshold=1, evaluation_periods=1)


def fleet(month):
    def build(stack):
        nodes = group(stack, "canary")
        gates = {"alarms": [alarm_on(stack, nodes.ref)], "bake": cdk.Duration.minutes(15), "timeout": HOUR}
        canary = NodegroupUpdate(stack, "First", nodegroup=nodes, release_version="latest", triggers=month, **gates)
        promoted = {"release_version": canary.release_version, "timeout": HOUR}
        NodegroupUpdate(stack, "Second", nodegroup=group(stack, "api"), drain_retries=2, **promoted)
        ExistingNodegroupUpdate(stack, "Third", nodegroup_name="prod/web", on_rollback=OnRollback.KEEP, **promoted)

    return synth(build)


def running(aws):
    return [aws.eks.group(f"prod/{name}").values["releaseVersion"] for name in ("canary", "api", "web")]


@pytest.mark.slow
def test_a_canary_promotes_to_two_groups_unless_its_alarm_fires(aws):
    aws.add_group(None)
    aws.parameters.values[PARAMETER] = RELEASE
    first = fleet("february")
    assert findings(first, ignored=()) == []
    assert json.dumps(first).count("ssm:GetParameter") == 1
    assert json.dumps(first).count("cloudwatch:DescribeAlarms") == 1
    aws.ok(first)
    assert aws.rolls == 0

    aws.parameters.values[PARAMETER] = MARCH
    aws.later(600, lambda: aws.parameters.values.update({PARAMETER: APRIL}))
    began = aws.clock.now()
    aws.ok(fleet("march"))
    assert running(aws) == [MARCH] * 3
    assert aws.rolls == 3
    assert aws.clock.now() - began > 15 * 60

    aws.later(600, lambda: aws.cloudwatch.fire("errors", "5xx is at 12%"))
    assert "5xx is at 12%" in aws.rolled_back(fleet("april"))
    assert running(aws) == [MARCH] * 3
    assert [roll.request["nodegroupName"] for roll in aws.eks.rolls[3:]] == ["canary", "canary"]


@pytest.mark.parametrize("own", [None, RELEASE])
def test_switching_between_a_release_none_and_latest_rolls_only_to_patch(aws, own):
    def app(release):
        def build(stack):
            nodes = l1_group(stack, version="1.32", release_version=own)
            NodegroupUpdate(stack, "Roll", nodegroup=nodes, release_version=release, timeout=HOUR)

        return synth(build)

    latest, unpinned = app("Latest"), app(None)
    assert only(latest, "Custom::NodegroupBaseline")[1].get("ReleaseVersion") == own
    aws.ok(unpinned)
    born_on = aws.live["releaseVersion"]
    aws.parameters.values[PARAMETER] = born_on
    pinned = app(born_on)
    for template in (latest, pinned, latest, unpinned, pinned):
        aws.ok(template)
    assert aws.rolls == 0
    aws.parameters.values[PARAMETER] = "1.32.12-20270101"
    for template in (latest, unpinned, latest):
        aws.ok(template)
    assert aws.rolls == 1
    assert aws.live["releaseVersion"] == "1.32.12-20270101"


def test_tokens_get_their_grants_and_cdk_nag_finds_nothing(aws):
    stacks = []

    def build(stack):
        stacks.append(stack)
        ExistingNodegroupUpdate(
            stack,
            "Roll",
            nodegroup_name="prod/web",
            release_version=cdk.CfnParameter(stack, "Release", default="LATEST").value_as_string,
            alarms=cdk.CfnParameter(stack, "Names", type="CommaDelimitedList", default="").value_as_list,
            bake=cdk.Duration.minutes(cdk.CfnParameter(stack, "Bake", type="Number", default=1).value_as_number),
            on_rollback="keep",
        )

    aws.add_group(None)
    aws.parameters.values[PARAMETER] = MARCH
    aws.ok(synth(build))
    assert aws.live["releaseVersion"] == MARCH
    assert [each.rule_name for each in AwsSolutionsChecks().validate_scope(stacks[0]).violations] == []


def test_what_is_not_used_is_neither_sent_nor_granted_also_across_stacks():
    def build(stack):
        canary = NodegroupUpdate(stack, "Roll", nodegroup=group(stack, "canary"), alarms=[])
        other = cdk.Stack(stack.node.scope, "other")
        ExistingNodegroupUpdate(other, "Roll", nodegroup_name="prod/web", release_version=canary.release_version)

    text = json.dumps(synth_all(build))
    assert [word for word in ("Alarms", "BakeMinutes", "DrainRetries", "OnRollback", "ssm:Get") if word in text] == []


def test_names_and_arns_are_sent_and_a_bake_is_rounded_up():
    alarms = ["slow", "arn:aws:cloudwatch:us-east-1:123456789012:alarm:errors"]
    options = {"alarms": alarms, "bake": cdk.Duration.seconds(61), "timeout": HOUR}
    template = synth(lambda stack: ExistingNodegroupUpdate(stack, "Roll", nodegroup_name="prod/web", **options))
    _, link = only(template, "Custom::NodegroupUpdate")
    assert link["Alarms"] == alarms
    assert link["BakeMinutes"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alarms": "errors"}, "Give a list"),
        ({"alarms": [7]}, "type int"),
        ({"alarms": [" "]}, "an empty name"),
        ({"alarms": ["arn:aws:sns:us-east-1:123456789012:topic"]}, "expected a CloudWatch alarm"),
        ({"bake": 15}, "Give a Duration"),
        ({"bake": cdk.Duration.minutes(59), "timeout": HOUR}, "cannot fit.*Raise timeout"),
        ({"bake": cdk.Duration.hours(cdk.Token.as_number(cdk.Fn.ref("Hours")))}, "token in hours"),
        ({"drain_retries": 11}, "at most 10"),
        ({"drain_retries": 1.5}, "whole number"),
        ({"on_rollback": OnRollback.DEREGISTER}, "not one of RESTORE, KEEP"),
    ],
)
def test_bad_values(options, message):
    stack = cdk.Stack()
    with pytest.raises(ValueError, match=message):
        NodegroupUpdate(stack, "Own", nodegroup=l1_group(stack), **options)
    with pytest.raises(ValueError, match=message):
        ExistingNodegroupUpdate(stack, "Existing", nodegroup_name="prod/web", **options)


def test_a_job_definition_refuses_the_value_for_nodes():
    stack = cdk.Stack()
    with pytest.raises(ValueError, match="KEEP or DEREGISTER"):
        JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack), on_rollback=OnRollback.RESTORE)


def with_user_data(stack, content, **more):
    data = {"userData": base64.b64encode(content).decode()}
    template = ec2.CfnLaunchTemplate(stack, "Template", launch_template_data=data)
    return l1_group(stack, launch_template={"id": template.ref, "version": template.attr_latest_version_number}, **more)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        (lambda stack: l1_group(stack, ami_type="AL2_x86_64"), {"version": "1.33"}, "AL2023"),
        (lambda stack: l1_group(stack, release_version="latest"), {}, "Give that to NodegroupUpdate"),
        (l1_group, {"release_version": "newest"}, "is not a release"),
        (lambda stack: with_user_data(stack, gzip.compress(MIME.encode())), {}, "gzip"),
    ],
)
def test_what_is_sure_to_fail_fails_synth(nodes, options, message):
    with pytest.raises(RuntimeError, match=message):
        synth(lambda stack: NodegroupUpdate(stack, "Roll", nodegroup=nodes(stack), timeout=HOUR, **options))


def test_an_alarm_that_waits_for_its_chain_fails_synth():
    def build(stack):
        alarm = alarm_on(stack, "web")
        alarm.node.add_dependency(ExistingNodegroupUpdate(stack, "Roll", nodegroup_name="prod/web", alarms=[alarm]))

    with pytest.raises(RuntimeError, match="depends on that chain"):
        synth(build)


def test_doubtful_toml_is_only_a_warning(tmp_path):
    def build(stack):
        nodes = with_user_data(stack, b'[settings."a.b"]\n', ami_type="BOTTLEROCKET_x86_64")
        NodegroupUpdate(stack, "Roll", nodegroup=nodes, timeout=HOUR)

    assert of_type(synth_all(build, tmp_path)["app"], "Custom::NodegroupUpdate")
    assert any("quoted key in a table header" in report.read_text() for report in tmp_path.glob("*report*.json"))
