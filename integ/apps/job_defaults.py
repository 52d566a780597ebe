from aws_cdk import Size
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ecs as ecs

from cfn_rollout_cdk import JobDefinitionRevision
from integ.apps.base import STEP, finish, new_stack

with new_stack() as stack:
    image = ecs.ContainerImage.from_registry(f"report:{STEP}")
    container = batch.EcsEc2ContainerDefinition(stack, "Container", image=image, cpu=1, memory=Size.gibibytes(2))
    job = batch.EcsJobDefinition(stack, "Job", container=container)
    revisions = JobDefinitionRevision(stack, "Revisions", job_definition=job)
    finish(revisions, Arn=job.job_definition_arn, Name=revisions.job_definition_name)
