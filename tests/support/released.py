"""Each release, from git, under other package names so that it runs beside today's code."""

import atexit
import functools
import importlib
import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.templates import ROOT


@dataclass(frozen=True)
class Release:
    version: str
    commit: str

    def __str__(self):
        return self.version

    def checkout(self):
        """A folder with the release's `provider` and `constructs`, unchanged."""
        return _checkout(self.commit)

    def expand(self, template):
        """As that release's macro would."""
        return self.module("cfn_rollout.runtime.transform.expand").expand(template).template

    def module(self, name):
        return importlib.import_module(_importable_prefix(self.commit) + name)

    def handler(self, event, context):
        return self.module("cfn_rollout.runtime.handler").handler(event, context)


V0_1 = Release("0.1.0", "a5864c4")
V0_2 = Release("0.2.0", "621f046")
V0_3 = Release("0.3.0", "c6c4084")
RELEASES = (V0_1, V0_2, V0_3)


@functools.cache
def _checkout(commit):
    folder = Path(tempfile.mkdtemp(prefix="cfn-rollout-released-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = subprocess.run(["git", "archive", commit, "provider", "constructs"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"This test runs the released code, commit {commit}, and git cannot read it here: "
            f"{archive.stderr.decode(errors='replace').strip()}\n"
            "Use a clone with full history. In a shallow one, run: git fetch --unshallow",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@functools.cache
def _importable_prefix(commit):
    renamed, prefix = _checkout(commit) / "renamed", f"at_{commit}_"
    for package in ("provider/cfn_rollout", "constructs/cfn_rollout_cdk"):
        copy = shutil.copytree(_checkout(commit) / package, renamed / (prefix + Path(package).name))
        for path in copy.rglob("*.py"):
            path.write_text(re.sub(r"\bcfn_rollout", f"{prefix}cfn_rollout", path.read_text()))
    sys.path.append(str(renamed))
    return prefix
