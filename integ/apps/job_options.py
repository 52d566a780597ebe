from aws_cdk import Duration, Size, Tags
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs

from cfn_rollout_cdk import JobDefinitionRevision, OnRollback, RolloutProvider
from integ.apps.base import STEP, finish, new_stack

with new_stack() as stack:
    provider_role = iam.Role(stack, "ProviderRole", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    invoking = iam.PolicyStatement(actions=["lambda:InvokeFunction"], resources=["*"])
    provider = RolloutProvider(
        stack,
        "Provider",
        log_retention=logs.RetentionDays.ONE_DAY,
        role=provider_role,
        permissions_boundary=iam.ManagedPolicy(stack, "Boundary", statements=[invoking]),
    )
    role = iam.Role(stack, "Role", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
    image = ecs.ContainerImage.from_registry(f"report:{STEP}")
    container = batch.EcsFargateContainerDefinition(
        stack, "Container", image=image, cpu=1, memory=Size.gibibytes(2), job_role=role
    )
    job = batch.EcsJobDefinition(stack, "Job", container=container, retry_attempts=2, timeout=Duration.minutes(10))
    Tags.of(job).add("step", STEP)
    revisions = JobDefinitionRevision(
        stack,
        "Revisions",
        job_definition=job,
        job_definition_name=stack.stack_name,
        keep_last=1,
        keep_for=Duration.days(0),
        on_rollback=OnRollback.DEREGISTER,
        provider=provider,
    )
    revisions.grant_submit_job(role)
    finish(revisions, Arn=revisions.job_definition_arn, Name=revisions.job_definition_name)
