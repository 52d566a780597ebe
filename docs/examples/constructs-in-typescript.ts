// The manual's TypeScript examples. Each takes a stack, and what your app has in it already.
import { CfnResource, Duration, Fn, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as eksV2 from 'aws-cdk-lib/aws-eks-v2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import {
  attachLaunchTemplate,
  ClusterAgent,
  ExistingNodegroupUpdate,
  JobDefinitionRevision,
  multipartUserData,
  NodegroupUpdate,
  pinLogicalId,
} from 'cfn-rollout';

export interface Yours {
  readonly stack: Stack;
  readonly vpc: ec2.IVpc;
  readonly nodegroup: eks.Nodegroup;
  readonly jobDefinition: batch.EcsJobDefinition;
  readonly queue: batch.IJobQueue;
  readonly role: iam.IRole;
}

export function both({ stack, nodegroup, jobDefinition }: Yours) {
  // region both
  new NodegroupUpdate(stack, 'Rollout', { nodegroup });
  new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepFor: Duration.days(30) });
  // endregion
}

export function job({ stack, jobDefinition, role, queue }: Yours) {
  // region job
  const revisions = new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepFor: Duration.days(30) });
  revisions.grantSubmitJob(role, queue);
  // endregion
}

export function group({ stack, nodegroup }: Yours) {
  // region group
  new NodegroupUpdate(stack, 'Rollout', { nodegroup, version: '1.33' });
  // endregion
}

export function canary({ stack, nodegroup }: Yours) {
  const metric = new cloudwatch.Metric({ namespace: 'Shop', metricName: 'Errors' });
  const errors = metric.createAlarm(stack, 'Errors', { threshold: 5, evaluationPeriods: 1 });
  // region canary
  const canary = new ExistingNodegroupUpdate(stack, 'Canary', {
    nodegroupName: 'prod/web',
    version: '1.33',
    releaseVersion: 'LATEST',
    triggers: '2026-12',
    alarms: [errors],
    bake: Duration.minutes(15),
  });
  new NodegroupUpdate(stack, 'Rest', { nodegroup, releaseVersion: canary.releaseVersion });
  // endregion
}

export function launchTemplate({ stack, vpc }: Yours) {
  const environment = new batch.ManagedEc2EcsComputeEnvironment(stack, 'Compute', { vpc });
  // region launchTemplate
  const userData = multipartUserData('#!/bin/bash\nmkdir /scratch');
  attachLaunchTemplate(environment, new ec2.LaunchTemplate(stack, 'Scratch', { userData }));
  // endregion
}

export function renamedParameter({ stack }: Yours) {
  const parameter = new ssm.StringParameter(stack, 'ImageV2', { parameterName: '/app/image', stringValue: 'v2' });
  // region renamedParameter
  pinLogicalId(parameter, { deployedId: 'ImageV1A1B2C3D4' });
  // endregion
}

export function withoutThePackage({ stack, nodegroup, jobDefinition }: Yours) {
  const group = nodegroup.node.defaultChild as CfnResource;
  const job = jobDefinition.node.defaultChild as CfnResource;
  // region withoutThePackage
  stack.addTransform('CfnRollout');
  group.addMetadata('CfnRollout', { ForceUpdateEnabled: false });
  job.addOverride('Type', 'Custom::JobDefinitionRevision');
  job.addPropertyOverride('ServiceToken', Fn.importValue('cfn-rollout-ServiceToken'));
  job.overrideLogicalId('ReportRevision');
  // endregion
}

export function agent({ stack }: Yours) {
  const kubectlLayer = lambda.LayerVersion.fromLayerVersionArn(stack, 'Kubectl', Fn.importValue('kubectl-layer'));
  const cluster = new eksV2.Cluster(stack, 'Shop', {
    version: eksV2.KubernetesVersion.V1_33,
    defaultCapacityType: eksV2.DefaultCapacityType.NODEGROUP,
    defaultCapacity: 0,
    kubectlProviderOptions: { kubectlLayer },
  });
  const nodegroup = cluster.addNodegroupCapacity('Web');
  // region agent
  const agent = new ClusterAgent(stack, 'Agent', { cluster });
  cluster.addManifest('AgentRole', ...agent.manifests);
  new NodegroupUpdate(stack, 'Rollout', { nodegroup, watchPods: true });
  // endregion
}
