import { CfnResource, Fn, Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';

export class ReportStack extends Stack {
  constructor(scope: Construct, id: string) {
    super(scope, id);
    new CfnResource(this, 'Report', {
      type: 'Custom::JobDefinitionRevision',
      properties: {
        ServiceToken: Fn.importValue('cfn-rollout-ServiceToken'),
        JobDefinitionName: 'report',
        Type: 'container',
        ContainerProperties: {
          Image: 'report:0.0.1',
          ResourceRequirements: [{ Type: 'VCPU', Value: '1' }, { Type: 'MEMORY', Value: '2048' }],
        },
        Retention: { KeepLast: 10 },
      },
    });
  }
}
