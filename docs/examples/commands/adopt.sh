# region adopt
cfn-rollout plan nodegroup-transform.yaml --stack app
aws cloudformation deploy --template-file nodegroup-transform.yaml --stack-name app
# endregion
