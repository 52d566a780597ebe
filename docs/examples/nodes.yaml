Transform: CfnRollout            # new
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Metadata: {CfnRollout: {}}   # new
    Properties:
      ClusterName: prod
      NodegroupName: app
      NodeRole: arn:aws:iam::123456789012:role/nodes
      Subnets: [subnet-0aaaaaaa]
      Labels: {tier: blue}
      LaunchTemplate: {Id: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {InstanceType: m6i.large}
