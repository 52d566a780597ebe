Description: Patches a canary, bakes it, and promotes its release to two more groups.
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

  # The canary. Its second link gives the roll and the bake a second hour.
  CanaryGuard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Canary
      Triggers: !Ref Patch
  Canary:
    Type: AWS::EKS::Nodegroup
    DependsOn: CanaryGuard
    Properties:
      ClusterName: prod
      NodegroupName: canary
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
  CanaryRoll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Canary
      ReleaseVersion: LATEST
      Alarms: [!Ref Errors]
      BakeMinutes: 30
      Triggers: {Before: !GetAtt CanaryGuard.Snapshot, Value: !Ref Patch}
      OnDeadline: CONTINUE
  CanaryRollHour2:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Continues: !GetAtt CanaryRoll.Continuation

  # The others read the canary's last link, so they wait for its bake and get exactly its release.
  WebGuard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Web
      Triggers: !GetAtt CanaryRollHour2.ReleaseVersion
  Web:
    Type: AWS::EKS::Nodegroup
    DependsOn: WebGuard
    Properties:
      ClusterName: prod
      NodegroupName: web
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
  WebRoll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Web
      ReleaseVersion: !GetAtt CanaryRollHour2.ReleaseVersion
      Alarms: [!Ref Errors]
      Triggers: {Before: !GetAtt WebGuard.Snapshot}

  WorkersGuard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupLogicalId: Workers
      Triggers: !GetAtt CanaryRollHour2.ReleaseVersion
  Workers:
    Type: AWS::EKS::Nodegroup
    DependsOn: WorkersGuard
    Properties:
      ClusterName: prod
      NodegroupName: workers
      NodeRole: !ImportValue node-role-arn
      Subnets: [!ImportValue private-subnet]
  WorkersRoll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: !Ref Workers
      ReleaseVersion: !GetAtt CanaryRollHour2.ReleaseVersion
      Alarms: [!Ref Errors]
      Triggers: {Before: !GetAtt WorkersGuard.Snapshot}
Outputs:
  Release: {Value: !GetAtt CanaryRollHour2.ReleaseVersion}
  Warnings: {Value: !GetAtt CanaryRollHour2.Warnings}
