# For this repository's contributors; .pre-commit-hooks.yaml is the hook that it offers to users.
# The tools are those that `make lint` installs, so their versions stand only in pyproject.toml and the Makefile.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(provider|constructs)/.*\.py$
        pass_filenames: false
      - id: lint-imports
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: ^(provider|constructs)/.*\.py$
        pass_filenames: false
      - id: eslint
        name: eslint
        entry: node_modules/.bin/eslint --max-warnings 0 --no-warn-ignored
        language: system
        types: [ts]
