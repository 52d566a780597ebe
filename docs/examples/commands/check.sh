# region check
cd docs/examples
cfn-rollout check nodegroup-transform.yaml
cfn-rollout check nodegroup-transform.yaml --previous nodegroup-native.yaml
# endregion

# region cfn-lint
cfn-lint --append-rules cfn_rollout.lint.rules -t docs/examples/job.yaml
cfn-rollout schemas --out schemas
cfn-lint --registry-schemas schemas -t docs/examples/job.yaml
# endregion
