"""Reading templates and their expressions: for lint, the sandbox and CDK."""
