import { CfnResource, Token } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { acknowledge } from './findings';

export const LINK_TYPE = 'Custom::NodegroupUpdate';

/**
 * Stands in for the resource that the transform will add, and renders nothing.
 * Unlike a bare Fn::GetAtt, its attributes become exports when another stack uses them.
 */
export class LastLink extends CfnResource {
  constructor(scope: Construct, owner: CfnResource) {
    super(scope, 'LastLink', { type: LINK_TYPE });
    this.overrideLogicalId(`${owner.logicalId}Rollout`);
    // Only by then has CDK turned a dependency on a scope above this one into a DependsOn.
    this.node.addValidation({
      validate: () => {
        if (this.hasDependants()) acknowledge(this.stack, 'dependency');
        return [];
      },
    });
  }

  public attribute(name: string): string {
    acknowledge(this.stack, 'attribute');
    return Token.asString(this.getAtt(name));
  }

  /** @internal */
  public _toCloudFormation(): object {
    return {};
  }

  private hasDependants(): boolean {
    return this.stack.node
      .findAll()
      .some((each) => CfnResource.isCfnResource(each) && each.obtainDependencies().includes(this));
  }
}
