Description: Patches a node group whenever the parameter Patch changes.
Transform: CfnRollout
Parameters:
  Patch: {Type: String, Default: 2026-12, Description: Any new value patches the group.}
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout:
        ReleaseVersion: LATEST
        Triggers: !Ref Patch
    Properties:
      ClusterName: prod
      NodegroupName: shop
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
Outputs:
  Release: {Value: !GetAtt NodesRollout.ReleaseVersion}
  Warnings: {Value: !GetAtt NodesRollout.Warnings}
