// The apps that the tests ask for, by name. Each gets a stack named app, and then the test's arguments.
import { App, CfnOutput, CfnParameter, CfnWaitConditionHandle, Duration, Fn, Lazy, RemovalPolicy, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as eksV2 from 'aws-cdk-lib/aws-eks-v2';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import * as tasks from 'aws-cdk-lib/aws-stepfunctions-tasks';
import * as rollout from 'cfn-rollout';
import { Construct } from 'constructs';
import { ecsJob, l1Group, l2Group, network } from './parts';
import * as manual from './constructs-in-typescript';

const timeout = Duration.hours(1);

export function job(stack: Stack, image: string, name?: string, options = {}) {
  const jobDefinition = ecsJob(stack, image, name ?? undefined);
  const revisions = new rollout.JobDefinitionRevision(stack, 'Revisions', {
    jobDefinition,
    keepFor: Duration.hours(30),
    ...options,
  });
  revisions.grantSubmitJob(new iam.Role(stack, 'Caller', { assumedBy: new iam.AccountRootPrincipal() }));
  new CfnOutput(stack, 'Arn', { value: `${revisions.unversionedArn}:${revisions.revision}` });
}

/** The twin of `submitters` in support/submitters.py. */
export function submitters(stack: Stack, image: string, options: object | null, queueArn: string, licenceArn: string) {
  const user = new Stack(stack.node.scope as App, 'user');
  const jobDefinition = ecsJob(stack, image, 'report');
  const consumableResourceList = [{ consumableResource: licenceArn, quantity: 1 }];
  (jobDefinition.node.defaultChild as batch.CfnJobDefinition).consumableResourceProperties = { consumableResourceList };
  const queue = batch.JobQueue.fromJobQueueArn(stack, 'Queue', queueArn);
  const { jobDefinitionArn } = jobDefinition;
  const caller = (scope: Stack) => new iam.Role(scope, 'Caller', { assumedBy: new iam.AccountRootPrincipal() });
  jobDefinition.grantSubmitJob(caller(stack), queue);
  if (options) new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition, ...options });
  const target = new targets.BatchJob(queueArn, queue, jobDefinitionArn, jobDefinition);
  new events.Rule(stack, 'Rule', { schedule: events.Schedule.rate(Duration.days(1)), targets: [target] });
  jobDefinition.grantSubmitJob(caller(user), queue);
  const step = new tasks.BatchSubmitJob(user, 'Submit', { jobDefinitionArn, jobName: 'j', jobQueueArn: queueArn });
  new sfn.StateMachine(user, 'Flow', { definitionBody: sfn.DefinitionBody.fromChainable(step) });
}

/** Its output Warnings has the construct's, which only synth makes. */
export function doubtfulJob(stack: Stack, image: string, options: object) {
  const jobDefinition = ecsJob(stack, image);
  jobDefinition.applyRemovalPolicy(RemovalPolicy.RETAIN);
  const { node } = new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition, ...options });
  const warnings = () => node.metadata.filter(({ type }) => type === 'aws:cdk:warning').map(({ data }) => data);
  new CfnOutput(stack, 'Warnings', { value: Lazy.uncachedString({ produce: () => `(${warnings()})` }) });
}

export function spot(stack: Stack, version: string, imageId: string, tier: string) {
  const cluster = new eksV2.Cluster(stack, 'Cluster', {
    clusterName: 'new',
    version: eksV2.KubernetesVersion.of(version),
    vpc: network(stack),
    vpcSubnets: [{ subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS }],
    defaultCapacityType: eksV2.DefaultCapacityType.NODEGROUP,
    defaultCapacity: 0,
  });
  const userData = Fn.base64('#!/bin/bash\n/etc/eks/bootstrap.sh new');
  const template = new ec2.CfnLaunchTemplate(stack, 'Template', { launchTemplateData: { imageId, userData } });
  const nodegroup = cluster.addNodegroupCapacity('Spot', {
    nodegroupName: 'spot',
    capacityType: eksV2.CapacityType.SPOT,
    minSize: 1,
    maxSize: 20,
    labels: { tier },
    launchTemplateSpec: { id: template.ref, version: template.attrLatestVersionNumber },
  });
  new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup, version });
}

export function environment(stack: Stack, text: string, mended = true, options = {}) {
  const userData = mended ? rollout.multipartUserData(text) : ec2.UserData.custom(text);
  const machineImage = ec2.MachineImage.genericLinux({ 'us-east-1': 'ami-0aaaaaaaaaaaaaaaa' });
  const template = new ec2.LaunchTemplate(stack, 'Template', { userData, machineImage });
  rollout.attachLaunchTemplate(
    new batch.ManagedEc2EcsComputeEnvironment(stack, 'Compute', { vpc: network(stack), ...options }),
    template,
  );
}

export function importedTemplate(stack: Stack, versionNumber: string) {
  const template = ec2.LaunchTemplate.fromLaunchTemplateAttributes(stack, 'T', {
    launchTemplateName: 'theirs',
    versionNumber,
  });
  rollout.RolloutHelpers.attachLaunchTemplate(
    new batch.ManagedEc2EcsComputeEnvironment(stack, 'Compute', { vpc: network(stack) }),
    template,
  );
}

export function laterCommands(stack: Stack) {
  const commands = ec2.UserData.forLinux();
  const userData = rollout.RolloutHelpers.multipartUserData(commands, rollout.multipartUserData('echo hello'));
  commands.addCommands(`echo ${stack.region}`);
  const template = new ec2.LaunchTemplate(stack, 'Template', { userData });
  rollout.attachLaunchTemplate(
    new batch.ManagedEc2EcsComputeEnvironment(stack, 'Compute', { vpc: network(stack) }),
    template,
  );
}

export function parameter(stack: Stack, value: string, pin?: rollout.PinLogicalIdOptions) {
  const made = new ssm.StringParameter(stack, `Image${value}`, { parameterName: '/app/image', stringValue: value });
  if (pin) rollout.pinLogicalId(made, pin);
}

export function group(stack: Stack, key: string, tier: string, ours = true) {
  const nodegroup = l2Group(stack, key, { labels: { tier } });
  if (ours) new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup });
}

export function pinned(stack: Stack, options = {}, minutes: Record<string, number> = {}) {
  const durations = Object.fromEntries(Object.entries(minutes).map(([name, value]) => [name, Duration.minutes(value)]));
  new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup: l1Group(stack), ...options, ...durations });
}

export function existing(stack: Stack, options = {}) {
  const taints = [{ key: 'dedicated', value: 'web', effect: eks.TaintEffect.NO_SCHEDULE }];
  new rollout.ExistingNodegroupUpdate(stack, 'Roll', { nodegroupName: 'prod/web', taints, ...options });
}

export function fleet(stack: Stack, month: string) {
  const nodegroup = l1Group(stack, 'canary');
  const metric = new cloudwatch.Metric({
    namespace: 'Shop',
    metricName: 'Errors',
    dimensionsMap: { Group: nodegroup.ref },
  });
  const alarms = [metric.createAlarm(stack, 'Errors', { alarmName: 'errors', threshold: 1, evaluationPeriods: 1 })];
  const gates = { alarms, bake: Duration.minutes(15), timeout };
  const canary = new rollout.NodegroupUpdate(stack, 'First', {
    nodegroup,
    releaseVersion: 'LATEST',
    triggers: month,
    ...gates,
  });
  const promoted = { releaseVersion: canary.releaseVersion, timeout };
  new rollout.NodegroupUpdate(stack, 'Second', { nodegroup: l1Group(stack, 'api'), drainRetries: 2, ...promoted });
  new rollout.ExistingNodegroupUpdate(stack, 'Third', { nodegroupName: 'prod/web', ...promoted });
  new CfnOutput(stack, 'Release', { value: canary.releaseVersion });
}

export function dependencies(stack: Stack) {
  const wrapper = new Construct(stack, 'Wrapper');
  const nodegroup = l1Group(stack, 'canary');
  const first = new rollout.NodegroupUpdate(wrapper, 'First', { nodegroup });
  nodegroup.overrideLogicalId('Renamed');
  new rollout.NodegroupUpdate(stack, 'Second', { nodegroup: l1Group(stack, 'api') }).node.addDependency(first);
  new CfnWaitConditionHandle(stack, 'AfterConstruct').node.addDependency(first);
  new CfnWaitConditionHandle(stack, 'AfterWrapper').node.addDependency(wrapper);
}

export function twoStacks(stack: Stack) {
  const { releaseVersion } = new rollout.NodegroupUpdate(stack, 'Roll', {
    nodegroup: l1Group(stack, 'canary'),
    releaseVersion: 'LATEST',
  });
  new rollout.ExistingNodegroupUpdate(new Stack(App.of(stack), 'other'), 'Roll', {
    nodegroupName: 'prod/web',
    releaseVersion,
  });
}

export function otherProvider(stack: Stack, token: string) {
  rollout.RolloutProvider.fromServiceToken(stack, 'Provider', token, { transformName: 'CfnRolloutBlue' });
  new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition: ecsJob(stack) });
  new rollout.NodegroupUpdate(stack, 'Own', { nodegroup: l1Group(stack, 'api') });
  existing(stack);
}

export function twice(stack: Stack) {
  const nodegroup = l1Group(stack);
  for (const id of ['One', 'Two']) new rollout.NodegroupUpdate(stack, id, { nodegroup });
}

export function wrongStack(stack: Stack) {
  new rollout.NodegroupUpdate(new Stack(App.of(stack), 'other'), 'Roll', { nodegroup: l1Group(stack) });
}

export function importedGroup(stack: Stack) {
  new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup: eks.Nodegroup.fromNodegroupName(stack, 'Theirs', 'web') });
}

export function tokenTimeout(stack: Stack) {
  pinned(stack, { timeout: Duration.hours(new CfnParameter(stack, 'Hours', { type: 'Number' }).valueAsNumber) });
}

export function example(stack: Stack, name: keyof typeof manual) {
  const vpc = network(stack);
  const queue = new batch.JobQueue(stack, 'Queue');
  queue.addComputeEnvironment(new batch.FargateComputeEnvironment(stack, 'Fargate', { vpc }), 1);
  const role = new iam.Role(stack, 'Caller', { assumedBy: new iam.AccountRootPrincipal() });
  const nodegroup = l2Group(stack, 'a', { nodegroupName: 'own' });
  manual[name]({ stack, vpc, queue, role, nodegroup, jobDefinition: ecsJob(stack, 'v1', 'report') });
}

export function workflowElsewhere(stack: Stack, image: string, queueArn: string) {
  const user = new Stack(stack.node.scope as App, 'user');
  const jobDefinition = ecsJob(stack, image, 'report');
  new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepLast: 1, keepWhileInUse: true });
  const { jobDefinitionArn } = jobDefinition;
  const step = new tasks.BatchSubmitJob(user, 'Submit', { jobDefinitionArn, jobName: 'j', jobQueueArn: queueArn });
  new sfn.StateMachine(user, 'Flow', { definitionBody: sfn.DefinitionBody.fromChainable(step) });
}

/** The image is a raw override. The output Warnings has the definition's. */
export function overriddenImage(stack: Stack, image: string) {
  const jobDefinition = ecsJob(stack, 'a', 'report');
  const resource = jobDefinition.node.defaultChild as batch.CfnJobDefinition;
  resource.addPropertyOverride('ContainerProperties.Image', image);
  const { revision } = new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition });
  new ssm.StringParameter(new Stack(stack.node.scope as App, 'user'), 'Use', { stringValue: revision });
  const warnings = () => resource.node.metadata.filter(({ type }) => type === 'aws:cdk:warning').map(({ data }) => data);
  new CfnOutput(stack, 'Warnings', { value: Lazy.uncachedString({ produce: () => `(${warnings().length})` }) });
}

export function leaving(stack: Stack, image: string, options: object, queueArn: string) {
  const jobDefinition = ecsJob(stack, image);
  const role = new iam.Role(stack, 'Caller', { assumedBy: new iam.AccountRootPrincipal() });
  jobDefinition.grantSubmitJob(role, batch.JobQueue.fromJobQueueArn(stack, 'Queue', queueArn));
  new rollout.JobDefinitionRevision(stack, 'Revisions', { jobDefinition, ...options });
}

export function eksEnvironment(stack: Stack, imageType: string) {
  const environment = new batch.CfnComputeEnvironment(stack, 'Environment', {
    type: 'MANAGED',
    computeResources: { type: 'EC2', maxvCpus: 4, subnets: ['subnet-0aaaaaaa'], ec2Configuration: [{ imageType }] },
  });
  const launchTemplateData = { imageId: 'ami-0123456789abcdef0' };
  rollout.attachLaunchTemplate(environment, new ec2.CfnLaunchTemplate(stack, 'Template', { launchTemplateData }));
}

export function floatingVersion(stack: Stack, version: string | null) {
  const launchTemplateSpec = { id: 'lt-0aaaaaaaa', version: version ?? undefined };
  const { node } = new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup: l2Group(stack, 'a', { launchTemplateSpec }) });
  const warnings = () => node.metadata.filter(({ type }) => type === 'aws:cdk:warning').map(({ data }) => data);
  new CfnOutput(stack, 'Warnings', { value: Lazy.uncachedString({ produce: () => `(${warnings()})` }) });
}

/** The twin of `watched` in test_cluster_agent.py. */
export function watched(stack: Stack, releaseVersion: string, name: string | null, given: { mode?: string; network?: object }) {
  const [role, subnets] = [process.env.NODE_ROLE as string, ['subnet-0aaaaaaa']];
  const cluster = new eks.CfnCluster(stack, 'Cluster', {
    name: name ?? undefined,
    roleArn: role,
    resourcesVpcConfig: { subnetIds: subnets, ...given.network },
    accessConfig: { authenticationMode: given.mode ?? 'API' },
  });
  const nodegroup = new eks.CfnNodegroup(stack, 'Nodes', { clusterName: cluster.ref, nodegroupName: 'web', nodeRole: role, subnets });
  new rollout.NodegroupUpdate(stack, 'Roll', { nodegroup, watchPods: true, releaseVersion, timeout });
  new rollout.ClusterAgent(stack, 'Agent', { cluster });
}
