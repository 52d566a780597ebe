"""install's macro, version, tags, service role and dry run."""

import json

import boto3
import pytest

from cfn_rollout import __version__
from support.released import V0_1
from support.templates import NODE_ROLE

ROLE = "arn:aws:iam::123456789012:role/deploy"
READS = {"GetCallerIdentity", "DescribeStacks", "DescribeStackEvents", "GetTemplate", "HEAD"}


@pytest.fixture
def install(console, run):
    def invoke(*options):
        result = run("install", *options)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


def macro(aws, name="cfn-rollout"):
    found = aws.stack(name).resources.get("Macro")
    return found and found.properties["Name"]


def described():
    return boto3.client("cloudformation").describe_stacks(StackName="cfn-rollout")["Stacks"][0]


def install_released(**given):
    V0_1.module("cfn_rollout.deploy.install").Installer(boto3.client, "cfn-rollout", print).install(given)


@pytest.fixture
def released_clock(aws, monkeypatch):
    monkeypatch.setattr(V0_1.module("cfn_rollout.deploy.install"), "time", type("Clock", (), {"sleep": aws.wait}))


def test_only_the_default_stack_gets_the_macro(aws, install):
    assert "  Transform: CfnRollout\n" in install()
    stack = aws.stack("cfn-rollout")
    assert stack.resources["Macro"].properties["FunctionName"] == stack.outputs["ServiceToken"]
    assert "It serves no transform" in install("--stack-name", "second", "-p", "ExportName=second")
    assert macro(aws, "second") is None


@pytest.mark.parametrize("name", ["CfnRolloutBlue", ""])
def test_a_chosen_transform_name_stays(aws, install, name):
    install()
    install("-p", f"TransformName={name}")
    install("-p", "LogRetentionDays=7")
    assert macro(aws) == (name or None)


def test_a_released_install_gains_the_macro_and_keeps_the_rest(aws, install, released_clock):
    install_released(ClusterNames="prod")
    token = aws.stack("cfn-rollout").outputs["ServiceToken"]
    assert "Template: that of version" in install("--dry-run")
    install()
    assert macro(aws) == "CfnRollout"
    assert aws.stack("cfn-rollout").outputs["ServiceToken"] == token
    assert {"ParameterKey": "ClusterNames", "ParameterValue": "prod"} in described()["Parameters"]


def test_the_released_command_still_knows_the_stack(aws, install, released_clock):
    install()
    install_released()
    assert aws.stack("cfn-rollout").status == "UPDATE_COMPLETE"


def test_the_version_shows(aws, install, run):
    install()
    assert aws.stack("cfn-rollout").outputs["Version"] == __version__
    assert described()["Description"].endswith(f"(version {__version__})")
    assert run("--version").output.endswith(f" {__version__}\n")


def test_tags_and_the_role_stay_until_they_are_changed(aws, install):
    install("--tag", "team=a=b", "--tag", "cost=1", "--role-arn", ROLE)
    install("-p", "LogRetentionDays=7")
    assert aws.stack("cfn-rollout").tags == {"team": "a=b", "cost": "1"}
    install("--tag", "cost=2")
    assert aws.stack("cfn-rollout").tags == {"team": "a=b", "cost": "2"}
    install("--remove-tag", "team", "--remove-tag", "cost")
    assert aws.stack("cfn-rollout").tags == {}
    assert described()["RoleARN"] == ROLE


def test_a_role_that_was_not_taken_is_no_success(install, run):
    install()
    result = run("install", "--role-arn", ROLE)
    assert result.exit_code == 1
    assert "did not take the service role" in result.stderr


@pytest.mark.parametrize(
    ("before", "line"),
    [
        ("nothing", "Would create the bucket"),
        ("failed", "Would delete what is left"),
        ("installed", "  ClusterNames: * -> (empty)\n"),
    ],
)
def test_a_dry_run_only_reads(aws, console, install, run, before, line):
    console.options = {"fail_at_end": before == "failed"}
    if before != "nothing":
        run("install")
    aws.network.calls.clear()
    assert line in install("--dry-run", "-p", "ClusterNames=", "--tag", "team=a", "-p", "CodeBucket=never-made")
    assert {call.operation for call in aws.network.calls} <= READS


def test_a_dry_run_sees_that_nothing_changes(install):
    install("--tag", "team=a")
    assert "It is up to date" in install("--dry-run")


@pytest.mark.parametrize(
    ("parameter", "service", "kept"), [("ClusterNames", "EKS", "batch:"), ("JobDefinitionNames", "Batch", "eks:")]
)
def test_rights_can_be_left_out(aws, install, parameter, service, kept):
    assert f"-p {parameter}=" in install("--dry-run")
    assert f"It has no {service} rights" in install("-p", f"{parameter}=")
    granted = json.dumps(list(aws.guard.granted(aws.stack("cfn-rollout"))))
    assert f"{service.lower()}:" not in granted
    assert kept in granted


def test_a_node_role_that_may_not_be_passed_is_named(aws, install):
    assert "cannot register a job definition that names a role, or roll a node group" in install()
    aws.add_group()
    aws.add_template_version()
    token = aws.stack("cfn-rollout").outputs["ServiceToken"]
    properties = {"ServiceToken": token, "NodegroupName": "prod/web", "LaunchTemplate": {"Name": "web", "Version": "2"}}
    roll = {"Resources": {"Roll": {"Type": "Custom::NodegroupUpdate", "Properties": properties}}}
    assert f"PassRoleArns must cover the node role {NODE_ROLE}" in aws.rolled_back(roll)
    aws.guard.denied.clear()
    install("-p", f"PassRoleArns={NODE_ROLE}")
    aws.ok(roll)


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (["--tag", "team"], "expected KEY=VALUE"),
        (["--tag", "team="], "a value of 1 to 256"),
        (["--tag", "aws:team=a"], "AWS keeps for itself"),
        (["--tag", "team=a", "--remove-tag", "team"], "also given to --remove-tag"),
        (["--role-arn", "deploy"], "expected a role's ARN"),
        (["-p", "PassRoleArns=nodes"], "PassRoleArns takes ARNs"),
        (["-p", "LogRetentionDays=8"], "is one of 1, 3, 5"),
    ],
)
def test_bad_settings_are_refused_before_any_call(aws, run, options, sentence):
    result = run("install", *options)
    assert result.exit_code == 2
    assert sentence in result.stderr
    assert aws.network.calls == []
