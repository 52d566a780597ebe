"""A kept revision is of use only to a role that may submit it."""

import json

import aws_cdk as cdk
import pytest
from aws_cdk import assertions
from aws_cdk import aws_batch as batch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_scheduler as scheduler
from aws_cdk import aws_scheduler_targets as scheduler_targets
from cdk_nag import AwsSolutionsChecks

from cfn_rollout_cdk import JobDefinitionRevision
from support.cdk import ecs_job, synth, synth_all
from support.submitters import BATCH, QUEUE, REPORT, caller, move_over_and_check, permitted, role_named, submitters

WEEK = {"keep_for": cdk.Duration.days(7)}


def test_every_submitter_keeps_every_revision_through_a_move_that_another_stack_uses(aws):
    steps = [("v1", None), ("v1", {"retain_native": True}), ("v1", WEEK), ("v2", WEEK)]
    move_over_and_check(aws, *(synth_all(lambda stack, step=step: submitters(stack, *step)) for step in steps))


def test_a_schedules_statement_is_widened_for_submitting_only(aws):
    def build(stack):
        job = ecs_job(stack)
        JobDefinitionRevision(stack, "Revisions", job_definition=job)
        actions = ["batch:Submit*", "batch:TagResource"]
        target = scheduler_targets.Universal(
            service="batch",
            action="submitJob",
            role=caller(stack),
            policy_statements=[iam.PolicyStatement(sid="Own", actions=actions, resources=[job.job_definition_arn])],
        )
        scheduler.Schedule(
            stack, "Daily", schedule=scheduler.ScheduleExpression.rate(cdk.Duration.days(1)), target=target
        )

    aws.ok(synth(build))
    role, arns = role_named(aws, "Caller"), [f"{REPORT}:1", f"{REPORT}:2"]
    assert permitted(aws, role, arns) == arns
    assert permitted(aws, role, arns, "batch:TagResource") == arns[:1]


def test_a_consumable_resource_of_the_stack_is_granted_and_cdk_nag_passes(aws):
    stack = cdk.Stack(cdk.App(), "app")
    seats = batch.CfnConsumableResource(stack, "Seats", resource_type="REPLENISHABLE", total_quantity=5)
    job = batch.CfnJobDefinition(
        stack,
        "Job",
        type="container",
        container_properties={"image": "v1", "vcpus": 1, "memory": 512},
        consumable_resource_properties={"consumableResourceList": [{"consumableResource": seats.ref, "quantity": 1}]},
    )
    JobDefinitionRevision(stack, "Revisions", job_definition=job).grant_submit_job(caller(stack))
    iam.ManagedPolicy(stack, "Own", statements=[iam.PolicyStatement(actions=["batch:SubmitJob"], resources=[job.ref])])
    template = assertions.Template.from_stack(stack).to_json()
    assert [each.rule_name for each in AwsSolutionsChecks().validate_scope(stack).violations] == []
    arn = aws.ok(template).resources["Seats"].physical_id
    assert arn.startswith(f"{BATCH}:consumable-resource/")
    assert permitted(aws, role_named(aws, "Caller"), [arn, QUEUE]) == [arn]


@pytest.mark.parametrize("reference", ["{{resolve:secretsmanager:db}}", "{{resolve:ssm-secure:/db}}"])
def test_a_secure_reference_is_refused(reference):
    def build(stack):
        JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, environment={"KEY": reference}))

    with pytest.raises(RuntimeError, match=r"app/Job/Resource: containerProperties holds .* under Secrets"):
        synth(build)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (WEEK, ["retentionIsOff"]),
        ({}, []),
        ({"retain_native": True}, ["unnamedDefinition"]),
        ({"retain_native": True, "job_definition_name": "Job-abc"}, []),
    ],
)
def test_warnings_for_an_unnamed_definition_that_is_retained(options, expected):
    stack = cdk.Stack(cdk.App(), "app")
    revisions = JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, name=None), **options)
    cdk.RemovalPolicies.of(stack).retain()
    stack.node.root.synth()
    warnings = json.dumps([each.data for each in revisions.node.metadata if each.type == "aws:cdk:warning"])
    assert [name for name in ("retentionIsOff", "unnamedDefinition") if name in warnings] == expected


@pytest.mark.parametrize(
    ("effect", "expected"),
    [("Allow", [f"{REPORT}:*", f"{BATCH}:consumable-resource/seats"]), ("Deny", f"{REPORT}:*")],
)
def test_a_plain_statement_keeps_its_effect_and_condition(aws, effect, expected):
    statement = {"Effect": effect, "Action": "batch:SubmitJob", "Condition": {"Bool": {"aws:ViaAWSService": "true"}}}

    def build(stack):
        job = ecs_job(stack)
        consumed = [{"consumableResource": "seats", "quantity": 1}]
        job.node.default_child.consumable_resource_properties = {"consumableResourceList": consumed}
        JobDefinitionRevision(stack, "Revisions", job_definition=job)
        document = {"Version": "2012-10-17", "Statement": [{**statement, "Resource": job.job_definition_arn}]}
        iam.CfnManagedPolicy(stack, "Own", policy_document=document)

    deployed = aws.ok(synth(build)).resources["Own"].properties
    assert deployed["PolicyDocument"]["Statement"] == [{**statement, "Resource": expected}]
