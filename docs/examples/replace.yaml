Description: An autoscaled group that is emptied a batch at a time when another replaces it.
Transform: CfnRollout
Parameters:
  AmiType: {Type: String, Default: AL2_x86_64}
  Name: {Type: String, Default: shop-al2}
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {}
    Properties:
      ClusterName: prod
      NodegroupName: !Ref Name
      AmiType: !Ref AmiType
      Version: "1.32"
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
      ScalingConfig: {MinSize: 1, DesiredSize: 3, MaxSize: 20}
      UpdateConfig: {MaxUnavailable: 4}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: !GetAtt LaunchTemplate.LatestVersionNumber}
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      # AL2023 would otherwise allow one hop, which cuts pods off from the node role's credentials.
      LaunchTemplateData: {MetadataOptions: {HttpPutResponseHopLimit: 2}}
