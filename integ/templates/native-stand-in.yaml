# ministack has no AWS::Batch::JobDefinition. This serves a custom type in its place: it registers, retags and deregisters.
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Role: !GetAtt Role.Arn
      Runtime: python3.14
      Handler: index.handler
      Timeout: 60
      Code:
        ZipFile: |
          import json
          import urllib.request

          import boto3


          def handler(event, context):
              batch, given, arn = boto3.client("batch"), event["ResourceProperties"], event.get("PhysicalResourceId")
              if event["RequestType"] == "Create":
                  container = given["ContainerProperties"]
                  needs = [{"type": each["Type"], "value": each["Value"]} for each in container["ResourceRequirements"]]
                  arn = batch.register_job_definition(
                      jobDefinitionName=given["JobDefinitionName"],
                      type="container",
                      containerProperties={"image": container["Image"], "resourceRequirements": needs},
                  )["jobDefinitionArn"]
              if event["RequestType"] == "Delete":
                  batch.deregister_job_definition(jobDefinition=arn)
              elif given.get("Tags"):
                  batch.tag_resource(resourceArn=arn, tags=given["Tags"])
              answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
              body = json.dumps({**answer, "Status": "SUCCESS", "PhysicalResourceId": arn}).encode()
              urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], body, method="PUT"))
Outputs:
  NativeToken: {Value: !GetAtt Function.Arn}
