Resources:
  Report:
    Type: Custom::JobDefinitionRevision
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: report:0.0.1
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
      Retention: {KeepForDays: 30}
