// The twin of job_defaults.py, with a provider stack of its own.
import { App, CfnOutput, CfnResource, Size, Stack } from 'aws-cdk-lib';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { JobDefinitionRevision, RolloutProviderStack } from 'cfn-rollout';

const given: Record<string, string> = JSON.parse(process.env.INTEG_VALUES as string);
const app = new App();
// The account has an installed provider too, which holds the usual export. ministack refuses a macro.
const names = { exportName: `${given.StackName}-token`, transformName: '' };
const provider = new RolloutProviderStack(app, `${given.StackName}-provider`, names);
const stack = new Stack(app, given.StackName);

const image = ecs.ContainerImage.fromRegistry(`report:${given.Step}`);
const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', { image, cpu: 1, memory: Size.gibibytes(2) });
const jobDefinition = new batch.EcsJobDefinition(stack, 'Job', { container });
const revisions = new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, provider });
new CfnOutput(stack, 'Arn', { value: jobDefinition.jobDefinitionArn });
new CfnOutput(stack, 'Name', { value: revisions.jobDefinitionName });

if (given.Step === '3') {
  const properties = { ServiceToken: provider.serviceToken, FailsOnPurpose: true };
  new CfnResource(stack, 'Failure', { type: 'Custom::JobDefinitionRevision', properties }).node.addDependency(
    revisions,
  );
}
