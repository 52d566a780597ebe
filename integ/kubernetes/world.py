"""The emulators with the provider installed, beside a control plane whose nodes follow the sandbox's groups."""

import base64
import copy
import os
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import boto3
import yaml

from cfn_rollout.sandbox.kubernetes.node_manager import NodeManager
from cfn_rollout.sandbox.services.eks_nodes import NodeSeconds
from cfn_rollout.sandbox.transport import loopback
from integ import emulator
from integ.kubernetes import control_plane
from integ.kubernetes.authenticator import Authenticator
from integ.kubernetes.client import wait_until
from integ.kubernetes.kubelets import Kubelets, is_healthy
from integ.kubernetes.relay import Relay
from integ.stacks import COMMAND, MacroStack, Stack

STORY_LABEL = "story"
OLD_RELEASE, NEW_RELEASE = "1.33.9-20261201", "1.33.9-20270101"


def command(*arguments):
    return subprocess.run([COMMAND, *arguments], text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


class World:
    """Several EKS clusters share the one API server, so that each can have its own agent."""

    def __init__(self, services, plane, kubelets, authenticator, relay):
        self.services, self.plane, self.kubelets, self.relay = services, plane, kubelets, relay
        self.admin, self._authenticator, self._managers = plane.admin, authenticator, []
        self.stacks, self._eks = boto3.client("cloudformation"), boto3.client("eks", endpoint_url=services.endpoint)
        installed = command("install", "--stack-name", "provider", "-pPassRoleArns=*")
        assert installed.returncode == 0, installed.stdout
        self.token = Stack(self.stacks, "provider").outputs["ServiceToken"]

    def add_cluster(self, name):
        """It takes no access entries, since ministack cannot deploy one."""
        role = "arn:aws:iam::123456789012:role/cluster"
        self._eks.create_cluster(name=name, version="1.33", roleArn=role, resourcesVpcConfig={})
        overrides = {
            "endpoint": self.plane.url,
            "certificateAuthority": {"data": base64.b64encode(self.plane.ca_pem.encode()).decode()},
            "accessConfig": {"authenticationMode": "CONFIG_MAP"},
        }
        with self.services.lock:
            self.services.cluster_overrides[name] = overrides
            self.services.eks.clusters_with_pods.add(name)
            self._managers.append(NodeManager(self.services.eks, name, self.kubelets))

    def connect(self, cluster):
        """Returns the entry for aws-auth that it prints."""
        connected = command("connect", cluster)
        assert connected.returncode == 0, connected.stdout
        (entry,) = yaml.safe_load(connected.stdout.partition("aws-auth:\n")[2].partition("Give the agent")[0])
        return entry

    def map_role(self, cluster, entry):
        self._authenticator.entries = {**self._authenticator.entries, cluster: entry}

    def apply_rbac(self, cluster):
        self.admin.apply(*yaml.safe_load_all(command("connect", cluster, "--print-rbac").stdout))

    def follow_groups(self):
        with self.services.lock:
            self.services.forget_deleted_groups()
            for manager in self._managers:
                manager.follow_groups(time.time())


class Scene:
    """One story's stack, group and namespace. Its pods run only on its own nodes."""

    def __init__(self, world, name, cluster, **values):
        self.world, self.name, self.cluster = world, name, cluster
        self.old, self.new = f"{name}-old", f"{name}-new"
        world.relay.clusters |= dict.fromkeys((self.old, self.new), cluster)
        self.stack = MacroStack(world.stacks, name, "nodegroup-watched")
        defaults = {
            "Group": self.old,
            "Release": OLD_RELEASE,
            "Nodes": "2",
            "AtOnce": "2",
            "Fails": "no",
            "HasFollower": "no",
        }
        self._values = {"Token": world.token, "Cluster": cluster, "Story": name, **defaults, **values}
        world.admin.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.deploy("CREATE_COMPLETE")
        self.since = time.time()

    def deploy(self, status, **values):
        self.stack.deploy(**{**self._values, **values})
        self.stack.expect(status)
        return self.stack.reasons()

    def plan(self, **values):
        return self.stack.plan(**{**self._values, **values})

    def apply(self, *manifests):
        self.world.admin.apply(*(confined(each, self.name) for each in manifests))

    def await_pods(self, group, **counts):
        """Until each app has so many healthy pods, all on that group."""
        wanted = {app.replace("_", "-"): [group] * count for app, count in counts.items()}
        wait_until(lambda: {app: self.placed(app) for app in wanted} == wanted, f"the pods of {self.name}: {wanted}")

    def start_watching(self):
        """Once every budget has counted its pods."""

        def has_counted(budget):
            return budget["status"].get("currentHealthy") == len(
                self.placed(budget["spec"]["selector"]["matchLabels"]["app"])
            )

        wait_until(lambda: all(map(has_counted, self.world.admin.budgets(self.name))), "the budgets' status")
        self.since = time.time()

    def placed(self, app):
        kubelets = self.world.kubelets
        own = (each for each in kubelets.pods(self.name) if each["metadata"]["labels"]["app"] == app)
        return [kubelets.group_of(each["spec"]["nodeName"]) for each in own if is_healthy(each)]

    @property
    def sightings(self):
        return [each for each in self.world.kubelets.sightings[self.name] if each.at >= self.since]

    def fewest(self, app):
        return min(each.healthy for each in self.sightings if each.app == app)

    def endings(self, app, group):
        return [
            each
            for each in self.sightings
            if each.is_ending and each.app == app and self.world.kubelets.group_of(each.node) == group
        ]

    def ended_nodes(self, group):
        return [at for at, each in self.world.kubelets.removed_nodes if each == group]


def confined(manifest, story):
    manifest = copy.deepcopy(manifest)
    manifest["metadata"]["namespace"] = story
    holder = manifest["spec"].get("jobTemplate", manifest)["spec"]
    if manifest["kind"] != "PodDisruptionBudget":
        spec = holder["template"]["spec"] if "template" in holder else holder
        spec["nodeSelector"] = {**spec.get("nodeSelector", {}), STORY_LABEL: story}
    return manifest


@contextmanager
def running(scratch):
    with ExitStack() as stack:
        relay = Relay()
        relayed = stack.enter_context(loopback.serving(relay.respond, in_parallel=True))
        services = stack.enter_context(
            emulator.running(scratch, AWS_ENDPOINT_URL_LAMBDA=relayed, AWS_ENDPOINT_URL_CLOUDFORMATION=relayed)
        )
        relay.target, services.eks.node_seconds = services.endpoint, NodeSeconds(to_start=1, to_stop=5, to_join=1)
        services.eks.wind_down_after_drain = 3
        authenticator = Authenticator(os.environ["AWS_SECRET_ACCESS_KEY"])
        plane = stack.enter_context(control_plane.running(scratch, authenticator))
        world = World(services, plane, stack.enter_context(Kubelets(plane.admin).running()), authenticator, relay)
        is_over = threading.Event()

        def follow():
            while not is_over.wait(0.3):
                world.follow_groups()

        following = threading.Thread(target=follow)
        following.start()
        stack.callback(following.join)
        stack.callback(is_over.set)
        yield world
