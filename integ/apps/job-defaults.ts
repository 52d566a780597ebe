// The twin of job_defaults.py, on the installed provider.
import { App, CfnOutput, CfnResource, Size, Stack } from 'aws-cdk-lib';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { JobDefinitionRevision, RolloutProvider } from 'cfn-rollout';

const given: Record<string, string> = JSON.parse(process.env.INTEG_VALUES as string);
const stack = new Stack(new App(), given.StackName);
RolloutProvider.fromServiceToken(stack, 'Provider', given.Token);

const image = ecs.ContainerImage.fromRegistry(`report:${given.Step}`);
const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', { image, cpu: 1, memory: Size.gibibytes(2) });
const jobDefinition = new batch.EcsJobDefinition(stack, 'Job', { container });
const revisions = new JobDefinitionRevision(stack, 'Revisions', { jobDefinition });
new CfnOutput(stack, 'Arn', { value: jobDefinition.jobDefinitionArn });
new CfnOutput(stack, 'Name', { value: revisions.jobDefinitionName });

if (given.Step === '3') {
  const properties = { ServiceToken: given.Token, FailsOnPurpose: true };
  new CfnResource(stack, 'Failure', { type: 'Custom::JobDefinitionRevision', properties }).node.addDependency(
    revisions,
  );
}
