"""What we read from a node, a pod and a disruption budget. Pure."""

import base64
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cfn_rollout.runtime.agent.names import TAINT_KEY
from cfn_rollout.runtime.codec import digest

GROUP_LABEL = "eks.amazonaws.com/nodegroup"
ZONE_LABEL = "topology.kubernetes.io/zone"
HOST_LABEL = "kubernetes.io/hostname"
_WORKLOAD_HASH_LENGTH = 6
_LONGEST_REASON = 200
# By then the kubelet has backed off for five minutes in all.
_RESTARTS_OF_A_CRASH_LOOP = 5
# A container without a readiness probe is Ready for a moment between its crashes.
_RESTARTS_THAT_CAST_DOUBT, _SECONDS_OF_DOUBT = 2, 60
# This long after its grace period, a pod that is still terminating has lost its kubelet.
_OVERDUE = 60

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Node:
    name: str
    zone: str
    is_ready: bool
    is_cordoned: bool
    has_our_taint: bool

    @classmethod
    def read(cls, node: Json) -> "Node":
        spec = node.get("spec", {})
        return cls(
            node["metadata"]["name"],
            node["metadata"].get("labels", {}).get(ZONE_LABEL, ""),
            _condition(node, "Ready").get("status") == "True",
            bool(spec.get("unschedulable")),
            any(each.get("key") == TAINT_KEY for each in spec.get("taints", ())),
        )


@dataclass(frozen=True)
class Budget:
    namespace: str
    name: str
    # None selects nothing, and an empty one everything.
    selector: Json | None
    # Its status is behind its spec, or its controller could not work it out.
    is_unknown: bool
    allowed: int
    needed: int
    healthy: int
    expected: int
    always_allows_unhealthy: bool

    @classmethod
    def read(cls, budget: Json) -> "Budget":
        metadata, spec, status = budget["metadata"], budget.get("spec", {}), budget.get("status", {})
        counts = ("disruptionsAllowed", "desiredHealthy", "currentHealthy", "expectedPods")
        allowed, needed, healthy, expected = (status.get(name, 0) for name in counts)
        return cls(
            metadata["namespace"],
            metadata["name"],
            spec.get("selector"),
            status.get("observedGeneration", 0) < metadata.get("generation", 0)
            or _condition(budget, "DisruptionAllowed").get("reason") == "SyncFailed",
            allowed,
            needed,
            healthy,
            expected,
            spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Pod:
    """Most pods of a cluster are only counted, so each thing is read when it is asked for."""

    def __init__(self, pod: Json) -> None:
        self._pod, self._metadata = pod, pod["metadata"]
        self._spec, self._status = pod.get("spec", {}), pod.get("status", {})
        self.namespace: str = self._metadata["namespace"]
        self.name: str = self._metadata["name"]
        self.labels: Mapping[str, str] = self._metadata.get("labels", {})
        # Empty until it is scheduled.
        self.node: str = self._spec.get("nodeName", "")
        self.phase: str = self._status.get("phase", "Pending")
        self.is_terminating = "deletionTimestamp" in self._metadata
        owners = self._metadata.get("ownerReferences", ())
        self._owner: Json = next((each for each in owners if each.get("controller")), {})
        # Empty for a bare pod.
        self.owner_kind: str = self._owner.get("kind", "")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def uid(self) -> str:
        return str(self._metadata["uid"])

    @property
    def is_ready(self) -> bool:
        return _condition(self._pod, "Ready").get("status") == "True"

    @property
    def stays_on_its_node(self) -> bool:
        """No drain evicts these."""
        is_mirror = "kubernetes.io/config.mirror" in self._metadata.get("annotations", {})
        return is_mirror or self.owner_kind == "DaemonSet" or self.phase in ("Succeeded", "Failed")

    @property
    def runs_to_completion(self) -> bool:
        return self.owner_kind == "Job" or self._spec.get("restartPolicy", "Always") != "Always"

    @property
    def is_protected(self) -> bool:
        """Evicting it loses work, so it gets time to finish. Not `safe-to-evict`, which ordinary add-ons carry."""
        has_asked = self._metadata.get("annotations", {}).get("karpenter.sh/do-not-disrupt") == "true"
        return has_asked or self.runs_to_completion or not self.owner_kind

    @property
    def is_tied_to_its_zone(self) -> bool:
        """It may be, by a volume or a selector."""
        expressions = (each for term in self._required_terms for each in term.get("matchExpressions", ()))
        labels = {*self._spec.get("nodeSelector", {}), *(each["key"] for each in expressions)}
        return ZONE_LABEL in labels or any("persistentVolumeClaim" in each for each in self._spec.get("volumes", ()))

    @property
    def workload(self) -> str | None:
        """None for a pod that nothing keeps running, and for a placeholder that is meant to give way."""
        if self.owner_kind in ("", "Node") or self.runs_to_completion or self._spec.get("priority", 0) < 0:
            return None
        revision = self.labels.get("controller-revision-hash", "")
        return _workload_hash(self.namespace, self.owner_kind, self._owner["name"], revision)

    @property
    def intended_node(self) -> str:
        """A DaemonSet's pod has one before it is scheduled."""
        fields = (each for term in self._required_terms for each in term.get("matchFields", ()))
        return self.node or next((name for each in fields for name in each.get("values", ())), "")

    @property
    def created(self) -> float:
        return _seconds(self._metadata.get("creationTimestamp"))

    def is_steady(self, now: float) -> bool:
        """Ready, and not just between two crashes."""
        if self.is_terminating or not self.is_ready:
            return False
        return self._restarts < _RESTARTS_THAT_CAST_DOUBT or now >= self._readiness_changed + _SECONDS_OF_DOUBT

    def is_shutting_down(self, now: float) -> bool:
        return self.is_terminating and now < _seconds(self._metadata["deletionTimestamp"]) + _OVERDUE

    @property
    def unready_since(self) -> float:
        """A crash loop starts the condition's clock again and again."""
        is_looping = self._restarts >= _RESTARTS_OF_A_CRASH_LOOP and "CrashLoopBackOff" in self._waiting_reasons
        return min(self.created, self._readiness_changed) if is_looping else self._readiness_changed

    @property
    def why_unready(self) -> str:
        """Of a container only the reason's code, since its messages may quote the spec or its output."""
        scheduled = _condition(self._pod, "PodScheduled")
        if not self.node and scheduled.get("status") == "False":
            reason = ": ".join(filter(None, (scheduled.get("reason"), scheduled.get("message"))))
        else:
            reason = next(iter(self._waiting_reasons), "Terminating" if self.is_terminating else "")
        return "".join(each if each.isprintable() else " " for each in reason[:_LONGEST_REASON]).rstrip(". ")

    @property
    def tolerates_our_taint(self) -> bool:
        return any(
            each.get("effect", "") in ("", "NoSchedule")
            and (each.get("operator") == "Exists" or (each.get("key") and not each.get("value")))
            and each.get("key", "") in ("", TAINT_KEY)
            for each in self._spec.get("tolerations", ())
        )

    @property
    def spreads_over_tainted_hosts(self) -> bool:
        return any(
            (each.get("topologyKey"), each.get("whenUnsatisfiable")) == (HOST_LABEL, "DoNotSchedule")
            and each.get("nodeTaintsPolicy") != "Honor"
            for each in self._spec.get("topologySpreadConstraints", ())
        )

    def selects_only(self, label: str, values: set[str]) -> bool:
        """Whether it can run only on nodes whose label has one of these values."""

        def is_confined(term: Json) -> bool:
            return any(
                (each["key"], each["operator"]) == (label, "In") and values.issuperset(each["values"])
                for each in term.get("matchExpressions", ())
            )

        terms = self._required_terms
        return self._spec.get("nodeSelector", {}).get(label) in values or (bool(terms) and all(map(is_confined, terms)))

    @property
    def _required_terms(self) -> Sequence[Json]:
        affinity = self._spec.get("affinity", {}).get("nodeAffinity", {})
        return list(affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ()))

    @property
    def _containers(self) -> list[Json]:
        return [*self._status.get("initContainerStatuses", ()), *self._status.get("containerStatuses", ())]

    @property
    def _restarts(self) -> int:
        return max((int(each.get("restartCount", 0)) for each in self._containers), default=0)

    @property
    def _waiting_reasons(self) -> list[str]:
        return [
            reason for each in self._containers if (reason := each.get("state", {}).get("waiting", {}).get("reason"))
        ]

    @property
    def _readiness_changed(self) -> float:
        condition = _condition(self._pod, "Ready") or _condition(self._pod, "PodScheduled")
        return _seconds(condition.get("lastTransitionTime")) or self.created


def _condition(item: Json, kind: str) -> Json:
    return next((each for each in item.get("status", {}).get("conditions") or () if each.get("type") == kind), {})


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


@functools.lru_cache(maxsize=4096)
def _workload_hash(*parts: str) -> str:
    """Short, to fit in a tag. With as few hex digits, a cluster of 3,000 workloads would often have two alike."""
    return base64.urlsafe_b64encode(bytes.fromhex(digest(parts))).decode()[:_WORKLOAD_HASH_LENGTH]
