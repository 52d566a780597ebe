import type { IComputeEnvironmentRef } from 'aws-cdk-lib/aws-batch';
import type { CfnLaunchTemplate, ILaunchTemplate, UserData } from 'aws-cdk-lib/aws-ec2';
import type { IParameterRef } from 'aws-cdk-lib/aws-ssm';
import { attachLaunchTemplate } from './compute-environment';
import { pinLogicalId, PinLogicalIdOptions } from './logical-ids';
import { multipartUserData } from './user-data';

/** The package's functions as static methods, since jsii carries no free function into other languages. */
export class RolloutHelpers {
  public static multipartUserData(...parts: (string | UserData)[]): UserData {
    return multipartUserData(...parts);
  }

  public static attachLaunchTemplate(
    computeEnvironment: IComputeEnvironmentRef,
    launchTemplate: ILaunchTemplate | CfnLaunchTemplate,
  ): void {
    attachLaunchTemplate(computeEnvironment, launchTemplate);
  }

  public static pinLogicalId(parameter: IParameterRef, options?: PinLogicalIdOptions): string {
    return pinLogicalId(parameter, options);
  }
}
