"""Nodes, pods and their controllers, and how the API shows them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.sandbox.kubernetes import kubelet
from cfn_rollout.sandbox.kubernetes.kubelet import Json, State, timestamp

GROUP_LABEL = "eks.amazonaws.com/nodegroup"
RELEASE_LABEL = "eks.amazonaws.com/nodegroup-image"
TEMPLATE_VERSION_LABEL = "eks.amazonaws.com/sourceLaunchTemplateVersion"
ZONE_LABEL = "topology.kubernetes.io/zone"
HOST_LABEL = "kubernetes.io/hostname"
DAEMON_SET, JOB, REPLICA_SET, STATEFUL_SET = "DaemonSet", "Job", "ReplicaSet", "StatefulSet"


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: tuple[Json, ...] = ()
    is_cordoned: bool = False
    is_ready: bool = True

    def described(self) -> dict[str, Any]:
        return {
            "metadata": {"name": self.name, "labels": dict(self.labels)},
            "spec": {"taints": list(self.taints), "unschedulable": self.is_cordoned},
            "status": {"conditions": [{"type": "Ready", "status": str(self.is_ready)}]},
        }


@dataclass(eq=False)
class Controller:
    kind: str
    namespace: str
    name: str
    # Of its pods: metadata and spec.
    template: Json
    replicas: int = 1
    pods: dict[str, "Pod"] = field(default_factory=dict)
    # By pod, the zone of its volume.
    zones: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(eq=False)
class Pod:
    namespace: str
    name: str
    uid: str
    template: Json
    controller: Controller | None
    created: float
    node: str = ""
    state: State = State.STARTING
    # When its readiness last changed.
    changed: float = 0
    # Once it is terminating, when its grace period ends.
    deleted: float | None = None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def metadata(self) -> Json:
        return dict(self.template.get("metadata", {}))

    @property
    def spec(self) -> Json:
        return dict(self.template["spec"])

    @property
    def kind(self) -> str:
        """Of its controller."""
        return self.controller.kind if self.controller else ""

    @property
    def is_healthy(self) -> bool:
        return self.state == State.READY and self.deleted is None

    def described(self) -> dict[str, Any]:
        own = {"namespace": self.namespace, "name": self.name, "uid": self.uid}
        metadata = {**self.metadata, **own, "creationTimestamp": timestamp(self.created)}
        if self.controller:
            metadata["ownerReferences"] = [{"kind": self.kind, "name": self.controller.name, "controller": True}]
        if self.deleted is not None:
            metadata["deletionTimestamp"] = timestamp(self.deleted)
        if self.node:
            status = kubelet.status(self.state, self.changed)
            return {"metadata": metadata, "spec": {**self.spec, "nodeName": self.node}, "status": status}
        why = {"reason": "Unschedulable", "message": "no node suits it", "lastTransitionTime": timestamp(self.created)}
        status = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", **why}]}
        return {"metadata": metadata, "spec": self.spec, "status": status}
