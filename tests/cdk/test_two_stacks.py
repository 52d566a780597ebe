"""A stack that reads a definition from another; and what kept revisions lose when an app changes."""

import json

import aws_cdk as cdk
import pytest
from aws_cdk import assertions
from aws_cdk import aws_batch as batch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_secretsmanager as secretsmanager
from aws_cdk import aws_ssm as ssm
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cfn_rollout.lint import check
from cfn_rollout_cdk import JobDefinitionRevision
from support.cdk import container, ecs_job, synth, synth_all
from support.planning import planned
from support.submitters import QUEUE, caller, permitted, role_named, submit_step
from support.templates import resource, stack
from support.two_stacks import a_reader_of_the_revision_follows, an_execution_outlasts_five_deploys


def two_stacks(image):
    def build(scope):
        job, user = ecs_job(scope, image), cdk.Stack(scope.node.scope, "user")
        JobDefinitionRevision(scope, "Revisions", job_definition=job, keep_last=1, keep_while_in_use=True)
        sfn.StateMachine(user, "Flow", definition_body=sfn.DefinitionBody.from_chainable(submit_step(user, job)))

    return synth_all(build)


@pytest.mark.slow
def test_an_execution_outlasts_five_deploys(aws):
    an_execution_outlasts_five_deploys(aws, two_stacks)


def test_check_is_silent_on_both():
    assert [
        match.rule.id
        for name, each in two_stacks("a").items()
        for match in check.check(name, each).matches
        if "91" in match.rule.id
    ] == []


@pytest.mark.parametrize(("attribute", "follows"), [("revision", True), ("unversioned_arn", False)])
def test_the_reader_changes_when_only_a_role_of_the_definition_does(attribute, follows):
    def reader(role_name):
        def build(scope):
            role = iam.Role(scope, "Role", assumed_by=iam.AccountRootPrincipal(), role_name=role_name)
            revisions = JobDefinitionRevision(scope, "Revisions", job_definition=ecs_job(scope, job_role=role))
            cdk.CfnOutput(cdk.Stack(scope.node.scope, "user"), "Read", value=getattr(revisions, attribute))

        return synth_all(build)["user"]

    first = reader("a")
    assert (first == reader("a"), first != reader("b")) == (True, follows)
    assert ("Fn::ImportValue" in json.dumps(first["Outputs"])) != follows


@pytest.mark.parametrize("source", ["parameter", "ssm", "text"])
def test_synth_warns_of_a_revision_that_it_cannot_see(source):
    scope = cdk.Stack(cdk.App(), "app")
    image = {"parameter": cdk.CfnParameter(scope, "Tag").value_as_string, "ssm": "{{resolve:ssm:tag}}", "text": "a"}
    job = ecs_job(scope, image[source])
    JobDefinitionRevision(scope, "Revisions", job_definition=job)
    ssm.StringParameter(cdk.Stack(scope.node.scope, "user"), "Use", string_value=job.job_definition_arn)
    warning = assertions.Match.string_like_regexp("unseenRevision")
    assert bool(assertions.Annotations.from_stack(scope).find_warning("*", warning)) == (source != "text")


def renamed(construct_id, image, retains=False):
    def build(scope):
        parent = Construct(scope, construct_id)
        definition = container(parent, image)
        job = batch.EcsJobDefinition(parent, "Job", container=definition)
        JobDefinitionRevision(parent, "Revisions", job_definition=job)
        if retains:
            cdk.RemovalPolicies.of(definition.execution_role).retain()

    return synth(build)


@pytest.mark.slow
def test_plan_warns_of_every_revision_that_a_rename_would_break_and_the_advice_works(aws):
    for image in "ab":
        aws.ok(renamed("Old", image))
    (name,), role = aws.batch.revisions, role_named(aws, "OldContainer")
    (warning,) = planned(aws, renamed("New", "b"))["warnings"]
    assert f"{name}:1, {name}:2: this deploy deletes OldContainerExecutionRole" in warning
    only_the_role = renamed("Old", "b")
    for logical_id, each in only_the_role["Resources"].items():
        if logical_id.startswith("Old") and each["Type"] == "AWS::IAM::Role":
            each["DeletionPolicy"] = "Retain"
    aws.ok(only_the_role)
    (warning,) = planned(aws, renamed("New", "b"))["warnings"]
    assert "deletes OldContainerExecutionRoleDefaultPolicy" in warning
    aws.ok(renamed("Old", "b", retains=True))
    statements = aws.guard.statements(role)
    assert planned(aws, renamed("New", "b"))["warnings"] == []
    aws.ok(renamed("New", "b"))
    assert statements == aws.guard.statements(role) != []


def test_plan_warns_when_a_secret_from_another_stack_is_swapped(aws):
    def app(used, also_granted=None):
        def build(scope):
            def secret(name):
                return secretsmanager.Secret.from_secret_complete_arn(scope, name, cdk.Fn.import_value(name))

            job = ecs_job(scope, secrets={"KEY": batch.Secret.from_secrets_manager(secret(used))})
            JobDefinitionRevision(scope, "Revisions", job_definition=job)
            if also_granted:
                secret(also_granted).grant_read(job.container.execution_role)

        return synth(build)

    outputs = {name: {"Value": {"Ref": name}, "Export": {"Name": name}} for name in ("Old", "New")}
    aws.ok({**stack(**dict.fromkeys(outputs, resource("AWS::SecretsManager::Secret"))), "Outputs": outputs}, "secrets")
    aws.ok(app("Old"))
    (warning,) = planned(aws, app("New"))["warnings"]
    assert "report:1: this deploy takes secretsmanager:GetSecretValue" in warning
    assert planned(aws, app("New", also_granted="Old"))["warnings"] == []


@pytest.mark.parametrize("name", ["report", None])
def test_moving_in_and_out_in_a_pipeline_that_goes_on_deploying(aws, name):
    def app(image, **options):
        def build(scope):
            job = ecs_job(scope, image, name)
            job.grant_submit_job(caller(scope), batch.JobQueue.from_job_queue_arn(scope, "Queue", QUEUE))
            if options:
                JobDefinitionRevision(scope, "Revisions", job_definition=job, **options)

        return synth(build)

    def deploy(image, **options):
        deployed = aws.ok(app(image, **options)).resources.values()
        held.extend(each.physical_id for each in deployed if "JobDefinition" in each.type)
        assert permitted(aws, role_named(aws, "Caller"), held) == held
        assert all(aws.batch.find(each).active for each in held)

    held = []
    deploy("a")
    deploy("b", retain_native=True)
    deploy("c", retain_native=True)
    deployed_name = aws.batch.find(held[0]).name
    deploy("d", job_definition_name=deployed_name)
    deploy("e", job_definition_name=deployed_name)
    deploy("f", job_definition_name=deployed_name, retain_native=True)
    deploy("g", job_definition_name=deployed_name, retain_native=True)
    assert [aws.batch.find(each).image for each in held] == list("abcdefg")


def test_a_stack_that_reads_only_the_revision_follows_it(aws):
    def build(scope, image):
        revisions = JobDefinitionRevision(scope, "Revisions", job_definition=ecs_job(scope, image))
        ssm.StringParameter(cdk.Stack(scope.node.scope, "user"), "Use", string_value=revisions.revision)

    a_reader_of_the_revision_follows(aws, lambda image: synth_all(lambda scope: build(scope, image)))
