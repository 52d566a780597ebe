Resources:
  Native:
    Type: AWS::Batch::JobDefinition
    DeletionPolicy: Retain        # new
    UpdateReplacePolicy: Retain   # new, here only: cfn-lint wants both
    Properties:
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: report:0.0.1
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
      ResourceRetentionPolicy: {SkipDeregisterOnUpdate: true}   # new
Outputs:
  Pinned: {Value: !Ref Native, Export: {Name: report-revision}}
  Newest:                         # new
    Value: !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job-definition/report
    Export: {Name: report-newest}
