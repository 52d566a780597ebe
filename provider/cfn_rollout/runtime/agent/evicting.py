"""Empties one batch of nodes. It tries again within the call, so that the pods set the pace and not the polls."""

import time
from collections.abc import Sequence
from dataclasses import replace

from cfn_rollout.runtime.agent import budgets
from cfn_rollout.runtime.agent.kubernetes import Kubernetes
from cfn_rollout.runtime.agent.objects import Node, Pod
from cfn_rollout.runtime.agent.questions import Evict, Evictions, NotReadyToEvict, Remaining
from cfn_rollout.runtime.agent.workloads import Workloads

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5
_PAUSE_SHARE = 1 / 40
# For this long after an eviction, a workload that lacks a pod may not have made the successor yet.
_SUCCESSOR_LAG = 3
_MOST_EXAMPLES = 3


def evict(cluster: Kubernetes, question: Evict) -> Evictions:
    return _Call(cluster, question).answer()


def must_go(pod: Pod, question: Evict, now: float) -> bool:
    is_there = pod.is_shutting_down(now) or not pod.is_terminating
    return is_there and not pod.stays_on_its_node and (question.includes_tolerating or not pod.tolerates_our_taint)


def not_ready(
    question: Evict, source: Sequence[Node], target: Sequence[Node], pods: Sequence[Pod]
) -> NotReadyToEvict | None:
    """`pods` are those of the batch."""
    zone_of, ready = {each.name: each.zone for each in source}, [each for each in target if each.is_ready]
    needed = {zone_of[each.node] for each in pods if question.spans_all_zones or each.is_tied_to_its_zone}
    found = NotReadyToEvict(
        sum(not each.has_our_taint for each in source),
        max(question.target_nodes - len(ready), 0),
        tuple(sorted(needed.intersection(question.zones) - {each.zone for each in ready})),
    )
    return None if found == NotReadyToEvict() else found


class _Call:
    def __init__(self, cluster: Kubernetes, question: Evict) -> None:
        self._cluster, self._question = cluster, question
        self._ends, self._evicted_at = time.time() + question.seconds, question.evicted_at
        self._source, self._target = cluster.nodes(question.source), cluster.nodes(question.health.group)
        self._batch = {each.name for each in self._source if question.after_node < each.name <= question.last_node}
        self._evicted_workloads: set[str] = set()
        self._protected: dict[str, None] = {}

    def answer(self) -> Evictions:
        pods = self._pods_of_batch()
        if found := not_ready(self._question, self._source, self._target, pods):
            return Evictions(found, evicted_at=self._evicted_at)
        while pods:
            began = time.time()
            self._evict_all(pods)
            has_time = self._pause(began)
            pods = self._pods_of_batch()
            if not has_time:
                break
        remaining = self._remaining(pods)
        while True:
            began = time.time()
            answer, awaits_successor = self._look_at_cluster()
            is_settled = answer.health.stuck or not (answer.health.starting or awaits_successor)
            if pods or is_settled or not (self._pause(began) or awaits_successor):
                return replace(answer, remaining=remaining)

    def _pods_of_batch(self) -> list[Pod]:
        question, now = self._question, time.time()
        pods = [
            pod
            for node in sorted(self._batch)
            for pod in self._cluster.pods(node)
            if must_go(pod, question, now) and pod.created <= question.made_before
        ]
        # An empty node need not be asked about again.
        self._batch = {each.node for each in pods}
        return pods

    def _evict_all(self, pods: Sequence[Pod]) -> None:
        refused: set[tuple[str, bool]] = set()
        for pod in (each for each in pods if not each.is_terminating):
            if pod.is_protected and self._question.spares_protected:
                self._protected[str(pod)] = None
            # Its siblings would be refused too. A pod that is not Ready goes by other rules.
            elif (kind := (pod.workload or str(pod), pod.is_ready)) in refused or not self._cluster.evict(pod):
                refused.add(kind)
            else:
                self._evicted_at = time.time()
                self._evicted_workloads.add(pod.workload or "")
                self._protected |= {str(pod): None} if pod.is_protected else {}

    def _pause(self, round_began: float) -> bool:
        """At least as long as the round took, to spare a large cluster. False if the time is up."""
        now = time.time()
        quiet = (now - self._evicted_at) * _PAUSE_SHARE
        time.sleep(max(min(max(quiet, now - round_began), _LONGEST_PAUSE, self._ends - now), _SHORTEST_PAUSE))
        return time.time() < self._ends

    def _remaining(self, pods: Sequence[Pod]) -> Remaining:
        staying = [each for each in pods if not each.is_terminating]
        all_budgets = budgets.Budgets(self._cluster.budgets() if staying else ())
        blockers = list(map(all_budgets.blocker, staying))
        return Remaining(
            tuple(map(str, staying[:_MOST_EXAMPLES])),
            tuple(str(each) for each in pods if each.is_terminating)[:_MOST_EXAMPLES],
            budgets.examples(blockers)[:_MOST_EXAMPLES],
            all(each and (each.is_permanent or not pod.is_ready) for pod, each in zip(staying, blockers, strict=True)),
            all(each.tolerates_our_taint for each in staying),
        )

    def _look_at_cluster(self) -> tuple[Evictions, bool]:
        """Also whether a pod that was just evicted has no successor yet."""
        question, now, source = self._question, time.time(), {each.name for each in self._source}
        workloads, occupied, to_empty = Workloads({each.name for each in self._target}, now), set(), set()
        for pod in self._cluster.pods():
            workloads.add(pod)
            if pod.node in source and must_go(pod, question, now):
                occupied |= set() if pod.tolerates_our_taint else {pod.node}
                if pod.node > question.last_node and (
                    pod.created <= question.made_before or not question.includes_tolerating
                ):
                    to_empty.add(pod.node)
        next_batch, before = sorted(to_empty)[: question.at_once], question.health.ready
        answer = Evictions(
            protected=tuple(self._protected)[:_MOST_EXAMPLES],
            evicted_at=self._evicted_at,
            health=workloads.health(before, question.health.excused),
            nodes=len(source),
            empty_nodes=len(source - occupied),
            next_last_node=next_batch[-1] if next_batch else "",
            later_nodes=len(to_empty) - len(next_batch),
        )
        lacks_pods = any(workloads.size(each) < before.get(each, 0) for each in self._evicted_workloads)
        return answer, lacks_pods and now < self._evicted_at + _SUCCESSOR_LAG
