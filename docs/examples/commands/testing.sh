# region targets
make lint           # ruff, mypy --strict, import-linter, tsc and eslint
make test           # the test suite, in under five minutes
make test-slow      # its cases that take over a second each
make test-long      # both, with every fault at every call, the cases marked long or sampled, and 600 random histories of each kind
make test-versions  # the same zip and the same results with the lowest and the newest boto3, cfn-lint and CDK
make integ          # the integration stacks and the probes, on emulators; needs micromamba
# endregion
