Transform: CfnRollout
Resources:
  Roll:
    Type: Custom::NodegroupUpdate
    Metadata:
      CfnRollout: {Hours: 3, DrainRetries: 2}
    Properties:
      ServiceToken: !ImportValue our-own-provider
      NodegroupName: prod/web
      Version: "1.33"
      Labels: {tier: green}
