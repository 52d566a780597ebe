# region expand
cd docs/examples
cfn-rollout expand canary.yaml > expanded.yaml
cfn-lint expanded.yaml
# endregion
