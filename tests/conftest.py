import gc
import json
import os
import random
from unittest import mock

import pytest
from click.testing import CliRunner

from cfn_rollout.sandbox.transport.network import DUMMY_ENVIRONMENT

pytest.register_assert_rewrite("support")

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    DUMMY_ENVIRONMENT, JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION="20", CDK_DISABLE_CLI_TELEMETRY="true"
)

# CDK's own template validation would only print warnings here, and takes a third of a synth.
os.environ["CDK_VALIDATION"] = "false"
# The libraries under test hold millions of objects, which each full collection would visit.
gc.set_threshold(50_000, 20, 20)


def pytest_sessionstart():
    """A worker keeps to one core: each invocation hands over between threads, which in a VM is slow across cores."""
    worker, workers = os.environ.get("PYTEST_XDIST_WORKER"), int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0))
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if worker and workers == len(cores):
        os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % workers]])


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="Inject every fault, and try many more histories.")
    parser.addoption("--histories", type=int, default=600, help="How many of each kind, with --long.")
    parser.addoption("--shrink", action="store_true", help="Shorten a history that fails, with --long.")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only with --long, since a case beside it covers much the same")
    config.addinivalue_line("markers", "slow: over a second for each case, so only `make test-slow` runs it")
    config.addinivalue_line("markers", "sampled: without --long, the same third of its cases runs each time")
    config.addinivalue_line("markers", "every_poll: the waiter does not sleep through updates")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # One worker builds the npm package, and the other need not wait for it.
        if "ts" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("typescript"))
    if not config.getoption("long"):
        left_out = {item for item in items if item.get_closest_marker("long")} | set(_beyond_their_sample(items))
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


def _beyond_their_sample(items):
    cases = {}
    for item in (each for each in items if each.get_closest_marker("sampled")):
        cases.setdefault(item.function, []).append(item)
    return [item for each in cases.values() for item in random.Random(1).sample(each, len(each) * 2 // 3)]


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def behaviour():
    """Parametrise this to run a test under another reading of what AWS leaves undocumented."""
    return {}


@pytest.fixture
def console(aws):
    """An account without the provider, whose stacks can be deployed through boto3."""
    from support.console import Console

    aws.delete("provider")
    aws.network.services["cloudformation"] = Console(aws)
    with mock.patch("cfn_rollout.deploy.install.time", sleep=aws.wait):
        yield aws.network.services["cloudformation"]


@pytest.fixture
def aws(behaviour, request):
    from support.account import Account

    with Account(every_poll=bool(request.node.get_closest_marker("every_poll")), **behaviour) as account:
        yield account


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, after writing `files` there."""
    from cfn_rollout.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, files=None, **options):
        for name, content in (files or {}).items():
            text = json.dumps(content, indent=1) if isinstance(content, dict) else content
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)

    return invoke
