# region install
pip install '.[all]'
cfn-rollout install -p 'PassRoleArns=arn:aws:iam::*:role/nodes'
# endregion

# region blocked
cfn-rollout plan watched.yaml --stack app -p Patch=2027-01  # exits with 1
# endregion
