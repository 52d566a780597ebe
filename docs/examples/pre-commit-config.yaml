repos:
  - repo: https://git.example.com/platform/cfn-rollout
    rev: COMMIT
    hooks:
      - id: cfn-rollout-check
