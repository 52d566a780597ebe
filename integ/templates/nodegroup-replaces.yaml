Description: An existing group that takes over from another.
Transform: CfnRollout
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Cluster: {Type: String}
  Group: {Type: String}
  Source: {Type: String}
Conditions:
  TakesOver: !Not [!Equals [!Ref Step, "1"]]
  Fails: !Equals [!Ref Step, "3"]
Resources:
  Roll:
    Type: Custom::NodegroupUpdate
    Metadata:
      CfnRollout: {Hours: 1}
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      Replaces: !If [TakesOver, !Ref Source, !Ref AWS::NoValue]
      # One batch, since each waits two minutes for its nodes to join.
      UpdateConfig: {MaxUnavailablePercentage: 100}
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Roll
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
