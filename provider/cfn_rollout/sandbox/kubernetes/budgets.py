"""The disruption controller's arithmetic, and the API server's answer to an eviction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from cfn_rollout.sandbox.kubernetes import kubelet
from cfn_rollout.sandbox.kubernetes.kubelet import Json
from cfn_rollout.sandbox.kubernetes.objects import DAEMON_SET, JOB, Pod


@dataclass(frozen=True)
class Status:
    expected: int = 0
    desired: int = 0
    healthy: int = 0
    has_failed: bool = False

    @property
    def allowed(self) -> int:
        return max(self.healthy - self.desired, 0) if self.expected else 0


@dataclass(eq=False)
class Budget:
    namespace: str
    name: str
    spec: Json
    pods: set[Pod] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def status(self) -> Status:
        healthy = sum(each.is_healthy for each in self.pods)
        least, most = self.spec.get("minAvailable"), self.spec.get("maxUnavailable")
        if isinstance(least, int):
            return Status(len(self.pods), least, healthy)
        if least is None and most is None:
            return Status(healthy=healthy)
        controllers = {each.controller for each in self.pods if each.controller}
        if any(each.kind in (DAEMON_SET, JOB) for each in controllers):
            # Neither has a scale.
            return Status(has_failed=True)
        expected = sum(each.replicas for each in controllers)
        desired = _of(expected, least) if most is None else max(expected - _of(expected, most), 0)
        return Status(expected, desired, healthy)

    def described(self) -> dict[str, Any]:
        status = self.status
        reason = "SyncFailed" if status.has_failed else "SufficientPods" if status.allowed else "InsufficientPods"
        return {
            "metadata": {"namespace": self.namespace, "name": self.name, "generation": 1},
            "spec": self.spec,
            "status": {
                "observedGeneration": int(not status.has_failed),
                "conditions": [{"type": "DisruptionAllowed", "status": str(status.allowed > 0), "reason": reason}],
                "disruptionsAllowed": status.allowed,
                "currentHealthy": status.healthy,
                "desiredHealthy": status.desired,
                "expectedPods": status.expected,
            },
        }


def answer_to_eviction(pod: Pod, budgets: Sequence[Budget]) -> HTTPStatus:
    if not budgets or pod.deleted is not None or kubelet.phase(pod.state) != "Running":
        return HTTPStatus.CREATED
    if len(budgets) > 1:
        return HTTPStatus.INTERNAL_SERVER_ERROR
    status, policy = budgets[0].status, budgets[0].spec.get("unhealthyPodEvictionPolicy")
    is_no_loss = not pod.is_healthy and (policy == "AlwaysAllow" or 0 < status.desired <= status.healthy)
    return HTTPStatus.CREATED if is_no_loss or status.allowed else HTTPStatus.TOO_MANY_REQUESTS


def _of(total: int, share: Any) -> int:
    return share if isinstance(share, int) else math.ceil(total * int(share.rstrip("%")) / 100)
