Description: Patches a canary, bakes it, and promotes its release to two more groups.
Transform: CfnRollout
Parameters:
  Patch: {Type: String, Default: 2026-12, Description: Any new value patches the fleet.}
Resources:
  Errors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: shop-errors
      Namespace: Shop
      MetricName: Errors
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 10

  Canary:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout:
        ReleaseVersion: LATEST
        Triggers: !Ref Patch
        Alarms: [!Ref Errors]
        BakeMinutes: 30
    Properties:
      ClusterName: prod
      NodegroupName: canary
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]

  # CanaryRollout is the canary's last link. So these wait for its bake, and get exactly its release.
  Web:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {ReleaseVersion: !GetAtt CanaryRollout.ReleaseVersion, Alarms: [!Ref Errors]}
    Properties:
      ClusterName: prod
      NodegroupName: web
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
  Workers:
    Type: AWS::EKS::Nodegroup
    Metadata:
      CfnRollout: {ReleaseVersion: !GetAtt CanaryRollout.ReleaseVersion, Alarms: [!Ref Errors]}
    Properties:
      ClusterName: prod
      NodegroupName: workers
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
Outputs:
  Release: {Value: !GetAtt CanaryRollout.ReleaseVersion}
  Warnings: {Value: !GetAtt CanaryRollout.Warnings}
