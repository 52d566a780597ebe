"""CloudFormation: templates, stacks and their lifecycle."""
