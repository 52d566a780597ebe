Parameters:
  ImageTag: {Type: String, Default: 0.0.0}
Resources:
  Job:
    Type: AWS::Batch::JobDefinition
    Properties:
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: !Sub report:${ImageTag}
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
