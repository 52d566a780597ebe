import { Stack } from 'aws-cdk-lib/core';
import { IConstruct } from 'constructs';
import type { IRolloutProvider } from '../provider';
import { refuse } from './synth';

export const DEFAULT_EXPORT = 'cfn-rollout-ServiceToken';
export const TRANSFORM = 'CfnRollout';
export const defaults = new WeakMap<Stack, IRolloutProvider>();

export function checkTransformName(construct: IConstruct, name: string): void {
  if (!name.startsWith(TRANSFORM)) {
    refuse(construct, `transformName is '${name}'. Give a fixed name that starts with ${TRANSFORM}.`);
  }
}
