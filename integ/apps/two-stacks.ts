// The twin of two_stacks.py.
import { App, CfnOutput, Duration, Size, Stack } from 'aws-cdk-lib';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { JobDefinitionRevision, RolloutProvider } from 'cfn-rollout';

const given: Record<string, string> = JSON.parse(process.env.INTEG_VALUES as string);
const app = new App();
const stack = new Stack(app, given.StackName);
RolloutProvider.fromServiceToken(stack, 'Provider', given.Token);

const image = ecs.ContainerImage.fromRegistry(`report:${given.Step}`);
const container = new batch.EcsEc2ContainerDefinition(stack, 'Container', { image, cpu: 1, memory: Size.gibibytes(2) });
const jobDefinition = new batch.EcsJobDefinition(stack, 'Job', { jobDefinitionName: given.StackName, container });
new JobDefinitionRevision(stack, 'Revisions', { jobDefinition, keepLast: 1, keepWhileInUse: true });

const reader = new Stack(app, `${given.StackName}-reader`);
const wait = new sfn.Wait(reader, 'Wait', { time: sfn.WaitTime.duration(Duration.hours(2)) });
const result = sfn.Result.fromObject({ JobDefinition: jobDefinition.jobDefinitionArn });
const definitionBody = sfn.DefinitionBody.fromChainable(wait.next(new sfn.Pass(reader, 'Submit', { result })));
new CfnOutput(reader, 'Machine', { value: new sfn.StateMachine(reader, 'Flow', { definitionBody }).stateMachineArn });
