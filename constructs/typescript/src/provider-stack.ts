import { CfnOutput, Fn, Lazy, Stack, StackProps, Stage } from 'aws-cdk-lib/core';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { Construct, IConstruct } from 'constructs';
import { withoutConditions } from './private/conditions';
import { checkTransformName, DEFAULT_EXPORT, defaults, TRANSFORM } from './private/default-provider';
import { packagedFile } from './private/files';
import { PassedRoles } from './private/passed-roles';
import { Fields, isKnown, refuse } from './private/synth';
import type { IRolloutProvider } from './provider';

/** The parameters of `cfn-rollout install`. In the three lists, `*` is a wildcard, and an empty list allows none. */
export interface RolloutProviderStackProps extends StackProps {
  /**
   * The job definitions that the provider may manage.
   * @default ['*']
   */
  readonly jobDefinitionNames?: string[];
  /**
   * The clusters whose node groups it may update.
   * @default ['*']
   */
  readonly clusterNames?: string[];
  /** Job, execution and node roles that it may pass, beside those of the constructs that are handed this stack. */
  readonly passRoleArns?: string[];
  /**
   * It may read jobs, state machines, executions, rules, subscribers, pipes and schedules.
   * @default - true if a construct that is handed this stack has `keepWhileInUse`
   */
  readonly findRevisionsInUse?: boolean;
  /**
   * A number of days that CloudWatch Logs takes, such as a `RetentionDays`.
   * @default 90
   */
  readonly logRetentionDays?: number;
  /** A boundary policy for the provider's two roles. */
  readonly permissionsBoundaryArn?: string;
  /** @default 'cfn-rollout-ServiceToken' */
  readonly exportName?: string;
  /**
   * The macro's name, which starts with the default. Empty means no macro, and so no node groups.
   * @default 'CfnRollout'
   */
  readonly transformName?: string;
}

/** What a construct asks of its provider. @internal */
export interface Needs {
  /** Called at synth. */
  readonly roles?: () => unknown;
  readonly findsRevisionsInUse?: boolean;
  readonly macro?: boolean;
}

/** Deploys the provider's own template, as `cfn-rollout install` does. One serves an account and region. */
export class RolloutProviderStack extends Stack implements IRolloutProvider {
  public readonly serviceToken: string;
  public readonly transformName: string;
  private readonly roles: PassedRoles;
  private readonly conditions: () => Record<string, boolean>;
  private findsRevisionsInUse?: boolean;

  constructor(scope: Construct, id: string, props: RolloutProviderStackProps = {}) {
    // It comes before the template's own description, so that no release of `install` takes this stack for its own.
    super(scope, id, { ...props, description: props.description ?? 'Deployed by CDK.' });
    const exportName = props.exportName ?? DEFAULT_EXPORT;
    this.serviceToken = Fn.importValue(exportName);
    this.transformName = props.transformName ?? TRANSFORM;
    this.findsRevisionsInUse = props.findRevisionsInUse;
    this.roles = new PassedRoles(this, props.passRoleArns ?? []);
    this.check(props);
    const code = new Asset(this, 'Code', { path: packagedFile(this, 'provider.zip') });
    const passRoleArns = () => orNone(this.roles.arns);
    const rights = {
      JobDefinitionNames: orNone(props.jobDefinitionNames ?? ['*']),
      ClusterNames: orNone(props.clusterNames ?? ['*']),
      PassRoleArns: Lazy.uncachedList({ produce: passRoleArns }),
      FindRevisionsInUse: Lazy.uncachedString({ produce: () => String(this.findsRevisionsInUse ?? false) }),
      TransformName: this.transformName,
    };
    // Written into the template, since `cdk deploy` keeps a parameter's previous value over a new default.
    const parameters = {
      ...rights,
      CodeBucket: code.s3BucketName,
      CodeKey: code.s3ObjectKey,
      LogRetentionDays: props.logRetentionDays ?? 90,
      PermissionsBoundaryArn: props.permissionsBoundaryArn ?? '',
      ExportName: exportName,
    };
    new CfnInclude(this, 'Template', { templateFile: packagedFile(this, 'provider.yaml'), parameters });
    this.conditions = () => ({
      HasJobDefinitionNames: rights.JobDefinitionNames.some(Boolean),
      HasClusterNames: rights.ClusterNames.some(Boolean),
      HasPassRoleArns: passRoleArns().some(Boolean),
      FindsRevisionsInUse: Boolean(this.findsRevisionsInUse),
      HasBoundary: Boolean(parameters.PermissionsBoundaryArn),
      HasTransformName: Boolean(this.transformName),
    });
    new CfnOutput(this, 'Settings', {
      description: 'What the provider is allowed, for cfn-rollout plan.',
      value: Lazy.uncachedString({ produce: () => this.toJsonString({ ...rights, PassRoleArns: passRoleArns() }) }),
    });
  }

  /** Makes this the provider of all our constructs in the stack of `scope`. Call it before the first of them. */
  public serve(scope: Construct): void {
    const earlier = defaults.get(Stack.of(scope));
    if (earlier && earlier !== this) refuse(scope, 'it has a provider already. Call serve() before any construct.');
    defaults.set(Stack.of(scope), this);
    this._use(scope, {});
  }

  /** @internal */
  public _use(user: Construct, needs: Needs): void {
    this.requireNeighbour(user);
    if (needs.macro && !this.transformName) refuse(user, `it needs the macro. Give ${this.node.path} a transformName.`);
    if (needs.findsRevisionsInUse && !(this.findsRevisionsInUse ??= true)) {
      refuse(user, `keepWhileInUse needs findRevisionsInUse, which is false on ${this.node.path}.`);
    }
    Stack.of(user).node.addDependency(this);
    if (needs.roles) this.roles.add(user, needs.roles);
  }

  /**
   * The props decide the template's conditions. Left in, they could hold no value from another stack, and validators
   * would warn that they are constant.
   * @internal
   */
  protected _toCloudFormation(): Fields {
    return withoutConditions(super._toCloudFormation(), this.conditions());
  }

  private requireNeighbour(user: IConstruct): void {
    const stack = Stack.of(user);
    if (stack === this) refuse(user, 'the provider needs a stack of its own. Put this into another.');
    if (Stage.of(user) !== Stage.of(this)) {
      const otherWay = 'leave provider out, and list the roles in its passRoleArns';
      refuse(user, `${this.node.path} is in another stage. Move it to this one, or ${otherWay}.`);
    }
    for (const part of ['account', 'region'] as const) {
      if (isKnown(stack[part]) && isKnown(this[part]) && stack[part] !== this[part]) {
        refuse(user, `its ${part} is ${stack[part]}, but ${this.node.path} serves only ${this[part]}.`);
      }
    }
  }

  private check(props: RolloutProviderStackProps): void {
    if (this.transformName) checkTransformName(this, this.transformName);
    const role = props.passRoleArns?.find((each) => isKnown(each) && each !== '*' && !each.startsWith('arn:'));
    if (role !== undefined) refuse(this, `passRoleArns holds '${role}'. Give ARNs, such as arn:aws:iam::*:role/jobs-*.`);
  }
}

/** As CloudFormation reads an empty list parameter. */
function orNone(list: string[]): string[] {
  return list.length ? list : [''];
}
