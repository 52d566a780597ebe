Description: An existing group behind two guards.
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
  FirstGuard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      Triggers: [!Ref LaunchTemplateId, !Ref Step, !Ref Note]
  LastGuard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      Triggers: !GetAtt FirstGuard.Snapshot
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      LaunchTemplate: {Id: !Ref LaunchTemplateId, Version: !Ref Step}
      Triggers: {Before: !GetAtt LastGuard.Snapshot}
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Roll
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  LaunchTemplateVersion: {Value: !GetAtt Roll.LaunchTemplateVersion}
