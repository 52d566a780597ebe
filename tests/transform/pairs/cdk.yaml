Transform: [CfnRollout]
Description: A group in the shape that CDK writes, with an alarm that depends on it and a resource that waits for it.
Resources:
  Template576A9730:
    Type: AWS::EC2::LaunchTemplate
    Properties: {LaunchTemplateData: {KeyName: blue}}
  Nodes7A1B2C3D:
    Type: AWS::EKS::Nodegroup
    Properties:
      ClusterName: prod
      ForceUpdateEnabled: true
      LaunchTemplate: {Id: {Ref: Template576A9730}, Version: {"Fn::GetAtt": [Template576A9730, LatestVersionNumber]}}
      NodeRole: arn:aws:iam::123456789012:role/nodes
      ScalingConfig: {DesiredSize: 2, MaxSize: 2, MinSize: 1}
      Subnets: [subnet-0aaaaaaa]
    Metadata:
      aws:cdk:path: App/Nodes/Resource
      CfnRollout: {Hours: 1.5, Version: "1.33", ForceUpdateEnabled: false, Alarms: [{Ref: Errors}], Triggers: march}
  Errors:
    Type: AWS::CloudWatch::CompositeAlarm
    DependsOn: [Nodes7A1B2C3D]
    Properties: {AlarmName: errors, AlarmRule: "FALSE"}
  Chart:
    Type: AWS::SNS::Topic
    DependsOn: Nodes7A1B2C3D
