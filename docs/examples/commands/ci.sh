# region check
cd docs/examples
echo '["DiskSize=50", "Tier=blue"]' > deployed.json
cfn-rollout check nodegroup-native.yaml -p DiskSize=80 -p Tier=green --previous nodegroup-native.yaml --previous-parameters deployed.json  # exits with 1
# endregion

# region gate
cfn-rollout plan patch.yaml --stack app --detailed-exitcode
cfn-rollout plan patch.yaml --stack app -p Patch=2027-01 --detailed-exitcode  # exits with 3
cfn-rollout plan patch.yaml --stack app -p Patch=2027-01 --gate replace,shrink,upgrade
# endregion
