Transform: CfnRollout
Parameters:
  ClusterVersion: {Type: String, Default: "1.32"}
  ImageId: {Type: AWS::EC2::Image::Id, Default: ami-0aaaaaaaaaaaaaaaa}
  Tier: {Type: String, Default: blue}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Default: "subnet-0aaaaaaa,subnet-0bbbbbbb"}
Resources:
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: prod
      Version: !Ref ClusterVersion
      RoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/cluster
      ResourcesVpcConfig: {SubnetIds: !Ref Subnets}
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref ImageId
        UserData:
          Fn::Base64: |
            #!/bin/bash
            /etc/eks/bootstrap.sh prod
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {}}
    Properties:
      ClusterName: !Ref Cluster
      NodegroupName: spot
      NodeRole: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/nodes
      Subnets: !Ref Subnets
      CapacityType: SPOT
      ScalingConfig: {MinSize: 1, MaxSize: 20, DesiredSize: 20}
      Labels: {tier: !Ref Tier}
      LaunchTemplate:
        Id: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber
