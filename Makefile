PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-long test-versions models npm lint integ integ-aws bench

demo: .venv/.sandbox
	@$(BIN)/cfn-rollout demo

test: .venv/.dev .integ/.node
	$(BIN)/pytest -q -n auto --dist loadgroup -m "not slow"

test-slow: .venv/.dev .integ/.node
	$(BIN)/pytest -q -n auto --dist loadgroup -m slow

test-long: .venv/.dev .integ/.node
	$(BIN)/pytest -q -n auto --dist loadgroup --long

test-versions: .venv/.dev .integ/.node
	$(BIN)/python tests/versions.py

models: .venv/.dev
	$(BIN)/python -m cfn_rollout.deploy.service_models

npm: .venv/.lint .integ/.node
	constructs/typescript/pack.sh dist

bench: .venv/.dev .integ/.installed .integ/.kubernetes
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ONLY)

integ: .integ/.kubernetes .venv/.dev .integ/.installed
	$(BIN)/python -m integ
	PYTHONPATH=tests $(BIN)/python -m integ.kubernetes

integ-aws: .venv/.dev .integ/.installed
	$(BIN)/python -m integ --real-account $(if $(QUICK),--quick)

lint: .venv/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/tsc --project constructs/typescript --noEmit
	node_modules/.bin/eslint --max-warnings 0 .

# ministack pins its own botocore, so it gets its own environment. That also tests the zip on an older SDK.
.integ/.installed: Makefile .integ/.node
	$(PYTHON) -m venv .integ/ministack
	.integ/ministack/bin/pip install --quiet --disable-pip-version-check ministack==1.5.33 boto3==1.43.106
	@touch $@

.integ/.kubernetes: Makefile
	@command -v micromamba > /dev/null || { echo "This needs micromamba, to install a Kubernetes control plane." \
		"To get it: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"; exit 1; }
	rm -rf .integ/kubernetes
	micromamba create --quiet --yes --prefix "$(CURDIR)/.integ/kubernetes" --channel conda-forge \
		kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
	@touch $@

# One install serves the tests, the linters and the integration stacks.
.integ/.node: Makefile constructs/typescript/package.json
	npm install --prefix .integ/cdk --silent --no-package-lock --no-audit --no-fund --no-update-notifier \
		aws-cdk@2.1149.0 eslint@9.39.5 typescript-eslint@8.77.0 \
		$$(node -p "Object.entries(require('./constructs/typescript/package.json').devDependencies).map(each => each.join('@')).join(' ')")
	@touch $@

# Node looks for packages in the folders above a file.
node_modules: | .integ/.node
	ln -sfn .integ/cdk/node_modules $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp per extra, so that the demo does not wait for the test tools.
.venv/.%: pyproject.toml | $(BIN)/python
	@echo "Installing the '$*' extra into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
