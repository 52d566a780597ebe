// The provider is deployed first, so it cannot refer to the roles of the stacks that it serves. It names them instead.
import { Annotations, Aws, CfnResource, Stack, Stage, Token } from 'aws-cdk-lib/core';
import { CfnRole } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { declared } from './fingerprints';
import { afterAspects, fieldsOf } from './synth';

// CloudFormation names a role STACK-LOGICALID-RANDOM, and may cut the first two to 25 each. This leaves a margin.
const KEPT_LETTERS = 20;
// Of the 10,240 characters that the role's inline policies may have.
const MOST_CHARACTERS = 4000;

interface Role {
  readonly arn: string;
  /** For when there are too many to name each. */
  readonly wideArn?: string;
}

export class PassedRoles {
  private readonly users: [Construct, () => unknown][] = [];
  private found: Role[] = [];

  constructor(
    private readonly provider: Stack,
    private readonly given: string[],
  ) {}

  public get arns(): string[] {
    const distinct = (arns: string[]) => [...new Set([...this.given, ...arns])];
    const exact = distinct(this.found.map((role) => role.arn));
    return exact.join().length <= MOST_CHARACTERS ? exact : distinct(this.found.map((role) => role.wideArn ?? role.arn));
  }

  /** `holder` returns a value with the roles in it, each under a key that ends in RoleArn. */
  public add(user: Construct, holder: () => unknown): void {
    if (!this.users.length) {
      afterAspects(Stage.of(user) as Stage, `CfnRolloutRoles${this.provider.node.addr}`, () => this.find());
    }
    this.users.push([user, holder]);
  }

  private find(): void {
    const stage = Stage.of(this.provider) as Stage;
    const appRoles = stage.node.findAll().filter((each) => Stage.of(each) === stage).filter(isRole);
    const ids = new Map(appRoles.map((role) => [role, role.stack.resolve(role.logicalId)]));
    this.found = this.users.flatMap(([user, holder]) =>
      rolesIn(Stack.of(user).resolve(holder())).flatMap((value): Role[] => {
        // Until CDK has made its exports, a reference to another stack resolves as if it were local.
        const [logicalId] = [fieldsOf(value)['Fn::GetAtt']].flat();
        const named = appRoles.filter((role) => ids.get(role) === logicalId);
        const own = named.filter((role) => role.stack === Stack.of(user));
        const arn = asText(value);
        const roles = arn ? [{ arn }] : (own.length ? own : named).flatMap(byName);
        if (!roles.length || roles.includes(undefined)) warnOfUnknown(user, this.provider);
        return roles.filter((role) => role !== undefined);
      }),
    );
  }
}

function isRole(construct: Construct): construct is CfnRole {
  return CfnResource.isCfnResource(construct) && construct.cfnResourceType === CfnRole.CFN_RESOURCE_TYPE_NAME;
}

function rolesIn(value: unknown): unknown[] {
  return Object.entries(fieldsOf(value)).flatMap(([key, each]) => (/rolearn$/i.test(key) ? [each] : rolesIn(each)));
}

function byName(role: CfnRole): Role | Role[] | undefined {
  const overrides = fieldsOf(declared(role).overrides);
  const { RoleName, Path } = role.stack.resolve({ RoleName: role.roleName, Path: role.path, ...overrides });
  const path = asText(Path ?? '/');
  const start = `arn:${Aws.PARTITION}:iam::${Aws.ACCOUNT_ID}:role${path}`;
  if (RoleName !== undefined) return path && asText(RoleName) ? { arn: start + asText(RoleName) } : undefined;
  // The name of a nested stack starts with that of its root.
  const root = role.node.scopes.filter(Stack.isStack).filter((stack) => !stack.nested).pop() as Stack;
  if (!path || Token.isUnresolved(root.stackName)) return undefined;
  // It may collapse repeated hyphens. A wildcard in their place would cover other stacks' roles.
  return [root.stackName, root.stackName.replace(/-+/g, '-')].map((name) => {
    const isWhole = root === role.stack && name.length <= KEPT_LETTERS;
    const ofStack = `${start}${name.slice(0, KEPT_LETTERS)}${isWhole ? '' : '*'}-`;
    return { arn: `${ofStack}${role.stack.resolve(role.logicalId).slice(0, KEPT_LETTERS)}*`, wideArn: `${ofStack}*` };
  });
}

/** A resolved value that means the same in the provider's stack, or undefined. */
function asText(value: unknown): string | undefined {
  if (typeof value === 'string') return value.includes('{{resolve:') ? undefined : value;
  const { Ref: name, 'Fn::Join': join } = fieldsOf(value);
  if (!Array.isArray(join) || !Array.isArray(join[1])) {
    return { 'AWS::Partition': Aws.PARTITION, 'AWS::AccountId': Aws.ACCOUNT_ID, 'AWS::Region': Aws.REGION }[String(name)];
  }
  const parts = join[1].map(asText);
  return parts.includes(undefined) ? undefined : parts.join(join[0]);
}

function warnOfUnknown(user: Construct, provider: Stack): void {
  Annotations.of(user).addWarningV2(
    'cfn-rollout:unknownRole',
    `Synth cannot name one of its roles. Add that ARN, or a pattern, to the passRoleArns of ${provider.node.path}.`,
  );
}
