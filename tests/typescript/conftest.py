"""The packed npm package in an app outside the checkout, and one node process that synthesises for all tests."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

import pytest

from cfn_rollout.runtime.transform.expand import expand
from support.assemblies import warnings_in
from support.templates import NODE_ROLE, RELEASE, ROOT

HERE = Path(__file__).parent


class Apps:
    """Calls a function of apps.ts by name."""

    def __init__(self, process, folder):
        self._process, self.folder = process, folder

    def stacks(self, name, *values, module="apps"):
        print(json.dumps([module, name, values]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        self._outdir = reply["outdir"]
        return reply["templates"]

    @property
    def warnings(self):
        """Of the last synth."""
        return warnings_in(self._outdir)

    def expanded(self, name, *values, module="apps"):
        return expand(self.stacks(name, *values, module=module)["app"]).template


def build(folder):
    sources = [*HERE.glob("*.ts"), *ROOT.glob("docs/examples/*.ts")]
    subprocess.run([HERE / "build-app.sh", folder, *sources], check=True)
    (folder / "built").touch()


@pytest.fixture(scope="session")
def ts(tmp_path_factory):
    # The workers of one run share the build.
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "typescript"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            build(folder)
    environment = {**os.environ, "NODE_ROLE": NODE_ROLE, "RELEASE": RELEASE, "TMPDIR": str(folder)}
    environment["CDK_VALIDATION"] = "true"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # That validation is WebAssembly, which takes longer to optimise than to run.
    with subprocess.Popen(["node", "--liftoff-only", "server.js"], cwd=folder, env=environment, **pipes) as process:
        yield Apps(process, folder)
