"""ministack for CloudFormation, Lambda and Step Functions; the sandbox for Batch, EKS and Auto Scaling. On loopback."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from types import SimpleNamespace

import boto3
from botocore.exceptions import ClientError

from cfn_rollout.deploy.template import SETTINGS_OUTPUT
from cfn_rollout.sandbox.services.autoscaling import AutoScaling
from cfn_rollout.sandbox.services.base import ACCOUNT, ServiceError, World
from cfn_rollout.sandbox.services.batch import Batch
from cfn_rollout.sandbox.services.eks import Eks
from cfn_rollout.sandbox.services.eks_nodes import NodeSeconds
from cfn_rollout.sandbox.services.eks_state import Cluster
from cfn_rollout.sandbox.services.subscribers import Subscribers
from cfn_rollout.sandbox.transport import loopback, wire
from cfn_rollout.sandbox.transport.network import DUMMY_ENVIRONMENT
from integ.stacks import TOOLS, Stack

ROLL_SECONDS = 10
_MINISTACK = {
    "BIND_HOST": "127.0.0.1",
    "MINISTACK_HOST": "127.0.0.1",
    "IOT_MTLS_ENABLED": "0",
    "SFTP_ENABLED": "0",
    "LAMBDA_EXECUTOR": "local",
    "MINISTACK_ACCOUNT_ID": ACCOUNT,
}


class MinistacksTemplates:
    """The sandbox's EKS reads launch templates from ministack's EC2, where the stacks make them."""

    def __init__(self, ec2):
        self._ec2 = ec2

    def find(self, template_id=None, name=None):
        (found,) = self._ec2.describe_launch_templates(LaunchTemplateIds=[template_id])["LaunchTemplates"]
        return SimpleNamespace(id=found["LaunchTemplateId"], name=found["LaunchTemplateName"])

    def version(self, template, version):
        listed = self._ec2.describe_launch_template_versions(LaunchTemplateId=template.id, Versions=[version])
        for found in listed["LaunchTemplateVersions"]:
            return SimpleNamespace(number=found["VersionNumber"], data=found["LaunchTemplateData"])
        return None


class Services:
    """ministack's own EKS is a stub, so each cluster and group that its stacks make is copied on first sight."""

    def __init__(self, endpoint):
        self._stub = boto3.client("eks", endpoint_url=endpoint)
        self._stacks = boto3.client("cloudformation", endpoint_url=endpoint)
        self.endpoint, self.lock = endpoint, threading.Lock()
        # By cluster, fields of DescribeCluster.
        self.cluster_overrides = {}
        world = World(time.time)
        self.eks = Eks(world, MinistacksTemplates(boto3.client("ec2", endpoint_url=endpoint)))
        self.eks.roll_seconds, self.eks.config_seconds = (lambda _: ROLL_SECONDS), (lambda: 1)
        self.eks.node_seconds = NodeSeconds(to_start=2, to_stop=2)
        self._services = {
            "batch": Batch(world),
            "eks": self.eks,
            "autoscaling": AutoScaling(world, self.eks),
            # ministack has no eventbridgev2, whose calls are signed as those of events.
            "events": Subscribers(lambda _: ()),
        }

    def respond(self, method, path, headers, body):
        with self.lock:
            return self._respond(wire.read(method, path, headers, body))

    def forget_deleted_groups(self):
        """Their nodes get their time to stop."""
        for cluster in self.cluster_overrides:
            names = self._stub.list_nodegroups(clusterName=cluster)["nodegroups"]
            for reference in (each for each in self.eks.group_names if each.startswith(f"{cluster}/")):
                if (name := reference.partition("/")[2]) in names:
                    continue
                if not self.eks.group(reference).is_deleting:
                    self.eks.begin_deletion(reference)
                elif not self.eks.fleet(reference).instances(time.time()):
                    self.eks.delete_nodegroup({"clusterName": cluster, "nodegroupName": name})

    def _respond(self, call):
        try:
            if call.service == "eks" and "resourceArn" not in call.params:
                with suppress(ClientError):
                    self._copy(call.params.get("clusterName") or call.params["name"], call.params.get("nodegroupName"))
            if call.operation == "RegisterJobDefinition":
                self._require_pass_role(call.params)
            return wire.write(call, call.on(self._services.get(call.service)))
        except ServiceError as error:
            return wire.write_error(call, error)

    def _require_pass_role(self, definition):
        """ministack enforces no IAM. A definition that is named after its app is held to that app's provider stack."""
        provider = Stack(self._stacks, f"{definition['jobDefinitionName']}-provider")
        role = definition.get("containerProperties", {}).get("jobRoleArn")
        if role and provider.described():
            patterns = json.loads(provider.outputs[SETTINGS_OUTPUT])["PassRoleArns"]
            if not any(fnmatchcase(role, each) for each in patterns):
                raise ServiceError("AccessDeniedException", f"Not authorized to perform iam:PassRole on {role}", 403)

    def _copy(self, cluster, name):
        version = self._stub.describe_cluster(name=cluster)["cluster"]["version"]
        self.eks.clusters[cluster] = Cluster(version, overrides=self.cluster_overrides.get(cluster, {}))
        if name and f"{cluster}/{name}" not in self.eks.group_names:
            group = self._stub.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"]
            kept = ("clusterName", "nodegroupName", "nodeRole", "scalingConfig", "labels", "subnets", "updateConfig")
            request = {key: group[key] for key in kept if key in group}
            if "launchTemplate" in group:
                request["launchTemplate"] = {key: group["launchTemplate"][key] for key in ("id", "version")}
            self.eks.create_nodegroup(request)


@contextmanager
def running(scratch, **variables):
    """Points this process and its children at the emulators, with dummy credentials. Yields the Services."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    endpoint = f"http://127.0.0.1:{port}"
    for name in [name for name in os.environ if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY")]:
        del os.environ[name]
    os.environ.update(DUMMY_ENVIRONMENT, AWS_ENDPOINT_URL=endpoint, AWS_ENDPOINT_URL_S3=endpoint)
    services = Services(endpoint)
    with loopback.serving(services.respond) as sandbox, (TOOLS / "ministack.log").open("w") as log:
        os.environ.update(
            AWS_ENDPOINT_URL_BATCH=sandbox,
            AWS_ENDPOINT_URL_EKS=sandbox,
            AWS_ENDPOINT_URL_AUTO_SCALING=sandbox,
            AWS_ENDPOINT_URL_EVENTBRIDGEV2=sandbox,
            **variables,
        )
        environment = {**os.environ, **_MINISTACK, "GATEWAY_PORT": str(port), "TMPDIR": str(scratch)}
        command = [TOOLS / "ministack/bin/ministack"]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            _await_port(port, process)
            yield services
        finally:
            # Its own process group, which also holds its Lambda workers.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _await_port(port, process):
    for _ in range(300):
        if process.poll() is not None:
            break
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise SystemExit(f"ministack did not start. See {TOOLS / 'ministack.log'}.")
