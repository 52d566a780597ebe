# region status
cfn-rollout status app  # exits with 1
# endregion

# region retry
cd docs/examples
cfn-rollout rehearse drain.yaml drain.yaml -p 2:DiskSize=80 --fail-roll 1
# endregion

# region continue
aws eks wait nodegroup-active --cluster-name prod --nodegroup-name shop
aws cloudformation continue-update-rollback --stack-name app
# endregion

# region skip
aws cloudformation continue-update-rollback --stack-name app --resources-to-skip NodesRolloutLink1
# endregion

# region again
aws cloudformation deploy --template-file patch.yaml --stack-name app --parameter-overrides Patch=2027-01 --disable-rollback
# endregion

# region undo
aws cloudformation rollback-stack --stack-name app
# endregion
