"""What the agent's look at a large cluster takes, on the real clock, and what watching adds to the cost of a roll."""

import base64
import io
import json
import socketserver
import ssl
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from statistics import median
from urllib.parse import parse_qsl, urlsplit

import trustme

from benchmarks import Measure
from benchmarks.timed import ENVIRONMENT
from cfn_rollout.deploy import agent, bundle, template
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.agent.questions import Survey
from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL
from support import pods
from support.account import Account
from support.capacity import group

PODS_ON_A_NODE, REPLICAS = 30, 10
# Brings a pod to 9 kB, with as many small values as a real one's environment and managed fields have.
_BALLAST = [{"name": f"SETTING_{number}", "value": "x" * 24} for number in range(135)]
_READY = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}
# The agent's code is imported before the clock starts, as in a warm function.
_LOOK = """
import json, sys, time, types
from cfn_rollout.runtime.agent.handler import handler
began = time.process_time()
answer = handler(json.loads(sys.argv[1]), types.SimpleNamespace(invoked_function_arn="f"))["Answer"]
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time() - began, int(peak) / 1024, len(answer["ready"]) + answer["left_out"])
"""
# US dollars, at list prices in us-east-1.
_TRANSITIONS_OF_A_POLL, _GB_SECOND, _REQUEST = 3 * 0.025 / 1000, 0.0000167, 0.2e-6
# A function has one whole core from this many megabytes on.
_MEMORY_OF_A_CORE = 1769


def _node(number):
    return {"metadata": {"name": f"node-{number}", "labels": {GROUP_LABEL: "web"}}, "status": _READY}


def _pod(number):
    app = f"app-{number // REPLICAS}"
    owner = {"kind": "ReplicaSet", "name": app, "controller": True}
    metadata = {"name": f"pod-{number}", "namespace": "default", "labels": {"app": app}, "ownerReferences": [owner]}
    spec = {"nodeName": f"node-{number // PODS_ON_A_NODE}", "containers": [{"name": "main", "env": _BALLAST}]}
    return {"metadata": metadata, "spec": spec, "status": {"phase": "Running", **_READY}}


def _budget(number):
    status = {"disruptionsAllowed": 1, "desiredHealthy": REPLICAS - 1, "expectedPods": REPLICAS}
    return {**pods.budget(f"app-{number}", maxUnavailable=1), "status": status}


@contextmanager
def _api_server(nodes):
    """Serves the three lists. Gives its address and its CA."""
    count = nodes * PODS_ON_A_NODE
    lists = {"nodes": (_node, nodes), "pods": (_pod, count), "poddisruptionbudgets": (_budget, count // REPLICAS)}
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            url = urlsplit(self.path)
            (make, total), query = lists[url.path.rpartition("/")[2]], dict(parse_qsl(url.query))
            start = int(query.get("continue", 0))
            end = min(start + int(query["limit"]), total)
            page = {"items": [*map(make, range(start, end))], "metadata": {"continue": str(end) if end < total else ""}}
            body = json.dumps(page).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}", base64.b64encode(authority.cert_pem.bytes()).decode()
        finally:
            server.shutdown()


def _look(folder, nodes):
    """Its seconds of CPU, and its peak megabytes."""
    with _api_server(nodes) as (endpoint, authority):
        own = {
            names.CLUSTER_VARIABLE: "prod",
            names.ENDPOINT_VARIABLE: endpoint,
            names.STS_HOST_VARIABLE: "sts.invalid",
        }
        command = [sys.executable, "-c", _LOOK, json.dumps(Survey("web", drained=("web",)).request(authority))]
        output = subprocess.run(command, cwd=folder, env={**ENVIRONMENT, **own}, capture_output=True, check=True).stdout
    seconds, megabytes, workloads = map(float, output.split())
    assert workloads == nodes * PODS_ON_A_NODE / REPLICAS
    return seconds, megabytes


def _calls_of_a_roll(**settings):
    """The polls and the looks of a roll of half an hour."""
    with Account(every_poll=True) as aws:
        aws.eks.roll_seconds = lambda _: 1800
        aws.ok(group(settings=settings))
        pods.connect(aws, pods.ordinary_cluster())
        before = len(aws.calls("Invoke")), aws.functions.invocations
        aws.ok(group(settings={**settings, "ReleaseVersion": "1.33.9-20300101"}))
        assert aws.rolls == 1
        return aws.functions.invocations - before[1], len(aws.calls("Invoke")) - before[0]


def _cents(polls, looks, seconds_of_cpu):
    """A poll counts as a second, and so does a look beside its CPU time. The provider waits for each look."""
    seconds = 1 + seconds_of_cpu * max(_MEMORY_OF_A_CORE / agent.MEMORY, 1)
    look = seconds * (agent.MEMORY + template.MEMORY) / 1024 * _GB_SECOND + _REQUEST
    return 100 * (polls * (_TRANSITIONS_OF_A_POLL + template.MEMORY / 1024 * _GB_SECOND + _REQUEST) + looks * look)


def looks():
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(bundle.build())).extractall(folder)
        runs = [(_look(folder, 1000), _look(folder, 100)) for _ in range(3)]
    (seconds, memory), (tenth, its_memory) = (map(median, zip(*each, strict=True)) for each in zip(*runs, strict=True))
    yield Measure(
        "One look at 1,000 nodes and 30,000 pods",
        f"{seconds:.1f} s ({seconds / tenth:.1f} times), {memory:.0f} MB",
        f"a tenth of that {tenth:.2f} s, {its_memory:.0f} MB",
        "at most 12 times; under 200 MB",
        seconds <= 12 * tenth and memory < 200,
    )
    plain, watched = _calls_of_a_roll(), _calls_of_a_roll(WatchPods=True)
    cents, watched_cents = _cents(*plain, seconds), _cents(*watched, seconds)
    yield Measure(
        "The cost of a watched roll of half an hour, in that cluster",
        f"{watched_cents:.2f} cents ({watched_cents / cents:.2f} times), {watched[1]} looks",
        f"unwatched {cents:.2f} cents, {plain[1]} looks",
        "at most 2 times; no look unwatched",
        watched_cents <= 2 * cents and plain[1] == 0,
    )
