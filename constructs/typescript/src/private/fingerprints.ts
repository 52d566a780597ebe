// A digest of all that synth can see of a job definition, so that it changes whenever a deploy makes a revision.
import { createHash } from 'node:crypto';
import { Annotations, CfnResource, Stage } from 'aws-cdk-lib/core';
import { Fields, fieldsOf, propertiesOf } from './synth';

const NAME = /(?:"Ref":"|"Fn::GetAtt":\["|\$\{)(\w+)["}.]/g;

/** A resource's properties, with its raw overrides. */
export function declared(resource: CfnResource): Fields {
  const { Properties } = (resource as unknown as { rawOverrides: Fields }).rawOverrides;
  const overrides = { ...fieldsOf(Properties), ServiceToken: undefined, Retention: undefined, NativeLogicalId: undefined };
  return { properties: propertiesOf(resource), overrides };
}

export class Fingerprints {
  private readonly known = new Map<CfnResource, string>();
  private resources?: [string, CfnResource][];

  constructor(private readonly stage: Stage) {}

  public of(definition: CfnResource): string {
    const fingerprint = this.known.get(definition) ?? this.take(definition);
    this.known.set(definition, fingerprint);
    return fingerprint;
  }

  /** What it refers to counts too: a role that is replaced changes the definition, but not its text. */
  private take(definition: CfnResource): string {
    const hash = createHash('sha256');
    const seen = new Set([definition]);
    for (const resource of seen) {
      const text = JSON.stringify(resource.stack.resolve(declared(resource)));
      const names = [...new Set([...text.matchAll(NAME)].map((match) => match[1]))];
      hash.update(resource.node.path + text);
      for (const each of names.flatMap((name) => this.named(name))) seen.add(each);
      if (resource !== definition) continue;
      const parameters = names.filter((name) => !this.named(name).length && text.includes(`"Ref":"${name}"`));
      warnOfUnseen(definition, [...parameters, ...(text.includes('{{resolve:ssm:') ? ['an SSM value'] : [])]);
    }
    return hash.digest('hex').slice(0, 16);
  }

  private named(logicalId: string): CfnResource[] {
    this.resources ??= this.stage.node
      .findAll()
      .filter(CfnResource.isCfnResource)
      .map((each) => [each.stack.resolve(each.logicalId), each]);
    return this.resources.filter(([id]) => id === logicalId).map(([, each]) => each);
  }
}

function warnOfUnseen(definition: CfnResource, unseen: string[]): void {
  if (!unseen.length) return;
  Annotations.of(definition).addWarningV2(
    'cfn-rollout:unseenRevision',
    "Another stack reads this definition's revision, and will not follow one that only a change of " +
      `${unseen.join(', ')} makes. Give it unversionedArn, or deploy with --force.`,
  );
}
