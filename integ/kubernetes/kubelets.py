"""All nodes' kubelets, and a record of what a watch on the server showed."""

import math
import sched
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import urllib3

from cfn_rollout.runtime.agent.questions import STUCK_AFTER
from cfn_rollout.sandbox.kubernetes import kubelet
from cfn_rollout.sandbox.kubernetes.kubelet import State
from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL
from integ.kubernetes.client import MERGE, pod_path

_ROOM = {"cpu": "64", "memory": "256Gi", "pods": "1000"}
_START_SECONDS, _STOP_SECONDS = 0.5, 0.2


@dataclass(frozen=True)
class Sighting:
    """A change in a pod's health, or the start of its end."""

    at: float
    app: str
    node: str
    is_ending: bool
    # Of its app, afterwards.
    healthy: int


class Kubelets:
    def __init__(self, client):
        self._client, self._lock = client, threading.Lock()
        self._timers = sched.scheduler()
        self._nodes, self._pods, self._begun = {}, {}, set()
        self._healthy = defaultdict(set)
        # By namespace.
        self.sightings = defaultdict(list)
        self.removed_nodes = []

    @contextmanager
    def running(self):
        is_over = threading.Event()

        def act():
            while not is_over.wait(0.02):
                self._timers.run(blocking=False)

        acting = threading.Thread(target=act)
        threading.Thread(target=self._watch, daemon=True).start()
        acting.start()
        try:
            yield self
        finally:
            is_over.set()
            acting.join()

    def group_of(self, node):
        return self._nodes[node].labels[GROUP_LABEL]

    def pods(self, namespace):
        with self._lock:
            return [each for each in self._pods.values() if each["metadata"]["namespace"] == namespace]

    def put_node(self, node):
        shown, is_new = node.described(), node.name not in self._nodes
        self._nodes[node.name] = node
        if is_new:
            status = {**shown["status"], "capacity": _ROOM, "allocatable": _ROOM}
            self._client.call("POST", "/api/v1/nodes", {**shown, "status": status})
        else:
            self._client.call(
                "PATCH", f"/api/v1/nodes/{node.name}", {key: shown[key] for key in ("metadata", "spec")}, MERGE
            )

    def remove_node(self, name):
        self.removed_nodes.append((time.time(), self.group_of(name)))
        self._client.call("DELETE", f"/api/v1/nodes/{name}")
        for pod in self._on_node(name):
            self._remove(pod)

    def drain(self, name):
        pods = [
            each
            for each in self._on_node(name)
            if each["status"]["phase"] != "Succeeded"
            if all(owner["kind"] != "DaemonSet" for owner in each["metadata"].get("ownerReferences", ()))
        ]
        for pod in (each for each in pods if "deletionTimestamp" not in each["metadata"]):
            self._client.evict(pod)
        return not pods

    def _on_node(self, name):
        return self._client.call("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={name}")["items"]

    def _watch(self):
        with suppress(urllib3.exceptions.HTTPError):
            for event in self._client.watch_pods():
                assert event["type"] != "ERROR", event
                pod, is_gone = event["object"], event["type"] == "DELETED"
                with self._lock:
                    self._pods[pod["metadata"]["uid"]] = pod
                    if is_gone:
                        del self._pods[pod["metadata"]["uid"]]
                if pod["spec"].get("nodeName"):
                    self._react(pod, is_ending=is_gone or "deletionTimestamp" in pod["metadata"])

    def _react(self, pod, *, is_ending):
        metadata, node = pod["metadata"], pod["spec"]["nodeName"]
        app, uid = metadata["labels"]["app"], metadata["uid"]
        healthy, is_first = self._healthy[metadata["namespace"], app], (uid, is_ending) not in self._begun
        self._begun.add((uid, is_ending))
        was_healthy = uid in healthy
        (healthy.add if is_healthy(pod) and not is_ending else healthy.discard)(uid)
        if was_healthy != (uid in healthy) or (is_first and is_ending):
            self.sightings[metadata["namespace"]].append(
                Sighting(time.time(), app, node, is_first and is_ending, len(healthy))
            )
        if is_first and is_ending:
            self._timers.enter(kubelet.seconds(metadata, "stop", _STOP_SECONDS), 0, self._remove, [pod])
        elif is_first:
            starting, running = (
                kubelet.seconds(metadata, "start", _START_SECONDS),
                kubelet.seconds(metadata, "run", math.inf),
            )
            state = kubelet.state_once_started(metadata, self._nodes[node].labels)
            self._timers.enter(starting, 0, self._report, [pod, state])
            if running < math.inf:
                self._timers.enter(starting + running, 0, self._report, [pod, State.SUCCEEDED])

    def _report(self, pod, state):
        """In place of a wait, a pod that crashes says that it has done so for long enough to be stuck."""
        status = kubelet.status(state, time.time() - STUCK_AFTER * (state == State.CRASH))
        self._client.send(
            "PATCH", f"{pod_path(pod)}/status", {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}, MERGE
        )

    def _remove(self, pod):
        self._client.send(
            "DELETE", pod_path(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        )


def is_healthy(pod):
    is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ()))
    return is_ready and "deletionTimestamp" not in pod["metadata"]
