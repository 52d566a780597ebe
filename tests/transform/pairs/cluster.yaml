# The pre-flight and the first guard get what their dry run of the link needs. MaxSize 30 makes it 12 hours.
Transform: CfnRollout
Resources:
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: prod
      Version: "1.33"
      RoleArn: arn:aws:iam::123456789012:role/cluster
      ResourcesVpcConfig: {SubnetIds: [subnet-0aaaaaaa]}
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {ReleaseVersion: LATEST, Alarms: [errors]}
    Properties:
      ClusterName: !Ref Cluster
      NodeRole: arn:aws:iam::123456789012:role/nodes
      Subnets: [subnet-0aaaaaaa]
      Version: "1.33"
      ScalingConfig: {MinSize: 1, MaxSize: 30}
Outputs:
  Release: {Value: !GetAtt NodesRollout.ReleaseVersion}
