# region first
cfn-rollout plan nodes.yaml --stack app
# endregion

# region plan
cfn-rollout plan patch.yaml --stack app -p Patch=2027-01
cfn-rollout plan cdk.out --stack App --format markdown
# endregion

# region status
cfn-rollout status app
cfn-rollout status app --watch
# endregion
