Description: An existing group with every option, and a first link too short for a roll.
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Cluster: {Type: String}
  Group: {Type: String}
  Version: {Type: String}
  Release: {Type: String}
  LaunchTemplateId: {Type: String}
  FirstLinkSeconds: {Type: String}
Conditions:
  Fails: !Equals [!Ref Step, "3"]
Resources:
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !Ref Token
      ServiceTimeout: !Ref FirstLinkSeconds
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      Version: !Ref Version
      ReleaseVersion: !Ref Release
      LaunchTemplate: {Id: !Ref LaunchTemplateId, Version: !Ref Step}
      Labels: {step: !Ref Step}
      Taints: [{Key: step, Value: !Ref Step, Effect: PREFER_NO_SCHEDULE}]
      ScalingConfig: {MinSize: 1, MaxSize: 3, DesiredSize: 1}
      UpdateConfig: {MaxUnavailable: 2}
      NodeRepairConfig: {Enabled: true}
      WarmPoolConfig: {Enabled: false}
      ForceUpdateEnabled: true
      RollStrategy: SEQUENCED
      AllowDowngrade: false
      Triggers: [!Ref Step]
      OnDeadline: CONTINUE
  LastLink:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !Ref Token
      Continues: !GetAtt Roll.Continuation
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: LastLink
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  LaunchTemplateVersion: {Value: !GetAtt LastLink.LaunchTemplateVersion}
