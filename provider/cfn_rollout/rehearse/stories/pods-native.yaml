Parameters:
  Release: {Type: String, Default: 1.33.9-20261201}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Default: "subnet-0aaaaaaa,subnet-0bbbbbbb"}
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Properties:
      ClusterName: prod
      NodegroupName: web
      NodeRole: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/nodes
      Subnets: !Ref Subnets
      ReleaseVersion: !Ref Release
