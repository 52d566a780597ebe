Description: Patches a node group, and watches its pods meanwhile.
Transform: CfnRollout
Parameters:
  Patch: {Type: String, Default: 2026-12, Description: Any new value patches the group.}
Resources:
  # region group
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout:
        WatchPods: true
        ReleaseVersion: LATEST
        Triggers: !Ref Patch
    # endregion
    Properties:
      ClusterName: prod
      NodegroupName: shop
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
