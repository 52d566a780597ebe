"""EKS's side of a cluster: instances join as nodes, and are drained before they go. It can drive a real server too."""

from typing import Protocol

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.sandbox.kubernetes import objects
from cfn_rollout.sandbox.kubernetes.objects import Node
from cfn_rollout.sandbox.services import eks_nodes
from cfn_rollout.sandbox.services.eks import Eks


class Nodes(Protocol):
    def put_node(self, node: Node) -> None: ...

    def remove_node(self, name: str) -> None: ...

    def drain(self, name: str) -> bool:
        """Evicts what it can, once. Whether the node is empty."""


class NodeManager:
    def __init__(self, eks: Eks, cluster: str, server: Nodes) -> None:
        self._eks, self._cluster, self._server = eks, cluster, server
        self._nodes: dict[str, Node] = {}
        # By update and node, when a roll began to drain it.
        self._draining_since: dict[tuple[str, str], float] = {}

    @property
    def groups(self) -> list[str]:
        return [each for each in self._eks.group_names if each.startswith(f"{self._cluster}/")]

    def follow_groups(self, now: float) -> None:
        wanted, leaving = {}, []
        for group in self.groups:
            fleet, taints = self._eks.fleet(group), self._taints(group)
            never_joins = self._eks.group(group).was_born_empty and self._eks.launch_failure(group)
            for instance in fleet.instances(now):
                is_known, is_leaving = name_of(instance) in self._nodes, instance.state == "Terminating"
                if is_known or (instance.state == "InService" and instance.joins <= now and not never_joins):
                    is_cordoned = is_leaving or fleet.is_being_replaced(instance, now)
                    wanted[name_of(instance)] = Node(
                        name_of(instance), self._labels(group, instance), taints, is_cordoned
                    )
                    leaving += [name_of(instance)] * is_leaving
        for node in (each for each in wanted.values() if each != self._nodes.get(each.name)):
            self._server.put_node(node)
        for name in (each for each in self._nodes if each not in wanted):
            self._server.remove_node(name)
        self._nodes = wanted
        # These go when their time is up, empty or not.
        for name in leaving:
            self._server.drain(name)
        for group in self.groups:
            self._drain_for_roll(group, now)

    def _drain_for_roll(self, group: str, now: float) -> None:
        fleet = self._eks.fleet(group)
        if (roll := self._eks.running_roll(group)) is None or not fleet.has_nodes_to_drain:
            return
        batch = [name_of(each) for each in fleet.draining(now)]
        since = self._draining_since.setdefault((roll.id, batch[0]), now) if batch else now
        are_empty = [self._server.drain(name) for name in batch if name in self._nodes]
        is_overdue = now >= since + estimates.EVICTION_LIMIT
        if all(are_empty) or (is_overdue and roll.request.get("force")):
            fleet.let_go(len(batch))
        elif is_overdue:
            self._eks.end_roll(roll, now, "PodEvictionFailure")
            return
        if not roll.error and fleet.has_nodes_to_drain:
            self._eks.end_roll(roll, max(roll.ends, now + self._eks.wind_down_after_drain))

    def _labels(self, group: str, instance: eks_nodes.Node) -> dict[str, str]:
        own = {
            objects.GROUP_LABEL: group.partition("/")[2],
            objects.HOST_LABEL: name_of(instance),
            objects.ZONE_LABEL: instance.zone,
            objects.RELEASE_LABEL: instance.release,
            objects.TEMPLATE_VERSION_LABEL: instance.template_version,
        }
        return {
            **self._eks.group(group).values.get("labels", {}),
            **{key: value for key, value in own.items() if value},
        }

    def _taints(self, group: str) -> tuple[dict[str, str], ...]:
        taints = self._eks.group(group).values.get("taints", ())
        return tuple({**each, "effect": each["effect"].title().replace("_", "")} for each in taints)


def name_of(instance: eks_nodes.Node) -> str:
    return f"{instance.instance_id}.ec2.internal"
