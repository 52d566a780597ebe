Description: What the node group stories need. It has public subnets only, to spare a NAT gateway.
Parameters:
  Version: {Type: String}
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/16, EnableDnsHostnames: true}
  Gateway:
    Type: AWS::EC2::InternetGateway
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  Routes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  WayOut:
    Type: AWS::EC2::Route
    DependsOn: Attachment
    Properties: {RouteTableId: !Ref Routes, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  SubnetA:
    Type: AWS::EC2::Subnet
    Properties:
      {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24, MapPublicIpOnLaunch: true, AvailabilityZone: !Select [0, !GetAZs ""]}
  SubnetB:
    Type: AWS::EC2::Subnet
    Properties:
      {VpcId: !Ref Vpc, CidrBlock: 10.0.1.0/24, MapPublicIpOnLaunch: true, AvailabilityZone: !Select [1, !GetAZs ""]}
  RoutesOfA:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref SubnetA, RouteTableId: !Ref Routes}
  ClusterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: eks.amazonaws.com}}]
      ManagedPolicyArns: [!Sub "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSClusterPolicy"]
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly
  Cluster:
    Type: AWS::EKS::Cluster
    DependsOn: [WayOut, RoutesOfA]
    Properties:
      Name: !Ref AWS::StackName
      Version: !Ref Version
      RoleArn: !GetAtt ClusterRole.Arn
      ResourcesVpcConfig: {SubnetIds: [!Ref SubnetA, !Ref SubnetB]}
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {MetadataOptions: {HttpPutResponseHopLimit: 1}}
  GroupForTemplate:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-template
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForApp:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-app
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForGuards:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-guards
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForTransform:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-transform
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForCanary:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-canary
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForFollower:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-follower
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForOld:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-old
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForNew:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-new
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 3, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForBlue:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-blue
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
  GroupForGreen:
    Type: AWS::EKS::Nodegroup
    Properties:
      NodegroupName: for-green
      ClusterName: !Ref Cluster
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: [!Ref SubnetA]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: "1"}
Outputs:
  Cluster: {Value: !Ref Cluster}
  NodeRole: {Value: !GetAtt NodeRole.Arn}
  Subnet: {Value: !Ref SubnetA}
  LaunchTemplateId: {Value: !Ref LaunchTemplate}
