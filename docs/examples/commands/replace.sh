# region move
cfn-rollout plan replace.yaml --stack app -p AmiType=AL2023_x86_64_STANDARD -p Name=shop-al2023
aws cloudformation deploy --template-file replace.yaml --stack-name app --parameter-overrides AmiType=AL2023_x86_64_STANDARD Name=shop-al2023
# endregion

# region rehearse
cd docs/examples
cfn-rollout rehearse replace.yaml replace.yaml --scale 2:14 -p 2:AmiType=AL2023_x86_64_STANDARD -p 2:Name=shop-al2023
# endregion
