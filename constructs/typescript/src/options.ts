import { Duration, IResolvable } from 'aws-cdk-lib/core';
import type { CfnAlarm, CfnCompositeAlarm, IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import { IRolloutProvider } from './provider';

/** What a rollback does. */
export enum OnRollback {
  /** Leave the failed deploy's revision, or its nodes, as they are. */
  KEEP = 'KEEP',
  /** For a job definition: deregister the failed deploy's revision. */
  DEREGISTER = 'DEREGISTER',
  /** For a node group: roll the nodes back. */
  RESTORE = 'RESTORE',
  /** For a node group: keep the nodes if its own roll and bake passed, and roll them back if not. */
  KEEP_IF_HEALTHY = 'KEEP_IF_HEALTHY',
}

/** What becomes of a node group that another replaces. */
export enum OnReplacement {
  /** CloudFormation deletes it, which drains all its nodes at once. */
  DELETE = 'DELETE',
  /** It is emptied first, a batch at a time. */
  DRAIN = 'DRAIN',
}

/** How a new launch template and a new Kubernetes version in one deploy reach the nodes. */
export enum RollStrategy {
  /** The launch template first, then the version: a broken template fails while all can be undone. */
  SEQUENCED = 'SEQUENCED',
  /** Both in one roll, for half the time. */
  SINGLE_ROLL = 'SINGLE_ROLL',
}

/** The options of both node group constructs. */
export interface RollOptions {
  /**
   * The Kubernetes minor.
   * @default - the declared group's, or left alone
   */
  readonly version?: string;
  /**
   * The AMI release. `LATEST` patches to the recommended one, again whenever `version` or `triggers` changes.
   * @default - the declared group's, or left alone
   */
  readonly releaseVersion?: string;
  /**
   * Ignore pod disruption budgets. The group's own `forceUpdate` does not count.
   * @default false
   */
  readonly force?: boolean | IResolvable;
  /**
   * For all rolls of a deploy together, up to 36 hours. Not a token.
   * @default - what the group needs at its largest size: 4, 12, 24 or 36 hours
   */
  readonly timeout?: Duration;
  /** @default RollStrategy.SEQUENCED */
  readonly rollStrategy?: RollStrategy;
  /**
   * Allow a lower Kubernetes minor.
   * @default false
   */
  readonly allowDowngrade?: boolean | IResolvable;
  /** Any value. A change makes the next deploy look at the live group again. */
  readonly triggers?: unknown;
  /** CloudWatch alarms, their names or their ARNs. One that fires refuses a roll, or fails it. */
  readonly alarms?: (IAlarm | CfnAlarm | CfnCompositeAlarm | string)[];
  /** Wait this long after each roll, within `timeout`. Rounded up to whole minutes. */
  readonly bake?: Duration;
  /**
   * Refuse a roll that a budget would block, fail one whose pods do not come back, and drain by evicting.
   * The cluster needs an agent: a `ClusterAgent`, or `cfn-rollout connect`.
   * @default false
   */
  readonly watchPods?: boolean | IResolvable;
  /**
   * Up to 10 more tries of a roll whose drain was blocked.
   * @default 0
   */
  readonly drainRetries?: number;
  /** @default OnRollback.RESTORE */
  readonly onRollback?: OnRollback;
  /** @default - `OnReplacement.DRAIN`, which gives way to `DELETE` with a warning wherever it could do worse */
  readonly onReplacement?: OnReplacement;
  /** The name of a group in the same cluster to take over from. It implies `OnReplacement.DRAIN`. */
  readonly replaces?: string;
  /** @default - the stack's */
  readonly provider?: IRolloutProvider;
}
