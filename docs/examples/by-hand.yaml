Resources:
  Guard:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: prod/web
      Triggers: ["1.33", "2"]   # the versions below
  GuardHour2:
    Type: Custom::NodegroupGuard
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: prod/web
      Triggers: !GetAtt Guard.Snapshot
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      ClusterName: prod
      NodegroupName: web
      Version: "1.33"
      LaunchTemplate: {Name: web, Version: "2"}
      Triggers: {Before: !GetAtt GuardHour2.Snapshot}
      OnDeadline: CONTINUE
  RollHour2:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      Continues: !GetAtt Roll.Continuation
Outputs:
  Release: {Value: !GetAtt RollHour2.ReleaseVersion}
