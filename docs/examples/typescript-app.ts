// A whole app. `cdk deploy --all` deploys the provider, and then the stack that uses it.
import { App, Duration, Size, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as eks from 'aws-cdk-lib/aws-eks';
import { JobDefinitionRevision, NodegroupUpdate, RolloutProviderStack } from 'cfn-rollout';

const app = new App();
// region provider
const provider = new RolloutProviderStack(app, 'cfn-rollout');
const stack = new Stack(app, 'app');
provider.serve(stack);
// endregion

const image = ecs.ContainerImage.fromRegistry('report:0.0.1');
const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', { image, cpu: 1, memory: Size.gibibytes(2) });
const jobDefinition = new batch.EcsJobDefinition(stack, 'Report', { jobDefinitionName: 'report', container });
new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepFor: Duration.days(30) });

const nodegroup = new eks.CfnNodegroup(stack, 'Nodes', {
  clusterName: 'prod',
  nodeRole: 'arn:aws:iam::123456789012:role/nodes',
  subnets: ['subnet-0aaaaaaa'],
});
new NodegroupUpdate(stack, 'Rollout', { nodegroup });
