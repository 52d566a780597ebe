Description: A group whose pods are watched, and perhaps one that follows its release.
Transform: CfnRollout
Parameters:
  Token: {Type: String}
  Cluster: {Type: String}
  Story: {Type: String}
  Group: {Type: String}
  Release: {Type: String}
  Nodes: {Type: Number}
  AtOnce: {Type: Number}
  Fails: {Type: String}
  HasFollower: {Type: String}
Conditions:
  Fails: !Equals [!Ref Fails, "yes"]
  HasFollower: !Equals [!Ref HasFollower, "yes"]
Resources:
  Watched:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {Hours: 2, ServiceToken: !Ref Token, WatchPods: true, ReleaseVersion: !Ref Release}
    Properties:
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Group
      NodeRole: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/nodes
      Subnets: [!Sub "subnet-${Cluster}-a", !Sub "subnet-${Cluster}-b"]
      Labels: {story: !Ref Story}
      ScalingConfig: {MinSize: 1, MaxSize: 40, DesiredSize: !Ref Nodes}
      UpdateConfig: {MaxUnavailable: !Ref AtOnce}
  Follower:
    Type: AWS::EKS::Nodegroup
    Condition: HasFollower
    Metadata:
      CfnRollout: {Hours: 1, ServiceToken: !Ref Token, ReleaseVersion: !GetAtt WatchedRollout.ReleaseVersion}
    Properties:
      ClusterName: !Ref Cluster
      NodegroupName: !Sub ${Story}-follower
      NodeRole: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/nodes
      Subnets: [!Sub "subnet-${Cluster}-a"]
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Watched
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  Warnings: {Value: !Sub "${WatchedRollout.Warnings}."}
