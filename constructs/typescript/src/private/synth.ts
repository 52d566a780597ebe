import { Aspects, CfnResource, Stack, Stage, Token } from 'aws-cdk-lib/core';
import { Construct, IConstruct } from 'constructs';

export type Fields = Record<string, unknown>;

export function refuse(construct: IConstruct, message: string): never {
  throw new Error(`${construct.node.path}: ${message}`);
}

export function isKnown<T>(value: T | undefined): value is T {
  return value !== undefined && !Token.isUnresolved(value);
}

/** The L1 behind a construct. By its type's name, since aws-eks and aws-eks-v2 each have a class for it. */
export function l1Of<T extends CfnResource>(given: unknown, type: string, argument: string): T {
  const construct = Construct.isConstruct(given) ? given : undefined;
  for (const candidate of [construct, construct?.node.defaultChild]) {
    if (CfnResource.isCfnResource(candidate) && candidate.cfnResourceType === type) return candidate as T;
  }
  const name = construct?.node.path ?? `of type ${typeof given}`;
  throw new Error(`${argument} is ${name}, which declares no ${type}. Pass one that this app makes, not an import.`);
}

export function requireSameStack(construct: IConstruct, resource: CfnResource, argument: string): void {
  if (Stack.of(construct) !== resource.stack) {
    refuse(
      construct,
      `${argument} is in the stack ${resource.stack.node.path}. Use Stack.of(${argument}) as the scope.`,
    );
  }
}

/** Marks the resource, so that no second construct takes it over. */
export function claim(construct: IConstruct, resource: CfnResource, kind: string): void {
  const mark = `CfnRollout${kind}`;
  if (resource.node.tryFindChild(mark)) refuse(construct, `${resource.node.path} has a ${kind} already. Keep one.`);
  new Construct(resource, mark);
}

export function requireWhole(
  construct: IConstruct,
  name: string,
  value: number | undefined,
  min: number,
  max = Infinity,
): void {
  if (isKnown(value) && !(Number.isInteger(value) && value >= min && value <= max)) {
    refuse(construct, `${name} is ${value}. Give a whole number from ${min}${max < Infinity ? ` to ${max}` : ''}.`);
  }
}

/** The fields that are set, or undefined if none is. */
export function present(fields: Fields): Fields | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** A resolved value's fields. Anything but a map has none. */
export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

/** Stands for what only the deploy knows. */
export const GAP = '\0';

/** The text of a resolved value, as far as it is known. */
export function sketch(value: unknown): string {
  if (typeof value === 'string') return value;
  const { 'Fn::Join': join, 'Fn::Sub': sub } = fieldsOf(value);
  if (Array.isArray(join) && Array.isArray(join[1])) return join[1].map(sketch).join(join[0]);
  return sub === undefined ? GAP : sketch(Array.isArray(sub) ? sub[0] : sub).replace(/\$\{[^!{}][^{}]*\}/g, GAP);
}

/** Unresolved, with CDK's camelCase names, and without raw overrides. */
export function propertiesOf(resource: CfnResource): Fields {
  return (resource as unknown as { cfnProperties: Fields }).cfnProperties;
}

/** Runs once, after the app's aspects, and before CDK turns references between stacks into exports. */
export function afterAspects(stage: Stage, id: string, action: () => void): void {
  // As the stage's last child, the second construct comes after every role has split its policy.
  onVisit(new Construct(stage, id), () => onVisit(new Construct(stage, `${id}Round`), action));
}

function onVisit(construct: IConstruct, action: () => void): void {
  // CDK refuses to run an aspect after one with a higher number, so this one takes the lowest.
  Aspects.of(construct).add({ visit: action }, { priority: 0 });
}
