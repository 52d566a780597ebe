from aws_cdk import CfnOutput, Duration, Size, Stack
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_stepfunctions as sfn

from cfn_rollout_cdk import JobDefinitionRevision
from integ.apps.base import STEP, new_stack

with new_stack() as stack:
    image = ecs.ContainerImage.from_registry(f"report:{STEP}")
    container = batch.EcsEc2ContainerDefinition(stack, "Container", image=image, cpu=1, memory=Size.gibibytes(2))
    job = batch.EcsJobDefinition(stack, "Job", job_definition_name=stack.stack_name, container=container)
    JobDefinitionRevision(stack, "Revisions", job_definition=job, keep_last=1, keep_while_in_use=True)

    reader = Stack(stack.node.scope, f"{stack.stack_name}-reader")
    wait = sfn.Wait(reader, "Wait", time=sfn.WaitTime.duration(Duration.hours(2)))
    submit = sfn.Pass(reader, "Submit", result=sfn.Result.from_object({"JobDefinition": job.job_definition_arn}))
    machine = sfn.StateMachine(reader, "Flow", definition_body=sfn.DefinitionBody.from_chainable(wait.next(submit)))
    CfnOutput(reader, "Machine", value=machine.state_machine_arn)
