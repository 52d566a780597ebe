# region upgrade
aws cloudformation deploy --template-file upgrade.yaml --stack-name app --parameter-overrides ClusterVersion=1.33
cfn-rollout plan upgrade.yaml --stack app -p NodeVersion=1.33
aws cloudformation deploy --template-file upgrade.yaml --stack-name app --parameter-overrides NodeVersion=1.33
# endregion

# region go-back
aws cloudformation deploy --template-file upgrade.yaml --stack-name app --parameter-overrides NodeVersion=1.32 AllowDowngrade=true
# endregion
