"""cfn-lint schemas and rules, and the reading of templates."""
