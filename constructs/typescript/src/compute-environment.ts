import { CfnResource, Lazy } from 'aws-cdk-lib/core';
import type { CfnComputeEnvironment, IComputeEnvironmentRef } from 'aws-cdk-lib/aws-batch';
import type { CfnLaunchTemplate, ILaunchTemplate } from 'aws-cdk-lib/aws-ec2';
import { userDataFault } from './private/mime';
import { Fields, fieldsOf, isKnown, l1Of, refuse, sketch } from './private/synth';

/**
 * Sets the template by its version number, since Batch never notices that $Latest or $Default has moved.
 *
 * Synth fails if its user data is not MIME multipart, or if the environment could not take an edit.
 */
export function attachLaunchTemplate(
  computeEnvironment: IComputeEnvironmentRef,
  launchTemplate: ILaunchTemplate | CfnLaunchTemplate,
): void {
  const environment = l1Of<CfnComputeEnvironment>(
    computeEnvironment,
    'AWS::Batch::ComputeEnvironment',
    'computeEnvironment',
  );
  const isOwned = CfnResource.isCfnResource(launchTemplate.node.defaultChild ?? launchTemplate);
  const specification = isOwned
    ? owned(l1Of<CfnLaunchTemplate>(launchTemplate, 'AWS::EC2::LaunchTemplate', 'launchTemplate'), environment)
    : imported(launchTemplate as ILaunchTemplate);
  environment.addPropertyOverride('ComputeResources.LaunchTemplate', {
    LaunchTemplateId: undefined,
    LaunchTemplateName: undefined,
    ...specification,
    UserdataType: Lazy.uncachedAny({ produce: (context) => userDataType(context.resolve(environment.computeResources)) }),
  });
  environment.node.addValidation({ validate: () => obstaclesToEdits(environment) });
}

/** As CDK sets it for a launch template of its own. Without it, nodes on a custom AL2023 AMI never join. */
function userDataType(computeResources: unknown): unknown {
  const { ec2Configuration: images, launchTemplate } = fieldsOf(computeResources);
  const isAl2023 = Array.isArray(images) && images.some((each) => /^EKS_AL2023/.test(String(fieldsOf(each).imageType)));
  return fieldsOf(launchTemplate).userdataType ?? (isAl2023 ? 'EKS_NODEADM' : undefined);
}

function owned(template: CfnLaunchTemplate, environment: CfnComputeEnvironment): Fields {
  template.node.addValidation({
    validate: () => {
      const fault = userDataFault(fieldsOf(template.stack.resolve(template.launchTemplateData)).userData);
      return fault ? [`${fault} Batch cannot use it. multipartUserData() makes a valid document from scripts.`] : [];
    },
  });
  // Batch keeps the AMI that it started with, unless told otherwise.
  const followsImage = Lazy.uncachedAny({
    produce: (context) => {
      const hasImage = 'imageId' in fieldsOf(context.resolve(template.launchTemplateData));
      const own = fieldsOf(context.resolve(environment.computeResources)).updateToLatestImageVersion;
      return own ?? ((hasImage && environment.replaceComputeEnvironment === false) || undefined);
    },
  });
  environment.addPropertyOverride('ComputeResources.UpdateToLatestImageVersion', followsImage);
  return { LaunchTemplateId: template.ref, Version: template.attrLatestVersionNumber };
}

function imported(template: ILaunchTemplate): Fields {
  const { launchTemplateId, launchTemplateName, versionNumber } = template;
  if (isKnown(versionNumber) && !/^\d+$/.test(versionNumber)) {
    refuse(template, `its versionNumber is ${versionNumber}. Import it with a number.`);
  }
  const name = launchTemplateId ? { LaunchTemplateId: launchTemplateId } : { LaunchTemplateName: launchTemplateName };
  return { ...name, Version: versionNumber };
}

/** What fails the deploy that hands the environment a new launch template version. */
function obstaclesToEdits(environment: CfnComputeEnvironment): string[] {
  const {
    computeResources,
    replaceComputeEnvironment: replaces = true,
    computeEnvironmentName,
    serviceRole,
  } = environment;
  const resources = fieldsOf(environment.stack.resolve(computeResources));
  if (!computeResources || /^FARGATE/i.test(String(resources.type))) {
    return ['Only a managed compute environment on EC2 takes a launch template.'];
  }
  const isNamed = Boolean(environment.stack.resolve(computeEnvironmentName));
  const inPlace = obstaclesInPlace(resources.allocationStrategy, environment.stack.resolve(serviceRole));
  if (replaces === true && isNamed) {
    const otherWay = inPlace.length > 0 ? '' : ', or set replaceComputeEnvironment to false';
    return [`A launch template edit needs a replacement, which the fixed name prevents. Drop the name${otherWay}.`];
  }
  if (replaces !== false) return [];
  return inPlace.map(
    ({ cause, remedy }) =>
      `With ${cause}, Batch refuses a launch template edit. ${remedy} in a new environment. ` +
      `For a deployed one, set replaceComputeEnvironment to true${isNamed ? ' and drop the name' : ''}.`,
  );
}

/** What keeps Batch from updating an environment in place. */
function obstaclesInPlace(strategy: unknown, role: unknown): { cause: string; remedy: string }[] {
  const obstacles = [];
  if ((strategy ?? 'BEST_FIT') === 'BEST_FIT') {
    obstacles.push({ cause: 'the strategy BEST_FIT', remedy: 'Use BEST_FIT_PROGRESSIVE' });
  }
  if (
    ('Fn::GetAtt' in fieldsOf(role) || sketch(role).includes('role/')) &&
    !sketch(role).includes('AWSServiceRoleForBatch')
  ) {
    obstacles.push({ cause: 'a role of its own', remedy: 'Leave serviceRole out' });
  }
  return obstacles;
}
