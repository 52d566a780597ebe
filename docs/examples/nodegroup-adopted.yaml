Parameters:
  DiskSize: {Type: Number, Default: 50}
  Tier: {Type: String, Default: blue}
Resources:
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref DiskSize}}]
  Nodes:
    Type: AWS::EKS::Nodegroup
    DependsOn: GuardHour2
    Properties:
      ClusterName: prod
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
      Labels: {tier: !Ref Tier}
      LaunchTemplate:
        Id: !Ref LaunchTemplate
        Version: !GetAtt Baseline.LaunchTemplateVersion
  Baseline:
    Type: Custom::NodegroupBaseline
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Nodes
      LaunchTemplateVersion: !GetAtt LaunchTemplate.LatestVersionNumber
      ResetOn:
        ClusterName: prod
        NodeRole: !ImportValue node-role-arn
        Subnets: [!ImportValue private-subnet]
        LaunchTemplateId: !Ref LaunchTemplate
  Guard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Nodes
      Triggers: [!Ref LaunchTemplate, !GetAtt LaunchTemplate.LatestVersionNumber, !Ref Tier]
  GuardHour2:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Nodes
      Triggers: !GetAtt Guard.Snapshot
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Nodes
      LaunchTemplate:
        Id: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber
      Triggers: {Before: !GetAtt GuardHour2.Snapshot}
      OnDeadline: CONTINUE
  RollHour2:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Continues: !GetAtt Roll.Continuation
