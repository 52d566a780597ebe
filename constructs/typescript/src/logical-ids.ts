import { createHash } from 'node:crypto';
import type { CfnParameter, IParameterRef } from 'aws-cdk-lib/aws-ssm';
import { isKnown, l1Of, refuse } from './private/synth';

export interface PinLogicalIdOptions {
  /**
   * The logical id that is deployed already.
   * @default - one made from the parameter's name
   */
  readonly deployedId?: string;
}

/** Fixes an SSM parameter's logical id, so that renaming or moving its construct updates it in place. Returns the id. */
export function pinLogicalId(parameter: IParameterRef, { deployedId }: PinLogicalIdOptions = {}): string {
  const resource = l1Of<CfnParameter>(parameter, 'AWS::SSM::Parameter', 'parameter');
  if (deployedId !== undefined && !/^[A-Za-z0-9]{1,255}$/.test(deployedId)) {
    refuse(
      resource,
      `deployedId is '${deployedId}'. Give the logical id from the deployed template: letters and digits.`,
    );
  }
  const logicalId = deployedId ?? idFromName(resource);
  resource.overrideLogicalId(logicalId);
  return logicalId;
}

/** A stored format, which the Python package shares. */
function idFromName(resource: CfnParameter): string {
  const name = resource.name;
  if (!isKnown(name)) {
    refuse(resource, `its name ${name ? 'is a token' : 'is not set'}. Give a plain parameterName, or pass deployedId.`);
  }
  const words = (name.match(/[A-Za-z0-9]+/g) ?? []).map((word) => word[0].toUpperCase() + word.slice(1).toLowerCase());
  // The hash keeps /a/b and /a-b apart.
  const hash = createHash('sha256').update(JSON.stringify(name)).digest('hex');
  return `Parameter${words.join('').slice(0, 200)}${hash.slice(0, 8).toUpperCase()}`;
}
