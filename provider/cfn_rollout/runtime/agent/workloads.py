"""Counts each workload's pods, and compares that with an earlier count. Pure."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cfn_rollout.runtime.agent.objects import Pod
from cfn_rollout.runtime.agent.questions import STUCK_AFTER, Health, UnreadyPod

_MOST_EXAMPLES = 10


@dataclass
class _Count:
    ready: int = 0
    # Pods that may yet be Ready.
    starting: int = 0
    is_on_group: bool = False
    is_daemon_set: bool = False
    a_starting_pod: UnreadyPod | None = None
    a_stuck_pod: UnreadyPod | None = None
    # Whether such a pod is on the group, or has no node.
    starts_here: bool = False
    is_stuck_here: bool = False


class Workloads:
    """Takes pods one by one, and keeps none."""

    def __init__(self, nodes_of_group: Collection[str], now: float) -> None:
        self._nodes, self._now = nodes_of_group, now
        self._counts: dict[str, _Count] = defaultdict(_Count)

    def add(self, pod: Pod) -> None:
        is_daemon_set = pod.owner_kind == "DaemonSet"
        # A DaemonSet's size follows the nodes of all groups, so only those of this one count.
        if (workload := pod.workload) is None or (is_daemon_set and pod.intended_node not in self._nodes):
            return
        count, is_on_group = self._counts[workload], pod.node in self._nodes
        count.is_on_group, count.is_daemon_set = count.is_on_group or is_on_group, is_daemon_set
        if pod.is_steady(self._now):
            count.ready += 1
            return
        # A ReplicaSet makes the successor at once. Other controllers wait for the pod to go.
        if pod.is_terminating and (pod.owner_kind == "ReplicaSet" or not pod.is_shutting_down(self._now)):
            return
        is_here, example = is_on_group or not pod.node, UnreadyPod(str(pod), pod.why_unready)
        if pod.is_terminating or pod.is_ready or self._now < pod.unready_since + STUCK_AFTER:
            count.starting += 1
            count.a_starting_pod, count.starts_here = count.a_starting_pod or example, count.starts_here or is_here
        elif not count.is_stuck_here:
            count.a_stuck_pod, count.is_stuck_here = example, is_here

    def size(self, workload: str) -> int:
        """Its pods that are Ready, or may yet be."""
        count = self._counts.get(workload, _Count())
        return count.ready + count.starting

    def ready_on_group(self) -> dict[str, int]:
        """A DaemonSet that is stuck on some node already would look worse whenever the group shrinks."""
        return {
            workload: count.ready
            for workload, count in self._counts.items()
            if count.is_on_group and count.ready and not (count.is_daemon_set and count.a_stuck_pod)
        }

    def unready(self) -> list[str]:
        found = {name: each for name, each in self._counts.items() if each.a_stuck_pod or each.a_starting_pod}
        return sorted(found, key=lambda name: (not found[name].is_stuck_here, not found[name].starts_here, name))

    def health(self, ready_before: Mapping[str, int], excused: Collection[str] | None) -> Health:
        stuck, starting = [], []
        for workload, count in self._counts.items():
            before, is_suspect = ready_before.get(workload, 0), excused is not None and workload not in excused
            # Starting pods count here, or moving a healthy pod would fail a workload that had a broken one before.
            if count.a_stuck_pod and (self.size(workload) < before or (is_suspect and count.is_stuck_here)):
                stuck.append(count.a_stuck_pod)
            elif count.a_starting_pod and (count.ready < before or (is_suspect and count.starts_here)):
                starting.append(count.a_starting_pod)
        return Health(tuple(stuck[:_MOST_EXAMPLES]), tuple(starting[:_MOST_EXAMPLES]))
