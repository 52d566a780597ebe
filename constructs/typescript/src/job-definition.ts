import { Annotations, CfnDeletionPolicy, Duration, Fn, Lazy, Names, Stack, Token } from 'aws-cdk-lib/core';
import type { CfnJobDefinition, IJobDefinitionRef, IJobQueue } from 'aws-cdk-lib/aws-batch';
import { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import { Construct, Dependable } from 'constructs';
import { OnRollback } from './options';
import { register } from './private/definition-users';
import { declared } from './private/fingerprints';
import { claim, isKnown, l1Of, present, propertiesOf, refuse, requireSameStack, requireWhole } from './private/synth';
import { useProvider } from './private/use-provider';
import { IRolloutProvider } from './provider';

// CloudFormation refuses a change of type, so the converted resource needs a logical id of its own.
const ID_SUFFIX = 'Revision';
// By this the provider knows that the move's second deploy deregisters nothing.
const RETAINED_TAG = 'cfn-rollout:retained';
const SECURE_REFERENCE = /\{\{resolve:(secretsmanager|ssm-secure):/;
const UNRESOLVED_SECRET =
  'holds a secure dynamic reference. CloudFormation does not resolve those for a custom resource, so jobs would get ' +
  "the reference's text. Pass the secret's ARN under Secrets instead.";

export interface JobDefinitionRevisionProps {
  /** Any L2 job definition, or a CfnJobDefinition. Go on using it as before. */
  readonly jobDefinition: IJobDefinitionRef;
  /** Keep the last N revisions, the current one included. With neither bound, all are kept. */
  readonly keepLast?: number;
  /** Keep a revision this long after it stopped being current. Rounded up to whole days. */
  readonly keepFor?: Duration;
  /** Keep one beyond those bounds while a job, workflow, rule or schedule holds it. Needs `findRevisionsInUse`. */
  readonly keepWhileInUse?: boolean;
  /** @default OnRollback.KEEP */
  readonly onRollback?: OnRollback;
  /** For the first of the two deploys that move a deployed definition over, and for leaving. */
  readonly retainNative?: boolean;
  /** For the second, if CloudFormation made up the deployed name. */
  readonly jobDefinitionName?: string;
  /** @default - the stack's */
  readonly provider?: IRolloutProvider;
}

/**
 * Converts a Batch job definition in place, so that a deploy leaves its earlier revisions working.
 *
 * At synth, the app's grants of batch:SubmitJob on the definition's ARN come to cover all its revisions.
 */
export class JobDefinitionRevision extends Construct {
  /** With the revision, so it changes. Other stacks of the app follow it. */
  public readonly jobDefinitionArn: string;
  /** Without the revision: jobs get the newest ACTIVE one. */
  public readonly unversionedArn: string;
  public readonly jobDefinitionName: string;
  public readonly revision: string;
  private readonly nameArn: string;

  constructor(scope: Construct, id: string, props: JobDefinitionRevisionProps) {
    super(scope, id);
    const resource = l1Of<CfnJobDefinition>(props.jobDefinition, 'AWS::Batch::JobDefinition', 'jobDefinition');
    requireSameStack(this, resource, 'jobDefinition');
    claim(this, resource, 'JobDefinitionRevision');
    this.check(resource, props);
    Dependable.implement(this, { dependencyRoots: [resource] });
    this.jobDefinitionArn = resource.ref;
    const name = props.jobDefinitionName ?? resource.jobDefinitionName;
    if (props.retainNative) {
      resource.tags.setTag(RETAINED_TAG, 'true');
      // Other deploys may come between the two of a move.
      resource.addPropertyOverride('ResourceRetentionPolicy.SkipDeregisterOnUpdate', true);
      const nameAndRevision = Fn.split(':', Fn.select(1, Fn.split('/', resource.ref)));
      this.jobDefinitionName = name ?? Fn.select(0, nameAndRevision);
      this.revision = Fn.select(1, nameAndRevision);
      this.unversionedArn = this.nameArn = this.arnOf(this.jobDefinitionName);
      Annotations.of(this).addInfo(
        'The definition is native, and retires nothing. To move over, deploy this, then remove retainNative.',
      );
      // Not by the argument: a slip in that must not cost the app's roles the revision that they use now.
      const liveArn = this.arnOf(resource.jobDefinitionName ?? Fn.select(0, nameAndRevision));
      // On the way out, workflows hold revisions under the name that the converted definition had.
      const otherNameArns = resource.jobDefinitionName ? [] : [this.arnOf(name ?? uniqueName(resource))];
      const nameArn = props.jobDefinitionName ? liveArn : this.nameArn;
      register({ resource, nameArn, otherNameArns }, () => setRetain(resource));
      if (!name) {
        Annotations.of(this).addWarningV2(
          'cfn-rollout:unnamedDefinition',
          `CloudFormation made up this definition's name. Without retainNative it becomes ${uniqueName(resource)}, ` +
            'and grants no longer cover the deployed revision. Pass the deployed name as jobDefinitionName.',
        );
      }
      return;
    }
    resource.jobDefinitionName = name ?? this.newName(resource);
    this.convert(resource, props);
    this.jobDefinitionName = Token.asString(resource.getAtt('JobDefinitionName'));
    this.unversionedArn = Token.asString(resource.getAtt('UnversionedArn'));
    this.revision = Token.asString(resource.getAtt('Revision'));
    // Not an attribute, so that a grant needs no export and can make no cycle.
    this.nameArn = this.arnOf(Lazy.uncachedString({ produce: () => resource.jobDefinitionName }));
    this.node.addValidation({ validate: () => secretErrors(resource) });
    register({ resource, nameArn: this.nameArn }, () => this.settlePolicies(resource, props));
  }

  /** Allows batch:SubmitJob with any revision and with the bare name; and on `queue`, which a job also needs. */
  public grantSubmitJob(identity: IGrantable, queue?: IJobQueue): Grant {
    const resourceArns = [this.nameArn, `${this.nameArn}:*`, ...(queue ? [queue.jobQueueArn] : [])];
    return Grant.addToPrincipal({ grantee: identity, actions: ['batch:SubmitJob'], resourceArns });
  }

  private check(resource: CfnJobDefinition, props: JobDefinitionRevisionProps): void {
    const own = resource.jobDefinitionName;
    const name = props.jobDefinitionName ?? own;
    if (props.onRollback === OnRollback.RESTORE || props.onRollback === OnRollback.KEEP_IF_HEALTHY) {
      refuse(this, `onRollback is ${props.onRollback}, which is for nodes. Give KEEP or DEREGISTER.`);
    }
    requireWhole(this, 'keepLast', props.keepLast, 1);
    if (own && name !== own) {
      refuse(this, `jobDefinitionName is ${name}, but the definition is named ${own}. Leave it out.`);
    }
    if (isKnown(name) && !/^[\w-]{1,128}$/.test(name)) {
      refuse(this, `the name is '${name}'. Use 1 to 128 letters, digits, hyphens and underscores.`);
    }
  }

  private newName(resource: CfnJobDefinition): string {
    const name = uniqueName(resource);
    Annotations.of(this).addInfo(
      `The definition has no name and gets ${name}. If it is deployed under another, pass that as jobDefinitionName.`,
    );
    return name;
  }

  private settlePolicies(resource: CfnJobDefinition, props: JobDefinitionRevisionProps): void {
    // Retain may also skip a rollback's Delete, and leave the name on the failed revision.
    if (resource.cfnOptions.deletionPolicy === CfnDeletionPolicy.RETAIN) {
      resource.cfnOptions.deletionPolicy = CfnDeletionPolicy.RETAIN_EXCEPT_ON_CREATE;
    }
    const isBounded = props.keepLast !== undefined || props.keepFor !== undefined;
    if (isBounded && resource.cfnOptions.updateReplacePolicy === CfnDeletionPolicy.RETAIN) {
      Annotations.of(this).addWarningV2(
        'cfn-rollout:retentionIsOff',
        'With UpdateReplacePolicy: Retain, which RemovalPolicy.RETAIN sets, CloudFormation never releases a ' +
          'replaced revision, so keepFor and keepLast retire nothing. Set only cfnOptions.deletionPolicy.',
      );
    }
  }

  private convert(resource: CfnJobDefinition, props: JobDefinitionRevisionProps): void {
    const nativeId: string = resource.stack.resolve(resource.logicalId);
    resource.overrideLogicalId(nativeId.slice(0, 255 - ID_SUFFIX.length) + ID_SUFFIX);
    resource.addOverride('Type', 'Custom::JobDefinitionRevision');
    resource.addPropertyOverride('NativeLogicalId', nativeId);
    const needs = { roles: () => declared(resource), findsRevisionsInUse: props.keepWhileInUse };
    resource.addPropertyOverride('ServiceToken', useProvider(this, props.provider, needs).serviceToken);
    const retention = present({
      KeepLast: props.keepLast,
      KeepForDays: props.keepFor && days(props.keepFor),
      KeepWhileInUse: props.keepWhileInUse || undefined,
      OnRollback: props.onRollback,
    });
    if (retention) resource.addPropertyOverride('Retention', retention);
  }

  private arnOf(name: string): string {
    return Stack.of(this).formatArn({ service: 'batch', resource: 'job-definition', resourceName: name });
  }
}

/** At synth, so that no removal policy of the app makes the tag untrue. */
function setRetain(resource: CfnJobDefinition): void {
  // Not RetainExceptOnCreate: on the way out, the Delete of a rollback may deregister the whole name.
  resource.cfnOptions.deletionPolicy = resource.cfnOptions.updateReplacePolicy = CfnDeletionPolicy.RETAIN;
}

/** Made here, not by the handler, so that a grant can name it. */
function uniqueName(resource: CfnJobDefinition): string {
  return Names.uniqueResourceName(resource, { maxLength: 128, separator: '-', allowedSpecialCharacters: '_-' });
}

function secretErrors(resource: CfnJobDefinition): string[] {
  return Object.entries(resource.stack.resolve(propertiesOf(resource)))
    .filter(([, value]) => SECURE_REFERENCE.test(JSON.stringify(value)))
    .map(([name]) => `${resource.node.path}: ${name} ${UNRESOLVED_SECRET}`);
}

function days(duration: Duration): number {
  return duration.isUnresolved() ? duration.toDays() : Math.ceil(duration.toDays({ integral: false }));
}
