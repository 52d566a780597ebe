from aws_cdk import CfnOutput, CfnResource, Size, Stack
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as sfn

from cfn_rollout_cdk import JobDefinitionRevision
from integ.apps.base import GIVEN, STEP, new_stack


def failure(scope: Stack) -> CfnResource:
    properties = {"ServiceToken": GIVEN["Token"], "FailsOnPurpose": True}
    return CfnResource(scope, "Failure", type="Custom::JobDefinitionRevision", properties=properties)


with new_stack() as stack:
    role = iam.Role(stack, GIVEN["Role"], assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com"))
    image = ecs.ContainerImage.from_registry(f"report:{STEP}")
    container = batch.EcsEc2ContainerDefinition(
        stack, "Container", image=image, cpu=1, memory=Size.gibibytes(2), job_role=role
    )
    job = batch.EcsJobDefinition(stack, "Job", job_definition_name=stack.stack_name, container=container)
    if GIVEN["Form"] != "native":
        is_retained = GIVEN["Form"] == "retained"
        JobDefinitionRevision(stack, "Revisions", job_definition=job, keep_last=2, retain_native=is_retained)
    if GIVEN["Form"] != "ours" and "NativeToken" in GIVEN:
        job.node.default_child.add_override("Type", "Custom::NativeJobDefinition")
        job.node.default_child.add_property_override("ServiceToken", GIVEN["NativeToken"])
    if GIVEN["Fails"] == "definition":
        failure(stack).node.add_dependency(job)

    if GIVEN["Form"] == "ours":
        reader = Stack(stack.node.scope, f"{stack.stack_name}-reader")
        submit = sfn.Pass(reader, "Submit", result=sfn.Result.from_object({"JobDefinition": job.job_definition_arn}))
        machine = sfn.StateMachine(reader, "Flow", definition_body=sfn.DefinitionBody.from_chainable(submit))
        CfnOutput(reader, "Machine", value=machine.state_machine_arn)
        if GIVEN["Fails"] == "reader":
            machine.node.add_dependency(failure(reader))
