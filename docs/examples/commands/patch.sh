# region patch
cfn-rollout plan patch.yaml --stack app -p Patch=2027-01
aws cloudformation deploy --template-file patch.yaml --stack-name app --parameter-overrides Patch=2027-01
# endregion

# region rehearse
cd docs/examples
cfn-rollout rehearse patch.yaml patch.yaml -p 2:Patch=2027-01
# endregion
