Transform: CfnRollout
Parameters:
  MaxSize: {Type: Number, Default: 20}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Default: "subnet-0aaaaaaa,subnet-0bbbbbbb"}
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {}}
    Properties:
      ClusterName: prod
      NodegroupName: web
      NodeRole: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/nodes
      Subnets: !Ref Subnets
      ScalingConfig: {MinSize: 1, MaxSize: !Ref MaxSize, DesiredSize: 3}
