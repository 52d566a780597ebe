# Two groups that share a launch template, with their baselines, guards and links written out.
Parameters:
  Key: {Type: String, Default: blue}
Resources:
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {KeyName: !Ref Key}

  GpuBaseline:
    Type: Custom::NodegroupBaseline
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Gpu
      LaunchTemplateVersion: !GetAtt Template.LatestVersionNumber
      ResetOn:
        ClusterName: prod
        NodegroupName: gpu
        NodeRole: arn:aws:iam::123456789012:role/nodes
        Subnets: [subnet-0aaaaaaa]
        LaunchTemplateId: !Ref Template
  GpuGuard1:
    Type: Custom::NodegroupGuard
    DependsOn: GpuBaseline
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Gpu
      Triggers: [!GetAtt Template.LatestVersionNumber, !Ref Key]
  Gpu:
    Type: AWS::EKS::Nodegroup
    DependsOn: GpuGuard1
    Properties:
      ClusterName: prod
      NodegroupName: gpu
      NodeRole: arn:aws:iam::123456789012:role/nodes
      Subnets: [subnet-0aaaaaaa]
      ScalingConfig: {MinSize: 1, MaxSize: 4, DesiredSize: 2}
      LaunchTemplate: {Id: !Ref Template, Version: !GetAtt GpuBaseline.LaunchTemplateVersion}
  GpuLink1:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Gpu
      LaunchTemplate: {Id: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}
      Triggers: {Before: !GetAtt GpuGuard1.Snapshot}

  WebBaseline:
    Type: Custom::NodegroupBaseline
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Web
      LaunchTemplateVersion: !GetAtt Template.LatestVersionNumber
      ResetOn:
        ClusterName: prod
        NodegroupName: web
        NodeRole: arn:aws:iam::123456789012:role/nodes
        Subnets: [subnet-0aaaaaaa]
        LaunchTemplateId: !Ref Template
  WebGuard1:
    Type: Custom::NodegroupGuard
    DependsOn: WebBaseline
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Web
      Triggers: [!GetAtt Template.LatestVersionNumber, !Ref Key]
  WebGuard2:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Web
      Triggers: !GetAtt WebGuard1.Snapshot
  WebGuard3:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Web
      Triggers: !GetAtt WebGuard2.Snapshot
  Web:
    Type: AWS::EKS::Nodegroup
    DependsOn: WebGuard3
    Properties:
      ClusterName: prod
      NodegroupName: web
      NodeRole: arn:aws:iam::123456789012:role/nodes
      Subnets: [subnet-0aaaaaaa]
      Labels: {colour: !Ref Key}
      ScalingConfig: {MinSize: 1, MaxSize: 40, DesiredSize: 25}
      LaunchTemplate: {Id: !Ref Template, Version: !GetAtt WebBaseline.LaunchTemplateVersion}
  WebLink1:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Web
      LaunchTemplate: {Id: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}
      Triggers: {Before: !GetAtt WebGuard3.Snapshot}
      OnDeadline: CONTINUE
  WebLink2:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Continues: !GetAtt WebLink1.Continuation
      OnDeadline: CONTINUE
  WebLink3:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Continues: !GetAtt WebLink2.Continuation
