Description: A job definition with every option of ours, and the native ones that a container definition can have.
Parameters:
  Token: {Type: String}
  Step: {Type: String}
Conditions:
  Fails: !Equals [!Ref Step, "3"]
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ecs-tasks.amazonaws.com}}]
  Job:
    Type: Custom::JobDefinitionRevision
    Properties:
      ServiceToken: !Ref Token
      ServiceTimeout: 120
      JobDefinitionName: !Ref AWS::StackName
      Type: container
      PlatformCapabilities: [FARGATE]
      Parameters: {day: today}
      PropagateTags: true
      SchedulingPriority: 5
      RetryStrategy: {Attempts: 2, EvaluateOnExit: [{OnExitCode: "1", Action: EXIT}]}
      Timeout: {AttemptDurationSeconds: 600}
      ContainerProperties:
        Image: !Sub report:${Step}
        Command: [report, "Ref::day"]
        Environment: [{Name: EMPTY, Value: ""}]
        JobRoleArn: !GetAtt Role.Arn
        ExecutionRoleArn: !GetAtt Role.Arn
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
      Tags: {step: !Ref Step}
      ResourceRetentionPolicy: {SkipDeregisterOnUpdate: true}
      Retention: {KeepLast: 1, KeepForDays: 0, OnRollback: DEREGISTER}
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Job
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  Arn: {Value: !Ref Job}
  Name: {Value: !GetAtt Job.JobDefinitionName}
