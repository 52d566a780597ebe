// What the rest of the app needs once its job definitions have revisions. It runs once, after the app's aspects.
import { CfnOutput, CfnResource, ReferenceStrength, Stack, Stage } from 'aws-cdk-lib/core';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct, IConstruct } from 'constructs';
import { declared, Fingerprints } from './fingerprints';
import { consumableArns, Definition, isPolicy, SUBMIT, widen } from './submitters';
import { afterAspects, propertiesOf } from './synth';

const ID = 'CfnRolloutDefinitionUsers';
const STRENGTH = '@aws-cdk/core:defaultCrossStackReferences';
const REVISION = /(?:"Ref":|"Fn::GetAtt":\[(?="\w+","(?:Revision|JobDefinitionArn)"))"(\w+)"/g;
const ANY_MENTION = /(?:"Ref":|"Fn::GetAtt":\[)"(\w+)"/g;

export function register(definition: Definition, atSynth: () => void): void {
  const stage = Stage.of(definition.resource) as Stage;
  const users = (stage.node.tryFindChild(ID) as Users | undefined) ?? new Users(stage);
  users.definitions.push(definition);
  users.checks.push(atSynth);
}

class Users extends Construct {
  public readonly definitions: Definition[] = [];
  public readonly checks: (() => void)[] = [];
  private readonly fingerprints: Fingerprints;

  constructor(private readonly stage: Stage) {
    super(stage, ID);
    this.fingerprints = new Fingerprints(stage);
    afterAspects(stage, `${ID}Start`, () => this.settle());
  }

  private settle(): void {
    for (const check of this.checks) check();
    // A stage within this one is synthesised already.
    const constructs = this.stage.node.findAll().filter((each) => Stage.of(each) === this.stage);
    for (const each of constructs) if (each instanceof StateMachine) this.grantConsumables(each);
    for (const each of constructs) if (isPolicy(each)) widen(each, this.definitions);
    for (const each of constructs) if (Stack.isStack(each)) this.follow(each);
  }

  /** BatchSubmitJob grants every definition, and so every revision, but no consumable resource. */
  private grantConsumables(machine: StateMachine): void {
    const consuming = this.definitions.filter((each) => consumableArns(each).length);
    if (!consuming.length) return;
    const properties = propertiesOf(machine.node.defaultChild as CfnResource);
    const resources = mentioned(consuming, ANY_MENTION, machine.stack, properties).flatMap(consumableArns);
    if (resources.length) machine.addToRolePolicy(new PolicyStatement({ actions: [SUBMIT], resources }));
  }

  /** Makes the stack read another's revision anew whenever there may be a new one. */
  private follow(stack: Stack): void {
    const foreign = this.definitions.filter((each) => each.resource.stack !== stack);
    for (const user of foreign.length ? within(stack) : []) {
      const isResource = CfnResource.isCfnResource(user);
      const value = isResource ? declared(user) : user instanceof CfnOutput ? user.value : {};
      for (const { resource } of mentioned(foreign, REVISION, stack, value)) {
        if (stack.node.tryGetContext(STRENGTH) !== 'weak') {
          // An imported ARN could never change. BOTH keeps the export for the stack as it is deployed now.
          resource.applyCrossStackReferenceStrength(ReferenceStrength.BOTH);
        }
        // The CLI skips a stack whose template is unchanged.
        const key = `CfnRolloutFollows${stack.resolve(resource.logicalId)}`;
        (isResource ? user : stack).addMetadata(key, this.fingerprints.of(resource));
      }
    }
  }
}

function within(stack: Stack): IConstruct[] {
  return stack.node.findAll().filter((each) => Stack.of(each) === stack);
}

/** Until CDK has made its exports, a reference to another stack resolves as if it were local. */
function mentioned(definitions: Definition[], pattern: RegExp, stack: Stack, value: unknown): Definition[] {
  const names = new Set([...JSON.stringify(stack.resolve(value)).matchAll(pattern)].map((match) => match[1]));
  const idOf = (resource: CfnResource): string => stack.resolve(resource.logicalId);
  const named = definitions.filter(({ resource }) => names.has(idOf(resource)));
  const local = new Set(named.length ? within(stack).filter(CfnResource.isCfnResource).map(idOf) : []);
  return named.filter(({ resource }) => resource.stack === stack || !local.has(idOf(resource)));
}
