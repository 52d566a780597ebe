"""Measures on the real clock, each the median of interleaved runs of fresh processes."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from statistics import median

from benchmarks import Measure
from cfn_rollout.deploy import bundle
from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.cloudformation.stack import Stack
from cfn_rollout.sandbox.services.base import World, arn
from cfn_rollout.sandbox.services.batch import Batch
from cfn_rollout.sandbox.services.cloudformation import CloudFormation
from cfn_rollout.sandbox.transport import loopback, wire
from cfn_rollout.sandbox.transport.network import DUMMY_ENVIRONMENT
from support.https import bucket
from support.templates import job_resource, own_group, stack

BIN = Path(sys.executable).parent
ENVIRONMENT = {"PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1", **DUMMY_ENVIRONMENT}
MINIMAL = """
import boto3
from crhelper import CfnResource

handler, batch = CfnResource(), boto3.client("batch")

@handler.create
def create(event, context):
    given = event["ResourceProperties"]
    container = {"image": given["ContainerProperties"]["Image"], "vcpus": 1, "memory": 512}
    reply = batch.register_job_definition(jobDefinitionName="report", type="container", containerProperties=container)
    return reply["jobDefinitionArn"]
"""
LAMBDA = """
import importlib, json, sys, types
module, _, name = sys.argv[1].rpartition(".")
context = types.SimpleNamespace(invoked_function_arn="f", aws_request_id="r", get_remaining_time_in_millis=lambda: 3e5)
getattr(importlib.import_module(module), name)(json.loads(sys.argv[2]), context)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def cold_start():
    deploying = Stack(arn("cloudformation", "stack/app/uuid"), "app", time.time())
    world = World(time.time)
    services = {"batch": Batch(world), "cloudformation": CloudFormation(world, [deploying])}

    def respond(*request):
        call = wire.read(*request)
        return wire.write(call, call.on(services[call.service]))

    runs = {bundle.HANDLER: [], "minimal.handler": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        bucket(Path(folder)) as answers,
        loopback.serving(respond) as endpoint,
    ):
        zipfile.ZipFile(io.BytesIO(bundle.build())).extractall(folder)
        Path(folder, "minimal.py").write_text(MINIMAL)
        environment = {**ENVIRONMENT, "AWS_ENDPOINT_URL": endpoint, "SSL_CERT_FILE": answers.ca}
        for number in range(41):
            for handler, results in runs.items():
                resource = job_resource(f"v{number}", ServiceToken="f")
                event = {
                    "RequestType": "Create",
                    "RequestId": f"r{number}",
                    "StackId": deploying.id,
                    "LogicalResourceId": "Job",
                }
                event |= {"ResourceType": resource["Type"], "ResourceProperties": stringified(resource["Properties"])}
                command = [
                    sys.executable,
                    "-c",
                    LAMBDA,
                    handler,
                    json.dumps({**event, "ResponseURL": answers.url + "/a?b"}),
                ]
                began = time.perf_counter()
                output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout
                answer = answers.puts.pop()
                assert json.loads(answer.body)["Status"] == "SUCCESS", answer.body
                results.append((answer.at - began, int(output.split()[-1]) / 1024))
    (ours, memory), (minimal, its_memory) = (
        (median(column) for column in zip(*results, strict=True)) for results in runs.values()
    )
    yield Measure(
        "Cold start to the first answer",
        f"{ours * 1000:.0f} ms ({ours / minimal:.2f} times), {memory:.0f} MB",
        f"minimal crhelper {minimal * 1000:.0f} ms, {its_memory:.0f} MB",
        "at most 1.15 times; under 128 MB",
        ours <= 1.15 * minimal and memory < 128,
    )


def _seconds(*commands, runs=3):
    def once(command):
        began = time.perf_counter()
        subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True)
        return time.perf_counter() - began

    return [
        median(column) for column in zip(*([once(command) for command in commands] for _ in range(runs)), strict=True)
    ]


def commands():
    resources = {}
    for number in range(100):
        text = json.dumps({**own_group(NodegroupName=f"g{number}")["Resources"], "Job": job_resource()})
        for name in ("Template", "Nodes", "Baseline", "Roll", "Job"):
            text = text.replace(f'"{name}"', f'"{name}{number}"')
        resources |= json.loads(text)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.json")
        path.write_text(json.dumps(stack(**resources), indent=1))
        ours, theirs = _seconds([BIN / "cfn-rollout", "check", path, "--previous", path], [BIN / "cfn-lint", path])
    name = f"check --previous, {len(resources)} resources"
    yield Measure(
        name,
        f"{ours:.1f} s ({ours / theirs:.2f} times)",
        f"cfn-lint {theirs:.1f} s",
        "at most 1.5 times",
        ours <= 1.5 * theirs,
    )
    helping, python, demo = _seconds(
        [BIN / "cfn-rollout", "--help"], [sys.executable, "-c", ""], [BIN / "cfn-rollout", "demo"]
    )
    yield Measure("--help", f"{helping:.2f} s", f"bare Python {python:.2f} s", "under 0.3 s", helping < 0.3)
    yield Measure("demo", f"{demo:.1f} s", "none", "under 15 s", demo < 15)
