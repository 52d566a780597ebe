"""The packed npm package in an app outside the checkout, and one node process that synthesises for all tests."""

import fcntl
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from cfn_rollout.runtime.transform.expand import expand
from support.templates import NODE_ROLE, RELEASE, ROOT

HERE = Path(__file__).parent
EXAMPLES = re.findall(r"^```ts\n(.*?)^```", (ROOT / "docs/typescript.md").read_text(), re.S | re.M)
AT_HAND = """
import { CfnResource, Duration, Fn, Stack } from 'aws-cdk-lib/core';
import * as batch from 'aws-cdk-lib/aws-batch';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import { ecsJob, l2Group, network } from './parts';

export const build = (stack: Stack) => example.call(stack);
function example(this: Stack) {
  const vpc = network(this), jobDefinition = ecsJob(this, 'v1', 'report');
  const nodegroup = l2Group(this, 'a', { nodegroupName: 'own' });
  const role = new iam.Role(this, 'Caller', { assumedBy: new iam.AccountRootPrincipal() });
  const queue = new batch.JobQueue(this, 'Queue');
  queue.addComputeEnvironment(new batch.FargateComputeEnvironment(this, 'Fargate', { vpc }), 1);
"""


def pytest_generate_tests(metafunc):
    if "example" in metafunc.fixturenames:
        metafunc.parametrize("example", [f"example{number}" for number in range(len(EXAMPLES))])


class Apps:
    """Calls a function of apps.ts by name."""

    def __init__(self, process, folder):
        self._process, self.folder = process, folder

    def stacks(self, name, *values, module="apps"):
        print(json.dumps([module, name, values]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["templates"]

    def expanded(self, name, *values, module="apps"):
        return expand(self.stacks(name, *values, module=module)["app"]).template


def build(folder):
    sources = [*HERE.glob("*.ts"), *ROOT.glob("docs/examples/*.ts")]
    for number, text in enumerate(EXAMPLES):
        imports, _, body = text.partition("\n\n") if text.startswith("import") else ("", "", text)
        sources.append(folder.parent / f"example{number}.ts")
        sources[-1].write_text(f"{imports}{AT_HAND}{body}}}\n")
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
