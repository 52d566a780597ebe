"""The clusters that have pods, kept in step with their groups. One that nobody asks for costs nothing."""

from collections.abc import Callable

from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.kubernetes import manifests
from cfn_rollout.sandbox.kubernetes.api import Api
from cfn_rollout.sandbox.kubernetes.kubelet import Json, State
from cfn_rollout.sandbox.kubernetes.model import Model
from cfn_rollout.sandbox.kubernetes.node_manager import NodeManager
from cfn_rollout.sandbox.kubernetes.objects import DAEMON_SET, Node
from cfn_rollout.sandbox.services.eks import Eks

# Seconds between two looks at the groups: while nodes change, and at the least.
_TICK, _SHORTEST_TICK = 10, 1


class Cluster:
    def __init__(self, clock: Clock, eks: Eks, name: str, model: Model) -> None:
        self._clock, self._eks, self._model = clock, eks, model
        self.api, self._manager = Api(self._model), NodeManager(eks, name, self)
        # Runs whenever the nodes have been brought up to date.
        self.on_nodes: Callable[[Model], None] = lambda _: None
        self._looked_at: float | None = None
        self._is_ticking = False

    @property
    def model(self) -> Model:
        """As it stands now."""
        now = self._clock.now()
        self._model.run_until(now)
        if self._looked_at is None or now >= self._looked_at + _SHORTEST_TICK:
            self._looked_at = now
            self._manager.follow_groups(now)
            self.on_nodes(self._model)
            self._model.run_until(now)
        return self._model

    def apply(self, *given: Json) -> None:
        for each in given:
            manifests.apply(self.model, each)

    def delete(self, *given: Json) -> None:
        for each in given:
            manifests.delete(self.model, each)

    def put_node(self, node: Node) -> None:
        self._model.put_node(node)

    def remove_node(self, name: str) -> None:
        self._model.remove_node(name)

    def drain(self, name: str) -> bool:
        pods = [
            each
            for each in self._model.pods_on(name)
            if each.kind not in (DAEMON_SET, "Node") and each.state != State.SUCCEEDED
        ]
        for pod in pods:
            self._model.evict(pod)
        return not pods

    def keep_in_step(self) -> None:
        """Until its groups are at rest. The clock would never stop if it went on."""
        if not self._is_ticking:
            self._is_ticking = True
            self._clock.soon(self._tick)

    def _tick(self) -> None:
        self._looked_at = None
        now = self.model.now
        self._is_ticking = any(self._eks.rests_from(group) + _TICK > now for group in self._manager.groups)
        if self._is_ticking:
            self._clock.sleep(_TICK).callbacks.append(lambda _: self._tick())


class Clusters:
    def __init__(self, clock: Clock, eks: Eks) -> None:
        self._clock, self._eks = clock, eks
        self.with_pods: dict[str, Cluster] = {}
        # If set, each cluster gets pods from it once it has a group.
        self.fill: Callable[[str, Cluster, Model], None] | None = None
        eks.on_change = self._on_change

    def __getitem__(self, name: str) -> Cluster:
        if name not in self.with_pods:
            model = Model(self._clock.now())
            self.with_pods[name] = Cluster(self._clock, self._eks, name, model)
            self._eks.clusters_with_pods.add(name)
            if self.fill:
                self.fill(name, self.with_pods[name], model)
            self.with_pods[name].keep_in_step()
        return self.with_pods[name]

    def _on_change(self, group: str) -> None:
        name = group.partition("/")[0]
        if self.fill or name in self.with_pods:
            self[name].keep_in_step()
