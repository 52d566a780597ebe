Description: Moves the nodes of the group blue to green, and keeps blue for the way back.
Transform: CfnRollout
Resources:
  Blue:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {}}
    Properties:
      ClusterName: prod
      NodegroupName: blue
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
      ScalingConfig: {MinSize: 1, DesiredSize: 1, MaxSize: 10}
  # region green
  Green:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {Replaces: blue}
    # endregion
    Properties:
      ClusterName: prod
      NodegroupName: green
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
      ScalingConfig: {MinSize: 1, DesiredSize: 1, MaxSize: 10}
