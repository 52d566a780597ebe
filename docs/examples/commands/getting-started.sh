# region package
python3 -m venv .venv
. .venv/bin/activate
pip install '.[all]'
# endregion

# region offline
cd docs/examples
cfn-rollout rehearse nodegroup-native.yaml nodegroup-native.yaml -p 2:DiskSize=80 -p 2:Tier=green  # exits with 1
cfn-rollout rehearse nodegroup-transform.yaml nodegroup-transform.yaml -p 2:DiskSize=80 -p 2:Tier=green
# endregion

# region provider
cfn-rollout install -p 'PassRoleArns=arn:aws:iam::*:role/nodes'
# endregion

# region deploy
aws cloudformation deploy --template-file nodegroup-transform.yaml --stack-name app
cfn-rollout plan nodegroup-transform.yaml --stack app -p DiskSize=80 -p Tier=green
aws cloudformation deploy --template-file nodegroup-transform.yaml --stack-name app --parameter-overrides DiskSize=80 Tier=green
# endregion
