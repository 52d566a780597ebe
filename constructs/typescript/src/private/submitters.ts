// Makes the app's grants of batch:SubmitJob on a definition's current revision cover its other revisions.
import { CfnResource, Fn, Lazy, Reference, Stack, Tokenization, Validations } from 'aws-cdk-lib/core';
import { PolicyDocument } from 'aws-cdk-lib/aws-iam';
import { Fields, fieldsOf, propertiesOf } from './synth';

export const SUBMIT = 'batch:SubmitJob';
const REASON = 'The wildcard stands for the revisions of one job definition, which running workflows may still hold.';

export interface Definition {
  readonly resource: CfnResource;
  /** Without a revision. */
  readonly nameArn: string;
  /** Those of other names under which workflows may hold it. */
  readonly otherNameArns?: string[];
}

export type Policy = CfnResource & { policyDocument: unknown };

export function isPolicy(construct: unknown): construct is Policy {
  return (
    CfnResource.isCfnResource(construct) &&
    /^AWS::IAM::(Managed|Role|User|Group)?Policy$/.test(construct.cfnResourceType) &&
    'policyDocument' in construct
  );
}

export function consumableArns({ resource }: Definition): string[] {
  return consumablesIn(propertiesOf(resource)).map((given) => {
    if (given.startsWith('arn:')) return given;
    // A token may be either. Of NAME/NAME and of ARN/ARN, the second part is the name.
    const resourceName = Fn.select(1, Fn.split('/', `${given}/${given}`));
    return resource.stack.formatArn({ service: 'batch', resource: 'consumable-resource', resourceName });
  });
}

function consumablesIn(value: unknown): string[] {
  if (Tokenization.isResolvable(value)) return [];
  return Object.entries(fieldsOf(value)).flatMap(([key, child]) => {
    if (key === 'consumableResource' && typeof child === 'string') return [child];
    return key === 'parameters' || key === 'tags' ? [] : consumablesIn(child);
  });
}

/** Swaps one ARN for one, so CDK's split of a large policy still holds and no resource is added. */
export function widen(policy: Policy, definitions: Definition[]): void {
  const original = policy.policyDocument;
  const find = (arn: unknown) => lookUp(arn, policy.stack, definitions);
  const found = listed(asJson(original).Statement).flatMap(submitted).map(find);
  const arns = found.flatMap((match) => (match ? [revisionsArn(match.definition), ...match.replacement] : []));
  const wildcards = distinct(arns.filter((arn) => arn.endsWith('*')));
  if (!wildcards.length) return;
  const acknowledged = new Set<string>();
  policy.policyDocument = Lazy.uncachedAny({
    produce: (context) => {
      // This keeps the export of the revision's ARN, which the deployed policy of another stack still imports.
      context.resolve(original);
      for (const finding of wildcards.map((arn) => asNagPrints(context.resolve(arn)))) {
        if (acknowledged.has(finding)) continue;
        acknowledged.add(finding);
        // Not through Validations.acknowledge, which in an older CDK refuses the :: in cdk-nag's ids.
        const id = `Annotation::AwsSolutions-IAM5[Resource::${finding}]`;
        policy.node.addMetadata(Validations.ACKNOWLEDGED_RULES_METADATA_KEY, { [id]: REASON });
      }
      const given = asJson(original);
      return { ...given, Statement: distinct(listed(given.Statement).flatMap((each) => widened(each, find))) };
    },
  });
}

interface Match {
  readonly definition: Definition;
  readonly replacement: string[];
}

function widened(statement: unknown, find: (arn: unknown) => Match | undefined): unknown[] {
  if (!submitted(statement).some(find)) return [statement];
  const fields = fieldsOf(statement);
  const onlySubmits = listed(fields.Action).every((action) => action === SUBMIT);
  const arns = distinct(
    submitted(statement).flatMap((arn) => {
      const match = find(arn);
      if (!match) return onlySubmits ? [arn] : [];
      // Other definitions may share a consumable resource, so a Deny leaves it alone.
      return [...match.replacement, ...(fields.Effect === 'Allow' ? consumableArns(match.definition) : [])];
    }),
  );
  const wide = { ...fields, Action: SUBMIT, Resource: arns.length > 1 ? arns : arns[0] };
  return onlySubmits ? [wide] : [statement, { ...wide, Sid: undefined }];
}

/** The definition that `arn` stands for, and what takes its place. */
function lookUp(arn: unknown, stack: Stack, definitions: Definition[]): Match | undefined {
  if (typeof arn !== 'string') return undefined;
  const own = definitions.find((each) => revisionsArn(each) === arn);
  if (own) return { definition: own, replacement: [arn] };
  const { length, firstToken } = Tokenization.reverseString(arn);
  if (length !== 1 || !firstToken || !Reference.isReference(firstToken)) return undefined;
  const { target, displayName } = firstToken;
  const definition = definitions.find((each) => each.resource === target);
  if (!definition) return undefined;
  if (displayName === 'UnversionedArn') return { definition, replacement: [arn] };
  if (displayName !== 'Ref' && displayName !== 'JobDefinitionArn') return undefined;
  // In another environment, an L2's ARN has no revision.
  const hasRevision = displayName === 'Ref' && stack.environment === definition.resource.stack.environment;
  const others = (definition.otherNameArns ?? []).map((each) => `${each}:*`);
  return { definition, replacement: [...(hasRevision ? [] : [definition.nameArn]), revisionsArn(definition), ...others] };
}

function revisionsArn(definition: Definition): string {
  return `${definition.nameArn}:*`;
}

/** With its tokens unresolved. A document that is itself a token has no statements to see. */
function asJson(document: unknown): Fields {
  return fieldsOf(document instanceof PolicyDocument ? document.toJSON() : document);
}

/** The statement's resources, if it is about SubmitJob. */
function submitted(statement: unknown): unknown[] {
  const { Action, Resource } = fieldsOf(statement);
  const covers = (action: unknown) =>
    typeof action === 'string' &&
    /^[\w:*?]+$/.test(action) &&
    new RegExp(`^${action.replace(/\?/g, '.').replace(/\*+/g, '.*')}$`, 'i').test(SUBMIT);
  return listed(Action).some(covers) ? listed(Resource) : [];
}

function asNagPrints(value: unknown): string {
  if (typeof value === 'string') return value.replace(/\$\{/g, '<').replace(/\}/g, '>');
  const { 'Fn::Join': join, 'Fn::Sub': sub, 'Fn::ImportValue': imported, 'Fn::GetAtt': parts, Ref } = fieldsOf(value);
  if (Array.isArray(join) && Array.isArray(join[1])) return join[1].map(asNagPrints).join(join[0]);
  if (sub ?? imported) return asNagPrints(sub ?? imported);
  if (Array.isArray(parts)) return `<${parts.map(asNagPrints).join('.')}>`;
  return Ref ? `<${Ref}>` : JSON.stringify(value);
}

function listed(value: unknown): unknown[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}

function distinct<T>(values: T[]): T[] {
  return [...new Map(values.map((each) => [JSON.stringify(each), each])).values()];
}
