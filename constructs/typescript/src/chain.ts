import { Aspects, CfnResource } from 'aws-cdk-lib/core';
import { Construct, Dependable } from 'constructs';
import { ClusterAgent } from './cluster-agent';
import { RollOptions } from './options';
import { LastLink } from './private/last-link';
import { hoursOf } from './private/settings';
import { Fields, present } from './private/synth';
import { useProvider } from './private/use-provider';

/** Depending on it means waiting for its last link. The attributes are that link's view of the live group. */
export abstract class Chain extends Construct {
  private lastLink!: LastLink;

  /** The Kubernetes minor. */
  public get version(): string {
    return this.lastLink.attribute('Version');
  }

  /** The AMI release. Give it to another group's construct to promote it. */
  public get releaseVersion(): string {
    return this.lastLink.attribute('ReleaseVersion');
  }

  public get launchTemplateVersion(): string {
    return this.lastLink.attribute('LaunchTemplateVersion');
  }

  public get warnings(): string {
    return this.lastLink.attribute('Warnings');
  }

  /**
   * Asks the transform to build the chain around `owner`: a native group, or the first link.
   * @internal
   */
  protected _expand(owner: CfnResource, options: RollOptions, roles: () => unknown, settings: Fields = {}): void {
    const provider = useProvider(this, options.provider, { macro: true, roles });
    const hours = hoursOf(this, options.timeout);
    owner.stack.addTransform(provider.transformName);
    owner.addMetadata('CfnRollout', { ...present({ Hours: hours }), ServiceToken: provider.serviceToken, ...settings });
    this.lastLink = new LastLink(this, owner);
    if (options.watchPods) {
      const agents = () => owner.stack.node.findAll().filter((each) => each instanceof ClusterAgent);
      Aspects.of(this).add({ visit: (node) => node === this && owner.node.addDependency(...agents()) });
    }
    // The transform makes whatever depends on the owner wait for the last link.
    Dependable.implement(this, { dependencyRoots: [owner] });
  }
}
