# region install
pip install '.[all]'
cfn-rollout install -p 'PassRoleArns=arn:aws:iam::*:role/nodes'
# endregion

# region plan
cfn-rollout plan nodes.yaml --stack app
# endregion
