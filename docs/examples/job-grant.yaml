Parameters:
  Image: {Type: String, Default: "report:0.0.1"}
Resources:
  Report:
    Type: Custom::JobDefinitionRevision
    Properties:
      ServiceToken: !ImportValue cfn-rollout-ServiceToken
      JobDefinitionName: report
      Type: container
      ContainerProperties:
        Image: !Ref Image
        ResourceRequirements: [{Type: VCPU, Value: "1"}, {Type: MEMORY, Value: "2048"}]
      Retention: {KeepForDays: 30}
  Submit:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [workflow]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # region statement
          - Effect: Allow
            Action: batch:SubmitJob
            Resource:
              - !GetAtt Report.UnversionedArn
              - !Sub ${Report.UnversionedArn}:*
              - !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job-queue/main
          # endregion
