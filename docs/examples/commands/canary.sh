# region patch
cfn-rollout plan canary.yaml --stack app -p Patch=2027-01
aws cloudformation deploy --template-file canary.yaml --stack-name app --parameter-overrides Patch=2027-01
# endregion

# region rehearse
cd docs/examples
cfn-rollout rehearse canary.yaml canary.yaml -p 2:Patch=2027-01 --alarm-after-roll 1  # exits with 1
# endregion
