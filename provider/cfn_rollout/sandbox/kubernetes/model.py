"""One cluster's pods: controllers make them, the scheduler places them, and evictions and lost nodes end them."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus

from cfn_rollout.sandbox.kubernetes import kubelet, matching
from cfn_rollout.sandbox.kubernetes.budgets import Budget, answer_to_eviction
from cfn_rollout.sandbox.kubernetes.kubelet import Json, State
from cfn_rollout.sandbox.kubernetes.objects import DAEMON_SET, JOB, REPLICA_SET, ZONE_LABEL, Controller, Node, Pod
from cfn_rollout.sandbox.services.base import scrambled

_START_SECONDS, _STOP_SECONDS, _GRACE_PERIOD = 10, 5, 30


@dataclass(frozen=True)
class Ending:
    """A pod was evicted, or went with its node."""

    at: float
    pod: str
    node: str
    is_eviction: bool
    # It was healthy, and its budget would not have let it go.
    breaks_budget: bool = False


class Model:
    def __init__(self, now: float) -> None:
        self.now = now
        self.nodes: dict[str, Node] = {}
        self.pods: dict[str, Pod] = {}
        self.controllers: list[Controller] = []
        self.budgets: dict[str, Budget] = {}
        self.is_judged: Callable[[str], bool] = lambda _: True
        # Nodes that take a pod only if no other does.
        self.last_resorts: set[str] = set()
        self.endings: list[Ending] = []
        # Each change in a controller's number of Ready pods.
        self.ready_counts: dict[Controller, list[tuple[float, int]]] = defaultdict(list)
        self._on_node: dict[str, dict[str, Pod]] = defaultdict(dict)
        self._budgets_of: dict[Pod, list[Budget]] = {}
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = itertools.count()
        self._have_nodes_changed = False

    def run_until(self, now: float) -> None:
        if self._have_nodes_changed:
            self._have_nodes_changed = False
            for controller in (each for each in self.controllers if each.kind == DAEMON_SET):
                self.reconcile(controller)
            for pod in self.pods_on(""):
                self._schedule(pod)
        while self._timers and self._timers[0][0] <= now:
            self.now, _, action = heapq.heappop(self._timers)
            action()
        self.now = max(self.now, now)

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.now + seconds, next(self._serial), action))

    def put_node(self, node: Node) -> None:
        self.nodes[node.name], self._have_nodes_changed = node, True

    def remove_node(self, name: str) -> None:
        del self.nodes[name]
        for pod in self.pods_on(name):
            if pod.deleted is None and pod.kind != DAEMON_SET:
                is_held = answer_to_eviction(pod, self._budgets_of[pod]) != HTTPStatus.CREATED
                self.endings.append(Ending(self.now, str(pod), name, False, is_held and pod.is_healthy))
            self.remove_pod(pod)

    def pods_on(self, node: str) -> list[Pod]:
        return list(self._on_node[node].values())

    def put_budget(self, namespace: str, name: str, spec: Json | None) -> None:
        """Without a spec, it is deleted."""
        budget = Budget(namespace, name, spec or {})
        if earlier := self.budgets.pop(str(budget), None):
            for pod in earlier.pods:
                self._budgets_of[pod].remove(earlier)
        if spec is not None:
            self.budgets[str(budget)] = budget
            for pod in self.pods.values():
                self._join(pod, budget)

    def add_pod(self, namespace: str, name: str, template: Json, controller: Controller | None) -> Pod:
        """It has no node yet."""
        pod = Pod(namespace, name, scrambled(str(next(self._serial))), template, controller, self.now, changed=self.now)
        self.pods[str(pod)] = self._on_node[""][str(pod)] = pod
        self._budgets_of[pod] = []
        for budget in self.budgets.values():
            self._join(pod, budget)
        if controller:
            controller.pods[name] = pod
        return pod

    def start_pod(self, namespace: str, name: str, template: Json, controller: Controller | None = None) -> None:
        self._schedule(self.add_pod(namespace, name, template, controller))

    def move(self, pod: Pod, node: str) -> None:
        self._on_node[node][str(pod)] = self._on_node[pod.node].pop(str(pod))
        pod.node = node

    def set_state(self, pod: Pod, state: State) -> None:
        if self.pods.get(str(pod)) is pod and pod.deleted is None:
            pod.changed = self.now if State.READY in (state, pod.state) else pod.changed
            pod.state = state
            self._count_ready(pod)

    def evict(self, pod: Pod, *, is_dry_run: bool = False) -> HTTPStatus:
        answer = answer_to_eviction(pod, self._budgets_of[pod])
        if answer == HTTPStatus.CREATED and pod.deleted is None and not is_dry_run:
            self.endings.append(Ending(self.now, str(pod), pod.node, True))
            self.delete_pod(pod)
        return answer

    def delete_pod(self, pod: Pod) -> None:
        pod.deleted = self.now + pod.spec.get("terminationGracePeriodSeconds", _GRACE_PERIOD)
        self.after(kubelet.seconds(pod.metadata, "stop", _STOP_SECONDS), lambda: self.remove_pod(pod))
        self._after_change(pod)

    def remove_pod(self, pod: Pod) -> None:
        if self.pods.get(str(pod)) is not pod:
            return
        del self.pods[str(pod)], self._on_node[pod.node][str(pod)]
        for budget in self._budgets_of.pop(pod):
            budget.pods.remove(pod)
        if pod.controller:
            del pod.controller.pods[pod.name]
        self._after_change(pod)

    def reconcile(self, controller: Controller) -> None:
        """Makes the pods that it lacks."""
        for name, node in list(self._lacking(controller)):
            pod = self.add_pod(controller.namespace, name, controller.template, controller)
            if node:
                self._bind(pod, node)
            else:
                self._schedule(pod)

    def _lacking(self, controller: Controller) -> Iterator[tuple[str, str]]:
        """Each one's name, and a DaemonSet's node."""
        pods = controller.pods.values()
        if controller.kind == DAEMON_SET:
            taken = {each.node for each in pods}
            for node in self.nodes.values() if controller.replicas else ():
                if node.name not in taken and self._suits(node, controller.template["spec"]):
                    yield self._new_name(controller), node.name
        elif controller.kind in (REPLICA_SET, JOB):
            for _ in range(controller.replicas - sum(each.deleted is None for each in pods)):
                yield self._new_name(controller), ""
        else:
            # A successor has its pod's name, and so waits until that has gone.
            numbered = (f"{controller.name}-{number}" for number in itertools.count())
            free = (name for name in numbered if f"{controller.namespace}/{name}" not in self.pods)
            yield from ((name, "") for name in itertools.islice(free, max(controller.replicas - len(pods), 0)))

    def _new_name(self, controller: Controller) -> str:
        return f"{controller.name}-{scrambled(str(next(self._serial)))[:5]}"

    def _schedule(self, pod: Pod) -> None:
        controller, spec = pod.controller, pod.spec
        zone = controller.zones.get(pod.name) if controller else None
        siblings = Counter(each.node for each in controller.pods.values()) if controller else Counter()
        suitable = (
            name
            for name, node in self.nodes.items()
            if zone in (None, node.labels.get(ZONE_LABEL)) and self._suits(node, spec)
        )
        if pod.deleted is None and (
            best := min(
                suitable,
                key=lambda name: (name in self.last_resorts, siblings[name], len(self._on_node[name])),
                default="",
            )
        ):
            self._bind(pod, best)

    def _suits(self, node: Node, spec: Json) -> bool:
        return node.is_ready and matching.suits(node, spec, self.is_judged)

    def _bind(self, pod: Pod, node: str) -> None:
        self.move(pod, node)
        pod.changed, labels = self.now, self.nodes[node].labels
        has_volume = any("persistentVolumeClaim" in each for each in pod.spec.get("volumes", ()))
        if pod.controller and has_volume and self.is_judged(ZONE_LABEL) and ZONE_LABEL in labels:
            pod.controller.zones[pod.name] = labels[ZONE_LABEL]
        starting = kubelet.seconds(pod.metadata, "start", _START_SECONDS)
        self.after(starting, lambda: self.set_state(pod, kubelet.state_once_started(pod.metadata, labels)))
        if (running := kubelet.seconds(pod.metadata, "run", math.inf)) < math.inf:
            self.after(starting + running, lambda: self.set_state(pod, State.SUCCEEDED))

    def _join(self, pod: Pod, budget: Budget) -> None:
        if budget.namespace == pod.namespace and matching.selects(
            budget.spec.get("selector"), pod.metadata.get("labels", {})
        ):
            budget.pods.add(pod)
            self._budgets_of[pod].append(budget)

    def _after_change(self, pod: Pod) -> None:
        self._count_ready(pod)
        if pod.controller:
            self.reconcile(pod.controller)

    def _count_ready(self, pod: Pod) -> None:
        if pod.controller and pod.kind not in (DAEMON_SET, JOB):
            ready = sum(each.is_healthy for each in pod.controller.pods.values())
            self.ready_counts[pod.controller].append((self.now, ready))
