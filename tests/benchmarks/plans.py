"""`plan` of a large stack, in a fresh process. The account is a sandbox, served on loopback by this process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from botocore.awsrequest import AWSRequest

from benchmarks import Measure
from benchmarks.rehearsals import CLI, FEWER, GROUPS, NODES, Cost, fleet
from benchmarks.timed import ENVIRONMENT
from cfn_rollout.sandbox.services.base import REGION
from cfn_rollout.sandbox.transport import loopback, wire
from support.account import Account
from support.templates import ROOT, job_resource

DEFINITIONS, MOST_SECONDS = 100, 30
# With as many guards, this brings the stack to 460 of the 500 resources that it may have.
LINKS = 3


def _template(key, groups, definitions):
    sizes = {"MinSize": 1, "MaxSize": 30, "DesiredSize": NODES}
    template = fleet(key, groups, has_guards=True, links=LINKS, ScalingConfig=sizes)
    for number in range(definitions):
        job = job_resource(key, JobDefinitionName=f"job{number}", Retention={"KeepLast": 1})
        template["Resources"][f"Job{number}"] = job
    return template


def _served(aws):
    def respond(method, path, headers, body):
        # moto picks its service by the URL. The sandbox's network forwards nothing.
        host = f"{wire.read(method, path, headers, body).service}.{REGION}.amazonaws.com"
        request = AWSRequest(method, f"https://{host}{path}", {**headers, "Host": host}, body)
        reply = aws.network._send(request.prepare())
        return reply.status_code, dict(reply.headers), reply.content

    return loopback.serving(respond)


def _plan(groups, definitions):
    """Its cost, and its calls to the account."""
    with Account() as aws, _served(aws) as endpoint, tempfile.TemporaryDirectory() as folder:
        aws.ok(_template("a", groups, definitions))
        Path(folder, "b.json").write_text(json.dumps(_template("b", groups, definitions), indent=1))
        command = [sys.executable, "-c", CLI, "plan", "b.json", "--stack=app", "--json", f"--endpoint-url={endpoint}"]
        environment, earlier = {**ENVIRONMENT, "PYTHONPATH": str(ROOT / "provider")}, len(aws.network.calls)
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        calls = len(aws.network.calls) - earlier
    assert run.returncode == 0, run.stderr + run.stdout[:2000]
    report = json.loads(run.stdout)
    assert [(each["rolls"], each["nodes"]) for each in report["nodegroups"].values()] == [(1, NODES)] * groups
    assert [each["retires"] for each in report["job_definitions"].values()] == [[1]] * definitions
    return Cost(*map(float, run.stderr.split()[-2:])), calls


def plans():
    times = GROUPS // FEWER
    few, few_calls = _plan(FEWER, DEFINITIONS // times)
    many, many_calls = _plan(GROUPS, DEFINITIONS)
    smaller = f"{FEWER} groups and {DEFINITIONS // times} definitions"
    yield Measure(
        f"plan of {GROUPS} rolling groups of {NODES} nodes and {DEFINITIONS} definitions",
        str(many),
        f"{smaller}: {few}",
        f"under {MOST_SECONDS} s",
        many.seconds < MOST_SECONDS,
    )
    yield Measure(
        "Its calls to the account",
        f"{many_calls} ({many_calls / few_calls:.1f} times)",
        f"{smaller}: {few_calls}",
        f"linear: at most {times} times",
        many_calls <= times * few_calls,
    )
