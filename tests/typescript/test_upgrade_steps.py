"""The changelog's steps from 0.3.0, for an install and a TypeScript app. cdk/test_upgrade_from_0_3.py has Python."""

import json
import os
import shutil
import subprocess
from unittest import mock

import boto3
import pytest

from cfn_rollout import __version__
from support import capacity, pods
from support.linting import findings
from support.manual import run_cli
from support.released import V0_3
from support.templates import ROOT, job_resource

TOOLS = ROOT / ".integ/cdk/node_modules"


def runs_released_code(aws, stack):
    aws.guard.other_code[aws.stack(stack).resources["Function"].properties["Code"]["S3Key"]] = V0_3.handler


def state(aws):
    """All that an upgrade must leave alone."""
    (name,) = aws.eks.group_names
    return name, aws.eks.nodes(name), aws.eks.group(name).values["scalingConfig"], len(aws.eks.updates), aws.active()


@pytest.mark.slow
def test_an_install_and_a_template(aws, console):
    def template(name="web", **settings):
        made = capacity.group(name, settings=settings)
        made["Resources"]["Job"] = job_resource()
        return made

    installing = V0_3.module("cfn_rollout.deploy.install")
    given = V0_3.module("cfn_rollout.deploy.settings").Settings({"ClusterNames": "prod"})
    with (
        mock.patch.object(installing, "time", sleep=aws.wait),
        mock.patch.object(installing.bundle, "build", return_value=b"0.3.0"),
    ):
        installing.Installer(boto3.client, "cfn-rollout", print).install(given)
    runs_released_code(aws, "cfn-rollout")
    aws.ok(V0_3.expand(template()))
    capacity.scale(aws, 9)
    before = state(aws)

    assert findings(template()) == []
    run_cli("cfn-rollout install")
    run_cli("cfn-rollout connect prod")
    aws.network.services["cloudformation"] = aws.cloudformation
    aws.ok(template())

    assert (aws.stack("cfn-rollout").outputs["Version"], state(aws)) == (__version__, before)
    cluster = pods.connect(aws, [pods.deployment("shop")])
    aws.ok(template(WatchPods=True))
    assert state(aws) == before
    aws.ok(template("next", WatchPods=True))
    assert (pods.placed(cluster, "shop"), capacity.sizes_of(aws, "next")[1]) == (["next"] * 2, 9)


def synthesised(folder):
    """The manual's whole app, which both releases show unchanged."""
    environment = {**os.environ, "CDK_OUTDIR": str(folder / "cdk.out")}
    subprocess.run(["node", "typescript-app.js"], cwd=folder, env=environment, check=True)
    return [json.loads((folder / f"cdk.out/{name}.template.json").read_bytes()) for name in ("cfn-rollout", "app")]


def with_released_package(built, folder):
    package = folder / "node_modules/cfn-rollout"
    shutil.copytree(V0_3.checkout() / "constructs/typescript", package)
    for name in ("aws-cdk-lib", "constructs", "@types"):
        (folder / "node_modules" / name).symlink_to(TOOLS / name)
    subprocess.run([TOOLS / ".bin/tsc", "--noCheck"], cwd=package, check=True)
    (package / "provider").mkdir()
    (package / "provider/provider.yaml").write_text(V0_3.module("cfn_rollout.deploy.template").as_yaml())
    (package / "provider/provider.zip").write_text("0.3.0")
    shutil.copy(built / "typescript-app.js", folder)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("is_rolled_back_first", [False, True])
def test_a_typescript_app(aws, ts, tmp_path, is_rolled_back_first):
    aws.delete("provider")
    provider, app = synthesised(with_released_package(ts.folder, tmp_path))
    aws.ok(provider, "cfn-rollout")
    runs_released_code(aws, "cfn-rollout")
    aws.ok(V0_3.expand(app))
    before = state(aws)

    provider, app = synthesised(ts.folder)
    aws.ok(provider, "cfn-rollout")
    if is_rolled_back_first:
        aws.rolled_back(app, fail_at_end=True)
        assert state(aws) == before
    aws.ok(app)

    assert (aws.stack("cfn-rollout").outputs["Version"], state(aws)) == (__version__, before)
