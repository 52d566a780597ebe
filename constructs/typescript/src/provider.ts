import { Fn, Stack } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { checkTransformName, DEFAULT_EXPORT, defaults, TRANSFORM } from './private/default-provider';
import { isKnown, refuse } from './private/synth';

/** Where custom resources send their requests. */
export interface IRolloutProvider {
  /** The ARN of the provider's function. */
  readonly serviceToken: string;
  /** The name of the provider's macro. */
  readonly transformName: string;
}

export interface InstalledProviderOptions {
  /**
   * For a provider whose macro was installed under another name, which starts with the default.
   * @default 'CfnRollout'
   */
  readonly transformName?: string;
}

/** A provider that is deployed already, such as by `cfn-rollout install`. It adds no resources or policies. */
export class RolloutProvider extends Construct implements IRolloutProvider {
  /** The stack's default: the first provider in it, or else the one behind the usual export. */
  public static of(scope: Construct): IRolloutProvider {
    const stack = Stack.of(scope);
    return defaults.get(stack) ?? RolloutProvider.fromServiceToken(stack, 'CfnRollout', Fn.importValue(DEFAULT_EXPORT));
  }

  /** Call it before any other construct of ours to set the stack's default, or pass the result as `provider`. */
  public static fromServiceToken(
    scope: Construct,
    id: string,
    serviceToken: string,
    options: InstalledProviderOptions = {},
  ): IRolloutProvider {
    return new RolloutProvider(scope, id, serviceToken, options.transformName ?? TRANSFORM);
  }

  private constructor(
    scope: Construct,
    id: string,
    public readonly serviceToken: string,
    public readonly transformName: string,
  ) {
    super(scope, id);
    if (isKnown(serviceToken) && !serviceToken.startsWith('arn:')) {
      refuse(
        this,
        `serviceToken is '${serviceToken}'. Give the ARN of the provider's function, or Fn.importValue of its export.`,
      );
    }
    checkTransformName(this, transformName);
    if (!defaults.has(Stack.of(this))) defaults.set(Stack.of(this), this);
  }
}
