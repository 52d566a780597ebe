import { Stack, Validations } from 'aws-cdk-lib/core';
import { fieldsOf } from './synth';

/** Validators see the template before the transform. These are their rules that find fault with what is sound. */
export const FINDINGS = {
  attribute: { cdk: ['F1020', 'F6101'], cfnLint: ['E1010', 'E6101'], reason: 'The transform adds the last link.' },
  dependency: { cdk: ['E3005'], cfnLint: ['E3005'], reason: 'The transform adds the last link.' },
  cycle: {
    cdk: ['F3004'],
    cfnLint: ['E3004'],
    reason: "The transform moves the group's Metadata.CfnRollout to a link, and refuses a cycle that is left.",
  },
};

/** For the whole stack, since a finding stands at whatever refers to the chain, an export included. */
export function acknowledge(stack: Stack, finding: keyof typeof FINDINGS): void {
  const { cdk, cfnLint, reason } = FINDINGS[finding];
  Validations.of(stack).acknowledge(...cdk.map((rule) => ({ id: `CloudFormation-Validate::${rule}`, reason })));
  const section = fieldsOf(stack.templateOptions.metadata?.['cfn-lint']);
  const config = fieldsOf(section.config);
  const ignored = new Set([...(Array.isArray(config.ignore_checks) ? config.ignore_checks : []), ...cfnLint]);
  stack.addMetadata('cfn-lint', { ...section, config: { ...config, ignore_checks: [...ignored] } });
}
