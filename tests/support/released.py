"""The last release, from git, under other package names so that it runs beside today's code."""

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
from pathlib import Path

import pytest

from support.templates import ROOT

COMMIT = "a5864c4"


@functools.cache
def checkout():
    """A folder with the release's `provider` and `constructs`, unchanged."""
    folder = Path(tempfile.mkdtemp(prefix="cfn-rollout-released-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = subprocess.run(["git", "archive", COMMIT, "provider", "constructs"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"This test runs the released code, commit {COMMIT}, and git cannot read it here: "
            f"{archive.stderr.decode(errors='replace').strip()}\n"
            "Use a clone with full history. In a shallow one, run: git fetch --unshallow",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@functools.cache
def _make_importable():
    renamed = checkout() / "renamed"
    for package in ("provider/cfn_rollout", "constructs/cfn_rollout_cdk"):
        copy = shutil.copytree(checkout() / package, renamed / f"released_{Path(package).name}")
        for path in copy.rglob("*.py"):
            path.write_text(re.sub(r"\bcfn_rollout", "released_cfn_rollout", path.read_text()))
    sys.path.append(str(renamed))


def module(name):
    _make_importable()
    return importlib.import_module(f"released_{name}")


def handler(event, context):
    return module("cfn_rollout.runtime.handler").handler(event, context)
