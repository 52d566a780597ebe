// The twin of moved_job.py, with a provider stack of its own.
import { App, CfnOutput, CfnResource, Size, Stack } from 'aws-cdk-lib';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { JobDefinitionRevision, RolloutProviderStack } from 'cfn-rollout';

const given: Record<string, string> = JSON.parse(process.env.INTEG_VALUES as string);
const app = new App();
const stack = new Stack(app, given.StackName);

function failure(scope: Stack): CfnResource {
  const properties = { ServiceToken: given.Token, FailsOnPurpose: true };
  return new CfnResource(scope, 'Failure', { type: 'Custom::JobDefinitionRevision', properties });
}

const jobRole = new iam.Role(stack, given.Role, { assumedBy: new iam.ServicePrincipal('ecs-tasks.amazonaws.com') });
const image = ecs.ContainerImage.fromRegistry(`report:${given.Step}`);
const settings = { image, cpu: 1, memory: Size.gibibytes(2), jobRole };
const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', settings);
const jobDefinition = new batch.EcsJobDefinition(stack, 'Job', { jobDefinitionName: given.StackName, container });
if (given.Form !== 'native') {
  const names = { exportName: `${given.StackName}-token`, transformName: '' };
  new RolloutProviderStack(app, `${given.StackName}-provider`, names).serve(stack);
  new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepLast: 2, retainNative: given.Form === 'retained' });
}
if (given.Form !== 'ours' && given.NativeToken) {
  const resource = jobDefinition.node.defaultChild as CfnResource;
  resource.addOverride('Type', 'Custom::NativeJobDefinition');
  resource.addPropertyOverride('ServiceToken', given.NativeToken);
}
if (given.Fails === 'definition') failure(stack).node.addDependency(jobDefinition);

if (given.Form === 'ours') {
  const reader = new Stack(app, `${given.StackName}-reader`);
  const result = sfn.Result.fromObject({ JobDefinition: jobDefinition.jobDefinitionArn });
  const definitionBody = sfn.DefinitionBody.fromChainable(new sfn.Pass(reader, 'Submit', { result }));
  const machine = new sfn.StateMachine(reader, 'Flow', { definitionBody });
  new CfnOutput(reader, 'Machine', { value: machine.stateMachineArn });
  if (given.Fails === 'reader') machine.node.addDependency(failure(reader));
}
