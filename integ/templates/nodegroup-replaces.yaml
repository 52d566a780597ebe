Description: An existing group that takes over from another.
Transform: CfnRollout
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Cluster: {Type: String}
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
      NodegroupName: for-new
      Replaces: !If [TakesOver, for-old, !Ref AWS::NoValue]
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Roll
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
