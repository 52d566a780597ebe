// The twins of the builders in support/cdk.py.
import { Size, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as eks from 'aws-cdk-lib/aws-eks';

export const RELEASE = process.env.RELEASE as string;

export function ecsJob(stack: Stack, image = 'v1', jobDefinitionName?: string) {
  const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', {
    image: ecs.ContainerImage.fromRegistry(image),
    cpu: 1,
    memory: Size.mebibytes(2048),
  });
  return new batch.EcsJobDefinition(stack, 'Job', { jobDefinitionName, container });
}

export function network(stack: Stack) {
  return ec2.Vpc.fromVpcAttributes(stack, `Vpc${stack.node.children.length}`, {
    vpcId: 'vpc-0aaaaaaaa',
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-0aaaaaaa'],
    privateSubnetRouteTableIds: ['rtb-1'],
  });
}

export function l2Group(stack: Stack, key = 'a', options: eks.NodegroupOptions = {}) {
  const cluster = eks.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'prod', vpc: network(stack) });
  const template = new ec2.LaunchTemplate(stack, 'Template', {
    keyPair: ec2.KeyPair.fromKeyPairName(stack, 'Key', key),
  });
  const launchTemplateSpec = { id: template.launchTemplateId as string, version: template.latestVersionNumber };
  return new eks.Nodegroup(stack, 'Nodes', { cluster, launchTemplateSpec, nodegroupName: 'web', ...options });
}

export function l1Group(stack: Stack, name = 'web') {
  return new eks.CfnNodegroup(stack, name, {
    clusterName: 'prod',
    nodegroupName: name,
    nodeRole: process.env.NODE_ROLE as string,
    subnets: ['subnet-0aaaaaaa'],
    version: '1.32',
    releaseVersion: RELEASE,
  });
}
