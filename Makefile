PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.sandbox
	@$(BIN)/cfn-rollout demo

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp per extra, so that the demo does not wait for the test tools.
.venv/.%: pyproject.toml | $(BIN)/python
	@echo "Installing the '$*' extra into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
