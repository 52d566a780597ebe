Transform: CfnRollout
Parameters:
  Minor: {Type: String, Default: ""}
  TemplateId: {Type: String, Default: ""}
Conditions:
  IsWanted: !Not [!Equals [!Ref Minor, none]]
  HasMinor: !Not [!Equals [!Ref Minor, ""]]
  HasTemplate: !Not [!Equals [!Ref TemplateId, ""]]
Resources:
  Nodes:
    Type: AWS::EKS::Nodegroup
    Condition: IsWanted
    Metadata:
      CfnRollout: {Hours: 1}
    Properties:
      ClusterName: prod
      NodeRole: arn:aws:iam::123456789012:role/nodes
      Subnets: [subnet-0aaaaaaa]
      DiskSize: !If [HasTemplate, !Ref "AWS::NoValue", 50]
      Version: !If [HasMinor, !Ref Minor, !Ref "AWS::NoValue"]
      ReleaseVersion: !Ref AWS::NoValue
      LaunchTemplate: !If [HasTemplate, {Id: !Ref TemplateId, Version: "1"}, !Ref "AWS::NoValue"]
