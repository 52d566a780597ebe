Transform: CfnRollout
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
    Metadata: {CfnRollout: {DrainRetries: 2}}
    Properties:
      ClusterName: prod
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
      Labels: {tier: !Ref Tier}
      LaunchTemplate:
        Id: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber
