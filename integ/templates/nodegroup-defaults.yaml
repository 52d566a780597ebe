Description: A native group with its baseline and an update.
Parameters:
  Token: {Type: String}
  Step: {Type: String}
  Cluster: {Type: String}
  NodeRole: {Type: String}
  Subnet: {Type: String}
Conditions:
  Fails: !Equals [!Ref Step, "3"]
Resources:
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {MetadataOptions: {HttpPutResponseHopLimit: !Ref Step}}
  Baseline:
    Type: Custom::NodegroupBaseline
    Properties:
      ServiceToken: !Ref Token
      NodegroupLogicalId: Nodes
      LaunchTemplateVersion: !GetAtt LaunchTemplate.LatestVersionNumber
      ResetOn: [!Ref Cluster, !Ref AWS::StackName, !Ref NodeRole, !Ref Subnet, t3.small, !Ref LaunchTemplate]
  Nodes:
    Type: AWS::EKS::Nodegroup
    Properties:
      ClusterName: !Ref Cluster
      NodegroupName: !Ref AWS::StackName
      NodeRole: !Ref NodeRole
      Subnets: [!Ref Subnet]
      InstanceTypes: [t3.small]
      ScalingConfig: {MinSize: 1, MaxSize: 2, DesiredSize: 1}
      Labels: {step: !Ref Step}
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: !GetAtt Baseline.LaunchTemplateVersion}
  Roll:
    Type: Custom::NodegroupUpdate
    Properties:
      ServiceToken: !Ref Token
      ClusterName: !Ref Cluster
      NodegroupName: !Ref Nodes
      LaunchTemplate: {Id: !Ref LaunchTemplate, Version: !GetAtt LaunchTemplate.LatestVersionNumber}
  Failure:
    Type: Custom::JobDefinitionRevision
    Condition: Fails
    DependsOn: Roll
    Metadata: {cfn-lint: {config: {ignore_checks: [E9101]}}}
    Properties: {ServiceToken: !Ref Token, FailsOnPurpose: true}
Outputs:
  LaunchTemplateVersion: {Value: !GetAtt Roll.LaunchTemplateVersion}
