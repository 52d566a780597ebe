"""An app whose roles submit a job in each of CDK's ways, and what those roles may do as deployed."""

import aws_cdk as cdk
from aws_cdk import aws_batch as batch
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks

from cfn_rollout_cdk import JobDefinitionRevision
from support.cdk import ecs_job
from support.iam import allows

BATCH = "arn:aws:batch:us-east-1:123456789012"
QUEUE, REPORT, LICENCE = (
    f"{BATCH}:job-queue/main",
    f"{BATCH}:job-definition/report",
    f"{BATCH}:consumable-resource/licence",
)


def caller(scope):
    return iam.Role(scope, "Caller", assumed_by=iam.AccountRootPrincipal())


def submit_step(scope, job, id="Submit"):
    return tasks.BatchSubmitJob(scope, id, job_definition_arn=job.job_definition_arn, job_name="j", job_queue_arn=QUEUE)


def submitters(stack, image, options):
    """With None for `options`, the definition is native."""
    user = cdk.Stack(stack.node.scope, "user")
    job = ecs_job(stack, image)
    job.node.default_child.consumable_resource_properties = batch.CfnJobDefinition.ConsumableResourcePropertiesProperty(
        consumable_resource_list=[{"consumableResource": LICENCE, "quantity": 1}]
    )
    queue = batch.JobQueue.from_job_queue_arn(stack, "Queue", QUEUE)
    job.grant_submit_job(caller(stack), queue)
    if options is not None:
        JobDefinitionRevision(stack, "Revisions", job_definition=job, **options)
    target = targets.BatchJob(QUEUE, queue, job.job_definition_arn, job)
    events.Rule(stack, "Rule", schedule=events.Schedule.rate(cdk.Duration.days(1)), targets=[target])
    job.grant_submit_job(caller(user), queue)
    sfn.StateMachine(user, "Flow", definition_body=sfn.DefinitionBody.from_chainable(submit_step(user, job)))


def role_named(aws, start, stack="app"):
    deployed = aws.stack(stack).resources.items()
    (role,) = (each.physical_id for name, each in deployed if name.startswith(start) and each.type == "AWS::IAM::Role")
    return role


def permitted(aws, role, arns, action="batch:SubmitJob"):
    statements = aws.guard.statements(role)
    return [arn for arn in arns if any(allows(each, action, arn) for each in statements)]


def move_over_and_check(aws, native, retained, first, second):
    """Each argument has the templates of both stacks."""
    for templates in (native, retained, first, second):
        for name in ("app", "user"):
            aws.ok(templates[name], name)
    assert aws.active() == [1, 2, 3]
    needed = [f"{REPORT}:1", f"{REPORT}:2", f"{REPORT}:3", QUEUE, LICENCE]
    others = [f"{REPORT}-other:1", f"{REPORT}2:1", f"{LICENCE}2"]
    for role in (role_named(aws, "Caller"), role_named(aws, "JobEventsRole"), role_named(aws, "Caller", "user")):
        assert permitted(aws, role, needed + others) == needed
    assert permitted(aws, role_named(aws, "Flow", "user"), needed) == needed
    deployed = aws.stack("user").resources.values()
    (flow,) = (each for each in deployed if each.type == "AWS::StepFunctions::StateMachine")
    assert f"{REPORT}:3" in flow.properties["DefinitionString"]
