import json

import aws_cdk as cdk
import pytest
from aws_cdk import assertions
from aws_cdk import aws_batch as batch
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks

from cfn_rollout_cdk import JobDefinitionRevision, OnRollback
from support.cdk import container, ecs_job, of_type, only, synth, synth_all
from support.iam import allows

OURS = "Custom::JobDefinitionRevision"
ARN = "arn:aws:batch:us-east-1:123456789012:job-definition/report"
QUEUE = "arn:aws:batch:us-east-1:123456789012:job-queue/main"


def app(image="v1", name="report", **options):
    return synth(
        lambda stack: JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, image, name), **options)
    )


def test_without_the_construct_the_earlier_revision_is_lost(aws):
    for image in ("0.0.0", "0.0.1"):
        aws.ok(synth(lambda stack, image=image: ecs_job(stack, image)))
    assert aws.active() == [2]


def test_deploy_change_roll_back_and_delete(aws):
    aws.ok(app("0.0.0"))
    aws.ok(app("0.0.1"))
    assert aws.batch.resolve("report:1").image == "0.0.0"
    aws.rolled_back(app("bad"), fail_at_end=True)
    assert aws.active() == [1, 2, 3, 4]
    assert aws.batch.resolve("report").image == "0.0.1"
    assert aws.delete().status == "DELETE_COMPLETE"
    assert aws.active() == []


def test_permissions_outlast_a_rename_its_rollback_and_the_removal(aws):
    aws.ok(app())
    aws.rolled_back(app(name="renamed"), fail_at_end=True)
    assert aws.active("renamed") == []
    aws.ok(app(name="renamed"))
    aws.ok(synth(lambda stack: iam.Role(stack, "Left", assumed_by=iam.AccountRootPrincipal())))
    assert ["is=released" in aws.batch.resolve(name).tags["cfn-rollout:state"] for name in ("report", "renamed")] == [
        True,
        True,
    ]


def fargate(stack):
    return batch.EcsJobDefinition(stack, "Job", container=container(stack, kind=batch.EcsFargateContainerDefinition))


def on_eks(stack):
    pod = batch.EksContainerDefinition(stack, "Pod", image=cdk.aws_ecs.ContainerImage.from_registry("v1"))
    pod.add_volume(batch.EksVolume.empty_dir(name="scratch", mount_path="/scratch"))
    return batch.EksJobDefinition(stack, "Job", container=pod)


def multinode(stack):
    return batch.MultiNodeJobDefinition(stack, "Job")


def l1(stack):
    return batch.CfnJobDefinition(stack, "Job", type="container", container_properties={"image": "v0"})


@pytest.mark.parametrize("make", [fargate, on_eks, multinode, l1])
def test_every_kind_converts_and_follows_later_changes(aws, make):
    def build(stack):
        definition = make(stack)
        revision = JobDefinitionRevision(stack, "Revisions", job_definition=definition)
        cdk.Tags.of(stack).add("team", "data")
        if make is multinode:
            definition.add_container(container=container(stack), start_node=0, end_node=1)
        if make is l1:
            definition.container_properties = {
                "image": "v1",
                "vcpus": 1,
                "memory": 512,
                "jobRoleArn": "arn:aws:iam::123456789012:role/late",
            }
        for name in ("job_definition_arn", "unversioned_arn", "job_definition_name", "revision"):
            cdk.CfnOutput(stack, name, value=getattr(revision, name))

    arn, unversioned, name, number = aws.ok(synth(build)).outputs.values()
    assert aws.batch.resolve(name).arn == arn
    assert arn == f"{unversioned}:1"
    assert number == "1"
    assert name.startswith("app-Job")
    assert aws.batch.resolve(name).image == "v1"
    assert aws.user_tags(arn) == {"team": "data"}


def test_retention_options_and_tokens():
    properties = only(app(keep_last=10, keep_for=cdk.Duration.hours(25), on_rollback=OnRollback.DEREGISTER), OURS)[1]
    assert properties["Retention"] == {"KeepLast": 10, "KeepForDays": 2, "OnRollback": "DEREGISTER"}
    stack = cdk.Stack()
    count, name = (
        cdk.CfnParameter(stack, "N", type="Number").value_as_number,
        cdk.CfnParameter(stack, "Name").value_as_string,
    )
    JobDefinitionRevision(
        stack, "R", job_definition=ecs_job(stack, name=name), keep_last=count, keep_for=cdk.Duration.days(count)
    )
    assertions.Template.from_stack(stack).has_resource_properties(
        OURS, {"Retention": {"KeepLast": {"Ref": "N"}, "KeepForDays": {"Ref": "N"}}}
    )


def test_references_and_dependencies_lead_to_the_converted_resource(aws):
    def build(stack):
        job, queue = ecs_job(stack), batch.JobQueue.from_job_queue_arn(stack, "Queue", QUEUE)
        step = tasks.BatchSubmitJob(
            stack, "Submit", job_definition_arn=job.job_definition_arn, job_name="j", job_queue_arn=QUEUE
        )
        sfn.StateMachine(stack, "Flow", definition_body=sfn.DefinitionBody.from_chainable(step))
        revision = JobDefinitionRevision(stack, "Revisions", job_definition=job)
        events.Rule(
            stack,
            "Rule",
            schedule=events.Schedule.rate(cdk.Duration.days(1)),
            targets=[targets.BatchJob(QUEUE, queue, job.job_definition_arn, job)],
        )
        cdk.CfnWaitConditionHandle(stack, "After").node.add_dependency(revision)

    template = synth(build)
    deployed = aws.ok(template).resources
    assert [
        f"{ARN}:1" in json.dumps(each.properties)
        for name, each in deployed.items()
        if name.startswith(("Flow", "Rule")) and "IAM" not in each.type
    ] == [True, True]
    assert only(template, OURS)[0] in deployed["After"].after


def test_the_grant_covers_every_revision_and_the_bare_name_and_no_other(aws):
    def build(stack):
        role = iam.Role(stack, "Caller", assumed_by=iam.AccountRootPrincipal())
        revision = JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, job_role=role))
        revision.grant_submit_job(role, batch.JobQueue.from_job_queue_arn(stack, "Queue", QUEUE))

    deployed = aws.ok(synth(build)).resources
    (policy,) = (each.properties for name, each in deployed.items() if name.startswith("CallerDefaultPolicy"))
    (statement,) = policy["PolicyDocument"]["Statement"]
    asked = [ARN, f"{ARN}:1", f"{ARN}:999", QUEUE, f"{ARN}-other", f"{ARN}2:1"]
    assert [allows(statement, "batch:SubmitJob", arn) for arn in asked] == [True] * 4 + [False] * 2


def test_using_the_name_from_another_stack_does_not_block_the_next_deploy(aws):
    def build(stack, image):
        revision = JobDefinitionRevision(stack, "Revisions", job_definition=ecs_job(stack, image))
        user = cdk.Stack(stack.node.scope, "user")
        revision.grant_submit_job(iam.Role(user, "Caller", assumed_by=iam.AccountRootPrincipal()))
        cdk.CfnOutput(user, "Both", value=f"{revision.job_definition_name} {revision.unversioned_arn}")

    for image in ("v1", "v2"):
        templates = synth_all(lambda stack, image=image: build(stack, image))
        aws.ok(templates["app"])
        assert aws.ok(templates["user"], "user").outputs == {"Both": f"report {ARN}"}
    assert [each["Value"]["Fn::GetAtt"][1] for each in templates["app"]["Outputs"].values()] == [
        "JobDefinitionName",
        "UnversionedArn",
    ]


@pytest.mark.parametrize("behaviour", [{"native_delete_goes_by_name": True}])
@pytest.mark.parametrize("name", ["report", None])
def test_moving_a_deployed_definition_over(aws, name):
    aws.ok(synth(lambda stack: ecs_job(stack, name=name)))
    (deployed,) = aws.batch.revisions
    first = app(name=name, retain_native=True, job_definition_name=deployed)
    aws.ok(first)
    aws.ok(app(name=name, job_definition_name=deployed))
    assert of_type(first, OURS) == {}
    assert aws.active(deployed) == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda stack: {"keep_last": 0}, "keep_last is 0"),
        (lambda stack: {"job_definition_name": "other"}, "but the definition is named report"),
        (
            lambda stack: {"job_definition": batch.EcsJobDefinition.from_job_definition_arn(stack, "I", f"{ARN}:1")},
            "not an import",
        ),
        (lambda stack: {"job_definition": ecs_job(cdk.Stack(stack.node.scope, "far"))}, "is in the stack far"),
    ],
)
def test_errors_give_the_value_and_the_fix(options, message):
    stack = cdk.Stack(cdk.App(), "app")
    with pytest.raises(ValueError, match=message):
        JobDefinitionRevision(stack, "Revisions", **{"job_definition": ecs_job(stack), **options(stack)})


@pytest.mark.parametrize("behaviour", [{"rollback_obeys_deletion_policy": True}])
def test_a_retained_definition_still_hears_of_its_rollback(aws):
    def retained(image):
        def build(stack):
            job = ecs_job(stack, image)
            JobDefinitionRevision(stack, "Revisions", job_definition=job)
            cdk.RemovalPolicies.of(job).retain()

        return synth(build)

    aws.ok(retained("good"))
    aws.rolled_back(retained("bad"), fail_at_end=True)
    assert aws.batch.resolve("report").image == "good"
    aws.delete()
    assert aws.active() == [1, 2, 3]
