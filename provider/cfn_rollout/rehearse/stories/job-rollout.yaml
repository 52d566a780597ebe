Parameters:
  ImageTag: {Type: String, Default: 0.0.0}
Resources:
  Job:
    Type: Custom::JobDefinitionRevision
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: !Sub report:${ImageTag}
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
