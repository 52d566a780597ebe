# region install
cfn-rollout install -p ClusterNames= -p 'PassRoleArns=arn:aws:iam::*:role/batch-*'
# endregion

# region revisions
cfn-rollout revisions report
cfn-rollout revisions --stack app --json
cfn-rollout revisions report --prune
# endregion

# region gc
cdk gc --unstable=gc --rollback-buffer-days 37
# endregion
