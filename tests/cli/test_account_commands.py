"""install, revisions and check --stack, through the command."""

import json
import os
from unittest import mock

import boto3
import pytest

from cfn_rollout.deploy import bundle
from cfn_rollout.sandbox.services.base import ServiceError
from support.templates import job, stack

PASTE = '  ServiceToken: {"Fn::ImportValue": "cfn-rollout-ServiceToken"}\n'


def function(aws):
    return aws.stack("cfn-rollout").resources["Function"]


def test_install_twice_then_upgrade(aws, console, run):
    first = run("install", "-p", "JobDefinitionNames=report,etl-*")
    assert first.exit_code == 0
    assert first.output.endswith(PASTE)
    assert "Function           CREATE_COMPLETE" in first.output
    code, token = function(aws).properties["Code"], aws.stack("cfn-rollout").outputs["ServiceToken"]
    assert boto3.client("s3").get_object(Bucket=code["S3Bucket"], Key=code["S3Key"])["Body"].read() == bundle.build()
    aws.ok(job("a"))
    again = run("install")
    assert again.exit_code == 0
    assert "up to date" in again.output
    assert again.output.endswith(PASTE)
    with mock.patch.object(bundle, "build", return_value=b"the next release"):
        upgrade = run("install", "-p", "LogRetentionDays=7")
    assert upgrade.exit_code == 0
    assert "CREATE" not in upgrade.output
    assert function(aws).properties["Code"] != code
    assert aws.stack("cfn-rollout").outputs["ServiceToken"] == token
    assert console.deployed[aws.stack("cfn-rollout").id][1]["JobDefinitionNames"] == "report,etl-*"
    aws.ok(job("b"))


def test_a_failed_first_install_can_be_repeated(aws, console, run):
    console.options = {"fail_at_end": True}
    assert "The stack is ROLLBACK_COMPLETE" in run("install").output
    console.options = {}
    assert run("install").exit_code == 0
    assert aws.stack("cfn-rollout").status == "CREATE_COMPLETE"


def test_someone_elses_stack_is_left_alone(aws, console, run):
    aws.ok(stack(Topic={"Type": "AWS::SNS::Topic"}))
    result = run("install", "--stack-name", "app")
    assert result.exit_code == 1
    assert "is not this provider" in result.output
    assert list(aws.stack().resources) == ["Topic"]


@pytest.mark.parametrize(
    ("operation", "error", "sentence"),
    [
        (
            "CreateStack",
            ServiceError("AccessDenied", "not authorized to perform: cloudformation:CreateStack", 403),
            "A permission is missing",
        ),
        ("GetCallerIdentity", ServiceError("ExpiredToken", "expired", 403), "sign in again"),
        ("HEAD", ServiceError("403", "", 403), "is another account's"),
    ],
)
def test_a_refusal_gets_one_sentence(aws, console, run, operation, error, sentence):
    aws.fail_calls(operation, error, times=9)
    result = run("install")
    assert result.exit_code > 0
    assert sentence in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("unset", "options", "sentence"),
    [
        (["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], [], "No AWS credentials"),
        (["AWS_REGION", "AWS_DEFAULT_REGION"], [], "pass --region"),
        ([], ["--profile", "nope"], "(nope) could not be found"),
        ([], ["-p", "ClusterName=a"], "Did you mean ClusterNames?"),
    ],
)
def test_wrong_settings_are_named(aws, run, unset, options, sentence):
    with mock.patch.dict(os.environ):
        for name in unset:
            del os.environ[name]
        result = run("install", *options)
    assert result.exit_code == 2
    assert sentence in result.stderr
    assert aws.network.calls == []


@pytest.fixture
def history(aws):
    aws.register_by_hand()
    for image in ("a", "b"):
        aws.ok(job(image))
    aws.rolled_back(job("bad"), fail_at_end=True)


def test_the_list_shows_image_state_and_retention(aws, history, run):
    lines = [" ".join(line.split()) for line in run("revisions", "report").output.splitlines()]
    assert lines[1:4] == [
        "1 by-hand someone else's never touched",
        "2 a released since 2027-01-01 00:00 UTC kept: retention has no bound",
        "3 b current kept while its stack holds it",
    ]
    assert [
        each["state"].partition(" since")[0] for each in json.loads(run("revisions", "report", "--json").output)[3:]
    ] == ["rolled back", "rollback copy"]


@pytest.mark.parametrize(
    ("answer", "status", "left"), [("y\n", 0, [1, 3, 5]), ("n\n", 1, [1, 2, 3, 4, 5]), ("", 1, [1, 2, 3, 4, 5])]
)
def test_prune_asks_and_retires_only_released_revisions(aws, history, run, answer, status, left):
    result = run("revisions", "report", "--prune", input=answer)
    assert "To retire: 2, 4." in result.output
    assert result.exit_code == status
    assert aws.active() == left


def test_prune_respects_a_live_bound_and_cleans_up_after_a_removed_resource(aws, run):
    for image in "abc":
        aws.ok(job(image, Retention={"KeepLast": 5}))
    assert "--all overrides" in run("revisions", "report", "--prune", "-y").output
    assert aws.active() == [1, 2, 3]
    aws.ok(stack(Topic={"Type": "AWS::SNS::Topic"}))
    assert run("revisions", "report", "--prune", "-y").exit_code == 0
    assert aws.active() == []
    assert "no ACTIVE revision" in run("revisions", "report").output


@pytest.mark.parametrize(("region", "status", "left"), [("us-east-1", 0, [1, 3, 5]), ("eu-west-1", 2, [1, 2, 3, 4, 5])])
def test_prune_takes_an_arn_only_from_here(aws, history, run, region, status, left):
    result = run("revisions", f"arn:aws:batch:{region}:123456789012:job-definition/report", "--prune", "-y")
    assert result.exit_code == status
    assert aws.active() == left


def test_prune_all(aws, run):
    for image in "ab":
        aws.ok(job(image, Retention={"KeepForDays": 10**12}))
    assert run("revisions", "report", "--prune", "--all", "--yes").exit_code == 0
    assert aws.active() == [2]


def test_check_reads_the_deployed_template(aws, console, run):
    before, after = (job(image, kind="AWS::Batch::JobDefinition") for image in "ab")
    boto3.client("cloudformation").create_stack(
        StackName="app", TemplateBody=json.dumps(before), Capabilities=["CAPABILITY_IAM"]
    )
    result = run("check", "t.json", "--stack", "app", files={"t.json": after})
    assert result.exit_code == 1
    assert result.output[:5] == "E9113"
    first = run("check", "t.json", "--stack", "nope")
    assert first.exit_code == 0
    assert "a first deploy" in first.stderr


def test_check_prints_the_deployed_name_of_an_unnamed_definition(aws, console, run):
    before = job(kind="AWS::Batch::JobDefinition", JobDefinitionName=None)
    before["Resources"]["Job"]["DeletionPolicy"] = "Retain"
    boto3.client("cloudformation").create_stack(
        StackName="app", TemplateBody=json.dumps(before), Capabilities=["CAPABILITY_IAM"]
    )
    aws.settle()
    name = aws.stack("app").resources["Job"].physical_id.partition("/")[2].partition(":")[0]

    def output(given):
        after = {"Resources": {"New": job(JobDefinitionName=given)["Resources"]["Job"]}}
        return run("check", "t.json", "--stack", "app", files={"t.json": after}).output

    assert f"Set JobDefinitionName: {name}." in output(None)
    assert f"Set JobDefinitionName: {name}." in output("another")
    assert output(name) == ""
