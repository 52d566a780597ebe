Description: A job definition with nothing optional.
Parameters:
  Token: {Type: String}
  Step: {Type: String}
Conditions:
  Fails: !Equals [!Ref Step, "3"]
Resources:
  Job:
    Type: Custom::JobDefinitionRevision
    Properties:
      ServiceToken: !Ref Token
      Type: container
      ContainerProperties:
        Image: !Sub report:${Step}
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Job
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  Arn: {Value: !Ref Job}
  Name: {Value: !GetAtt Job.JobDefinitionName}
