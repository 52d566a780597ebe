import { Annotations, Aspects, Aws, Token } from 'aws-cdk-lib/core';
import type { CfnNodegroup, INodegroupRef } from 'aws-cdk-lib/aws-eks';
import { Construct } from 'constructs';
import { Chain } from './chain';
import { RollOptions } from './options';
import { acknowledge } from './private/findings';
import { linkProperties, minorOf } from './private/settings';
import { claim, Fields, fieldsOf, l1Of, refuse, requireSameStack } from './private/synth';

export interface NodegroupUpdateProps extends RollOptions {
  /** A Nodegroup of aws-eks or aws-eks-v2, or a CfnNodegroup, in this stack. */
  readonly nodegroup: INodegroupRef;
  /**
   * Ignore the group's own release, so that a new minor gets its newest one.
   * @default false
   */
  readonly unpinRelease?: boolean;
}

/**
 * Lets one deploy change a node group's launch template, version, labels, sizes and tags together.
 *
 * The group keeps its logical id, and you go on setting its properties on it.
 */
export class NodegroupUpdate extends Chain {
  constructor(scope: Construct, id: string, props: NodegroupUpdateProps) {
    super(scope, id);
    const group = l1Of<CfnNodegroup>(props.nodegroup, 'AWS::EKS::Nodegroup', 'nodegroup');
    requireSameStack(this, group, 'nodegroup');
    claim(this, group, 'NodegroupUpdate');
    if (props.unpinRelease && props.releaseVersion !== undefined) {
      refuse(this, 'unpinRelease cannot be given with releaseVersion. Keep one.');
    }
    const unpinned = props.unpinRelease ? { ReleaseVersion: Aws.NO_VALUE } : {};
    const link = linkProperties(this, props);
    const roles = () => group.launchTemplate && { nodeRoleArn: group.nodeRole };
    this._expand(group, props, roles, { ...link, ...unpinned });
    // An alarm or a trigger may refer to the group.
    if (holdsToken([link.Alarms, link.Triggers])) acknowledge(group.stack, 'cycle');
    this.node.addValidation({ validate: () => (props.unpinRelease ? [] : releaseErrors(group, props)) });
    Aspects.of(this).add({ visit: (node) => node === this && this.passDependenciesTo(group) });
    Aspects.of(this).add({ visit: (node) => node === this && this.warnOfFloatingVersion(group, link) });
  }

  private warnOfFloatingVersion(group: CfnNodegroup, link: Fields): void {
    const { id, name, version = '$Default' } = fieldsOf(group.stack.resolve(group.launchTemplate));
    const floats = /^\$(latest|default)$|DefaultVersionNumber/i.test(String(Object.values(fieldsOf(version))[0] ?? version));
    const isTold = JSON.stringify(group.stack.resolve(link)).includes('LatestVersionNumber');
    if (!(id ?? name) || !floats || isTold) return;
    Annotations.of(this).addWarningV2(
      'cfn-rollout:floatingVersion',
      'Edits of the launch template will never reach these nodes: only a new version number starts a roll. ' +
        "Give the group's launchTemplateSpec version: launchTemplate.latestVersionNumber.",
    );
  }

  /** This construct has no resource to carry what it depends on, so the group does, and the links follow it. */
  private passDependenciesTo(group: CfnNodegroup): void {
    const isApart = (construct: Construct) => !group.node.scopes.includes(construct);
    for (const scope of this.node.scopes.filter(isApart)) {
      group.node.addDependency(...scope.node.dependencies.filter(isApart));
    }
  }
}

function holdsToken(value: unknown): boolean {
  return Token.isUnresolved(value) || Object.values(fieldsOf(value)).some(holdsToken);
}

function releaseErrors(group: CfnNodegroup, props: NodegroupUpdateProps): string[] {
  const { version, release, amiType } = group.stack.resolve({
    version: props.version ?? group.version,
    release: props.releaseVersion ?? group.releaseVersion,
    // Without a type the group may have a custom AMI, where neither value counts.
    amiType: group.amiType ?? (group.launchTemplate ? '' : 'AL2023'),
  });
  // Bottlerocket's releases start with the version of the OS.
  if (typeof version !== 'string' || typeof release !== 'string' || !/^(AL2|WINDOWS)/.test(amiType)) return [];
  const minor = /^(\d+\.\d+)(\.\d+)?-[\d.]+$/.exec(release)?.[1];
  if (!minor || minor === minorOf(version)) return [];
  return [
    `The release ${release} is for Kubernetes ${minor}, but version is ${version}. ` +
      'Give NodegroupUpdate a matching releaseVersion, or unpinRelease for the newest.',
  ];
}
