Transform: CfnRollout
Description: A managed group in the shape that eksctl writes, whose launch template has no version.
Resources:
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateName: !Sub ${AWS::StackName}
      LaunchTemplateData: {MetadataOptions: {HttpPutResponseHopLimit: 2, HttpTokens: required}}
  ManagedNodeGroup:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {Hours: 2, ReleaseVersion: LATEST}}
    Properties:
      AmiType: AL2023_x86_64_STANDARD
      ClusterName: prod
      InstanceTypes: [m5.large]
      Labels: {alpha.eksctl.io/cluster-name: prod, alpha.eksctl.io/nodegroup-name: web}
      LaunchTemplate: {Id: !Ref LaunchTemplate}
      NodeRole: !GetAtt NodeInstanceRole.Arn
      NodegroupName: web
      ReleaseVersion: 1.33.0-20260101
      ScalingConfig: {DesiredSize: 2, MaxSize: 2, MinSize: 2}
      Subnets: !Split [",", !ImportValue "eksctl-prod-cluster::SubnetsPrivate"]
      Tags: {alpha.eksctl.io/nodegroup-type: managed}
  NodeInstanceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
