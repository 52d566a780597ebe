Transform: CfnRollout
Resources:
  Web:
    Type: Custom::NodegroupUpdate
    Metadata: {CfnRollout: {}}
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      NodegroupName: prod/web
      Version: "1.33"
      Labels: {tier: green}
