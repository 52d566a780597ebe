- id: cfn-rollout-check
  name: cfn-rollout check
  description: Find CloudFormation deploys that will fail, before they start.
  entry: cfn-rollout check --skip-non-templates
  language: python
  # The lint extra. pre-commit installs the package without extras.
  additional_dependencies: ["cfn-lint[junit,sarif]>=1.40.0,<2"]
  files: \.(json|ya?ml|template)$
  require_serial: true
