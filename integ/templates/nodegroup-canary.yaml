Description: A canary that hands its launch template version to a follower, if its alarm stays quiet.
Transform: CfnRollout
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Tier: {Type: String}
  Alarm: {Type: String}
  Cluster: {Type: String}
  LaunchTemplateId: {Type: String}
Resources:
  Canary:
    Type: Custom::NodegroupUpdate
    Metadata:
      CfnRollout: {Hours: 1, Alarms: [!Ref Alarm], OnRollback: KEEP}
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: for-canary
      LaunchTemplate: {Id: !Ref LaunchTemplateId, Version: !Ref Step}
      Labels: {tier: !Ref Tier}
  Follower:
    Type: Custom::NodegroupUpdate
    Metadata:
      CfnRollout: {Hours: 1}
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: for-follower
      LaunchTemplate: {Id: !Ref LaunchTemplateId, Version: !GetAtt CanaryRollout.LaunchTemplateVersion}
