# region install
cfn-rollout install --region us-east-1 -p 'PassRoleArns=arn:aws:iam::*:role/nodes,arn:aws:iam::*:role/batch-*'
# endregion

# region package
cfn-rollout package --out build
# endregion
