Resources:
  Native:
    Type: AWS::Batch::JobDefinition
    DeletionPolicy: Retain        # or a rollback of this deploy may deregister the whole name
    UpdateReplacePolicy: Retain
    Properties:
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: report:0.0.1
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
      ResourceRetentionPolicy: {SkipDeregisterOnUpdate: true}
