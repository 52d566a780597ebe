Description: A cluster and a node group whose Kubernetes versions move in separate deploys.
Transform: CfnRollout
Parameters:
  ClusterVersion: {Type: String, Default: "1.32"}
  NodeVersion: {Type: String, Default: "1.32"}
  AllowDowngrade: {Type: String, Default: "false", AllowedValues: ["false", "true"]}
Resources:
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: shop
      Version: !Ref ClusterVersion
      RoleArn: !ImportValue cluster-role-arn
      ResourcesVpcConfig:
        SubnetIds: [!ImportValue private-subnet, !ImportValue other-private-subnet]
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {AllowDowngrade: !Ref AllowDowngrade}
    Properties:
      ClusterName: !Ref Cluster
      NodegroupName: web
      Version: !Ref NodeVersion
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
