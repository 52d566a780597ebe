"""What is deployed: the zip, the provider template, the waiter and the permissions. One source for CLI and CDK."""

DEFAULT_STACK = "cfn-rollout"
