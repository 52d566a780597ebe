// Apps that deploy their own provider. Each gets a stack named app, and then the test's arguments.
import { App, CfnOutput, CfnParameter, CfnWaitConditionHandle, Lazy, NestedStack, Size, Stack, Stage } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { CodePipeline, CodePipelineSource, ShellStep } from 'aws-cdk-lib/pipelines';
import * as rollout from 'cfn-rollout';
import { Construct } from 'constructs';
import { ecsJob, l2Group } from './parts';

const providerOf = (stack: Stack, props = {}) => new rollout.RolloutProviderStack(Stage.of(stack) as App, 'rollout', props);
const assumedBy = new iam.ServicePrincipal('ecs-tasks.amazonaws.com');

function jobWith(scope: Construct, id: string, provider: rollout.IRolloutProvider, executionRole?: iam.IRole) {
  const settings = { image: ecs.ContainerImage.fromRegistry('v1'), cpu: 1, memory: Size.gibibytes(2), executionRole };
  const container = new batch.EcsEc2ContainerDefinition(scope, `${id}Container`, settings);
  const jobDefinition = new batch.EcsJobDefinition(scope, id, { container });
  return new rollout.JobDefinitionRevision(scope, `${id}Revisions`, { jobDefinition, provider });
}

export function alone(stack: Stack, props: object) {
  providerOf(stack, props);
  new CfnWaitConditionHandle(stack, 'NotEmpty');
}

export function both(stack: Stack, key: string, props = {}, options = {}) {
  providerOf(stack, props).serve(stack);
  new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition: ecsJob(stack, key, 'report'), ...options });
  new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup: l2Group(stack, key) });
  new iam.Role(stack, 'Unrelated', { assumedBy });
}

export function roles(stack: Stack) {
  const provider = providerOf(stack, { passRoleArns: ['arn:aws:iam::*:role/given'] });
  const other = new Stack(Stage.of(stack), 'a-stack-with-a-rather-long-name');
  jobWith(stack, 'A', provider, new iam.Role(stack, 'Named', { assumedBy, roleName: `n-${stack.region}`, path: '/jobs/' }));
  jobWith(stack, 'B', provider, iam.Role.fromRoleName(stack, 'Imported', 'imported'));
  jobWith(stack, 'C', provider, new iam.Role(other, 'Foreign', { assumedBy }));
  jobWith(new NestedStack(stack, 'Nested'), 'D', provider);
  const unknown = iam.Role.fromRoleArn(stack, 'Unknown', new CfnParameter(stack, 'Arn').valueAsString, { mutable: false });
  const { node } = jobWith(stack, 'E', provider, unknown);
  const warnings = () => node.metadata.filter(({ type }) => type === 'aws:cdk:warning').map(({ data }) => data);
  new CfnOutput(stack, 'Warnings', { value: Lazy.uncachedString({ produce: () => `(${warnings()})` }) });
  const nodeRole = iam.Role.fromRoleName(stack, 'NodeRole', 'nodes');
  new rollout.ExistingNodegroupUpdate(stack, 'Roll', { nodegroupName: 'prod/web', nodeRole, provider });
}

export function many(stack: Stack, count: number) {
  const provider = providerOf(stack, { findRevisionsInUse: true });
  for (let number = 0; number < count; number++) jobWith(stack, `Job${number}`, provider);
}

export function pipeline(stack: Stack) {
  const stage = new Stage(Stage.of(stack) as App, 'Prod');
  const app = new Stack(stage, 'app');
  jobWith(app, 'Job', providerOf(app));
  const input = CodePipelineSource.connection('team/app', 'main', { connectionArn: 'arn:aws:codeconnections:::c/1' });
  new CodePipeline(stack, 'Pipeline', { synth: new ShellStep('Synth', { input, commands: ['true'] }) }).addStage(stage);
}

export function elsewhere(stack: Stack, place: string) {
  const provider = providerOf(stack, { env: { region: 'us-east-1' } });
  const scopes: Record<string, () => Stack> = {
    stage: () => new Stack(new Stage(Stage.of(stack) as App, 'Prod'), 'app'),
    region: () => new Stack(Stage.of(stack), 'far', { env: { region: 'eu-west-1' } }),
    inside: () => provider,
  };
  jobWith(scopes[place](), 'Job', provider);
}

export function servedTooLate(stack: Stack) {
  new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition: ecsJob(stack) });
  providerOf(stack).serve(stack);
}

export function imported(stack: Stack) {
  const role = new iam.Role(stack, 'Shared', { assumedBy });
  providerOf(stack, { passRoleArns: [role.roleArn], clusterNames: [role.roleName] });
}

export function hyphens(stack: Stack, name: string) {
  jobWith(new Stack(Stage.of(stack), name), 'Job', providerOf(stack));
  new CfnWaitConditionHandle(stack, 'NotEmpty');
}
