import { Duration, Size, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { JobDefinitionRevision } from 'cfn-rollout';
import { Construct } from 'constructs';

export class ReportStack extends Stack {
  constructor(scope: Construct, id: string) {
    super(scope, id);
    const container = new batch.EcsEc2ContainerDefinition(this, 'Container', {
      image: ecs.ContainerImage.fromRegistry('report:0.0.1'),
      cpu: 1,
      memory: Size.gibibytes(2),
    });
    const jobDefinition = new batch.EcsJobDefinition(this, 'Report', { jobDefinitionName: 'report', container });
    new JobDefinitionRevision(this, 'Revisions', { jobDefinition, keepFor: Duration.days(30) });
  }
}
