# region rehearse
cd docs/examples
cfn-rollout rehearse nodegroup-transform.yaml nodegroup-transform.yaml -p 2:DiskSize=80 --nodes 12
# endregion
