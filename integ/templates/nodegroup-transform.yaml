Description: An existing group, whose guards and links the macro adds.
Transform: CfnRollout
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Note: {Type: String}
  Cluster: {Type: String}
  Group: {Type: String}
  LaunchTemplateId: {Type: String}
Conditions:
  Fails: !Equals [!Ref Step, "3"]
Resources:
  Roll:
    Type: Custom::NodegroupUpdate
    Metadata:
      CfnRollout: {Hours: 2}
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      LaunchTemplate: {Id: !Ref LaunchTemplateId, Version: !Ref Step}
      Triggers: !Ref Note
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Roll
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  LaunchTemplateVersion: {Value: !GetAtt RollRollout.LaunchTemplateVersion}
