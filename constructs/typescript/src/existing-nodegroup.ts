import { CfnResource } from 'aws-cdk-lib/core';
import type { LaunchTemplateSpec, TaintSpec } from 'aws-cdk-lib/aws-eks';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { Chain } from './chain';
import { RollOptions } from './options';
import { LINK_TYPE } from './private/last-link';
import { linkProperties } from './private/settings';
import { isKnown, present, refuse, requireWhole } from './private/synth';
import { RolloutProvider } from './provider';

/** The settings are named as on CDK's Nodegroup. What is left out is left alone. */
export interface ExistingNodegroupUpdateProps extends RollOptions {
  /** The name, cluster/name or the ARN. */
  readonly nodegroupName: string;
  /** Needed unless `nodegroupName` holds it. */
  readonly clusterName?: string;
  readonly launchTemplateSpec?: LaunchTemplateSpec;
  /** For a `RolloutProviderStack`, which must pass it to roll a group with a launch template. */
  readonly nodeRole?: IRole;
  readonly labels?: Record<string, string>;
  readonly taints?: TaintSpec[];
  readonly minSize?: number;
  readonly maxSize?: number;
  /** Sent only when it changes, since the size belongs to the autoscaler. */
  readonly desiredSize?: number;
  readonly maxUnavailable?: number;
  readonly maxUnavailablePercentage?: number;
}

/** Brings a group that the app does not declare to the given values. */
export class ExistingNodegroupUpdate extends Chain {
  constructor(scope: Construct, id: string, props: ExistingNodegroupUpdateProps) {
    super(scope, id);
    this.checkSettings(props);
    this.checkSizes(props);
    const template = props.launchTemplateSpec;
    const firstLink = new CfnResource(this, 'Link1', {
      type: LINK_TYPE,
      properties: {
        ServiceToken: (props.provider ?? RolloutProvider.of(this)).serviceToken,
        ClusterName: props.clusterName,
        NodegroupName: props.nodegroupName,
        LaunchTemplate: template && { Id: template.id, Version: template.version },
        Labels: props.labels,
        Taints: props.taints?.map((taint) => ({ Key: taint.key, Value: taint.value, Effect: taint.effect })),
        ScalingConfig: present({ MinSize: props.minSize, MaxSize: props.maxSize, DesiredSize: props.desiredSize }),
        UpdateConfig: present({
          MaxUnavailable: props.maxUnavailable,
          MaxUnavailablePercentage: props.maxUnavailablePercentage,
        }),
        ...linkProperties(this, props),
      },
    });
    this._expand(firstLink, props, () => (props.nodeRole ?? template) && { nodeRoleArn: props.nodeRole?.roleArn ?? null });
  }

  private checkSettings({ nodegroupName, clusterName, taints }: ExistingNodegroupUpdateProps): void {
    if (!nodegroupName) refuse(this, "nodegroupName is empty. Give the group's name, cluster/name or its ARN.");
    if (!clusterName && isKnown(nodegroupName) && !nodegroupName.includes('/')) {
      refuse(this, `nodegroupName is '${nodegroupName}', which names no cluster. Give clusterName too.`);
    }
    if (taints?.some((taint) => !taint.key || !taint.effect)) refuse(this, 'Each of taints needs a key and an effect.');
  }

  private checkSizes(props: ExistingNodegroupUpdateProps): void {
    requireWhole(this, 'minSize', props.minSize, 0);
    requireWhole(this, 'maxSize', props.maxSize, 1);
    requireWhole(this, 'desiredSize', props.desiredSize, 0);
    requireWhole(this, 'maxUnavailable', props.maxUnavailable, 1, 100);
    requireWhole(this, 'maxUnavailablePercentage', props.maxUnavailablePercentage, 1, 100);
    if (props.maxUnavailable !== undefined && props.maxUnavailablePercentage !== undefined) {
      refuse(this, 'maxUnavailablePercentage cannot be given with maxUnavailable. Keep one.');
    }
    for (const [lower, upper] of [
      ['minSize', 'maxSize'],
      ['minSize', 'desiredSize'],
      ['desiredSize', 'maxSize'],
    ] as const) {
      const [low, high] = [props[lower], props[upper]];
      if (isKnown(low) && isKnown(high) && low > high) {
        refuse(this, `${lower} is ${low}, above ${upper}, which is ${high}.`);
      }
    }
  }
}
