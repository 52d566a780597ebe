"""`rehearse --pods`: a cluster's own nodes, pods and budgets, as kubectl lists them, put into the sandbox."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START
from cfn_rollout.sandbox.kubernetes import kubelet, matching
from cfn_rollout.sandbox.kubernetes.clusters import Cluster
from cfn_rollout.sandbox.kubernetes.kubelet import Json, State
from cfn_rollout.sandbox.kubernetes.model import Model
from cfn_rollout.sandbox.kubernetes.objects import DAEMON_SET, GROUP_LABEL, HOST_LABEL, Controller, Node, Pod
from cfn_rollout.templates.reading import Unreadable, read_text

LARGEST_FILE = 256 * 1024**2
ASSUMPTION = (
    "Each node has room for any pod, in any zone, and a pod that was Ready is so again 10 seconds after it has moved."
)
WITHOUT_FILE = "The cluster has no agent, which WatchPods needs. To stand for one: --pods FILE"
_HOW_TO_MAKE = "Make it with: kubectl get nodes,pods,pdb --all-namespaces -o json"
# All else is dropped at once, environment values above all.
_KEPT_OF_SPEC = ("affinity", "nodeSelector", "priority", "restartPolicy", "tolerations", "topologySpreadConstraints")
_KEPT_ANNOTATIONS = ("karpenter.sh/do-not-disrupt", "kubernetes.io/config.mirror")
# Whatever is unready in the file has been so for long.
_AGE = 86400


@dataclass(frozen=True)
class ListedPod:
    namespace: str
    name: str
    node: str
    # The kind and the name of its controller.
    owner: tuple[str, str] | None
    state: State
    template: Json


@dataclass(frozen=True)
class Listing:
    nodes: Sequence[Node]
    pods: Sequence[ListedPod]
    # Each one's namespace, name and spec.
    budgets: Sequence[tuple[str, str, Json]]

    @property
    def groups(self) -> list[str]:
        return sorted({each.labels[GROUP_LABEL] for each in self.nodes if GROUP_LABEL in each.labels})


def read(path: Path) -> Listing:
    try:
        document = json.loads(read_text(path, LARGEST_FILE))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path}: not JSON ({error}). {_HOW_TO_MAKE}") from error
    items = document.get("items") if isinstance(document, dict) else None
    if not isinstance(items, list):
        raise Unreadable(f"{path}: not a list of Kubernetes objects. {_HOW_TO_MAKE}")
    try:
        listing = _listing(items)
        _try_out(listing)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks the field {error}" if isinstance(error, KeyError) else "a field has another type"
        raise Unreadable(f"{path}: an object is not as Kubernetes writes it: {cause}. {_HOW_TO_MAKE}") from error
    if not listing.nodes:
        raise Unreadable(f"{path}: it lists no nodes, which tell the group that a pod runs on. {_HOW_TO_MAKE}")
    return listing


def _listing(items: Sequence[Json]) -> Listing:
    by_kind = defaultdict(list)
    for each in items:
        by_kind[each["kind"]].append(each)
    nodes = list(map(_node, by_kind["Node"]))
    names = {each.name for each in nodes}
    pods = (
        _pod(each)
        for each in by_kind["Pod"]
        if each.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        if "deletionTimestamp" not in each["metadata"]
    )
    return Listing(
        nodes,
        list({(each.namespace, each.name): each for each in pods if each.node in names or not each.node}.values()),
        [(*_names(each), dict(each["spec"])) for each in by_kind["PodDisruptionBudget"]],
    )


def _names(item: Json) -> tuple[str, str]:
    return str(item["metadata"]["namespace"]), str(item["metadata"]["name"])


def _node(node: Json) -> Node:
    metadata, spec = node["metadata"], node.get("spec", {})
    labels = {key: str(value) for key, value in metadata.get("labels", {}).items()}
    return Node(
        str(metadata["name"]), labels, tuple(spec.get("taints", ())), bool(spec.get("unschedulable")), _is_ready(node)
    )


def _pod(pod: Json) -> ListedPod:
    metadata, spec = pod["metadata"], pod["spec"]
    is_running = pod.get("status", {}).get("phase") == "Running"
    state = State.READY if _is_ready(pod) else State.UNREADY if is_running else State.PENDING
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key in _KEPT_ANNOTATIONS}
    template = {
        "metadata": {"labels": dict(metadata.get("labels", {})), "annotations": {**annotations, kubelet.STATE: state}},
        "spec": {key: spec[key] for key in _KEPT_OF_SPEC if key in spec},
    }
    owners = (each for each in metadata.get("ownerReferences", ()) if each.get("controller"))
    owner = next(((str(each["kind"]), str(each["name"])) for each in owners), None)
    return ListedPod(*_names(pod), str(spec.get("nodeName", "")), owner, state, template)


def _is_ready(item: Json) -> bool:
    conditions = item.get("status", {}).get("conditions") or ()
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _try_out(listing: Listing) -> None:
    """So that a field of the wrong shape fails now, and not in the middle of the rehearsal."""
    model, tainted = Model(START), Node("", {}, ({"key": "", "effect": "NoSchedule"},))
    _load(model, listing)
    for budget in model.budgets.values():
        budget.described()
    for node in listing.nodes:
        matching.suits(node, {"tolerations": [{"key": "?"}]}, bool)
    for pod, node in itertools.product(listing.pods, (Node("", {}), tainted)):
        matching.suits(node, pod.template["spec"], bool)


def _load(model: Model, listing: Listing) -> None:
    for node in listing.nodes:
        model.put_node(node)
        model.last_resorts.add(node.name)
    for budget in listing.budgets:
        model.put_budget(*budget)
    controllers: dict[tuple[str, ...], Controller] = {}
    # A controller makes its new pods like its first, which is a Ready one if it has any.
    for listed in sorted(listing.pods, key=lambda each: each.state != State.READY):
        controller = None
        if listed.owner:
            new = Controller(listed.owner[0], listed.namespace, listed.owner[1], listed.template, replicas=0)
            controller = controllers.setdefault((listed.namespace, *listed.owner), new)
            # A mirror pod goes with its node.
            controller.replicas += controller.kind != "Node"
        pod = model.add_pod(listed.namespace, listed.name, listed.template, controller)
        model.move(pod, listed.node)
        model.set_state(pod, listed.state)
        pod.created = pod.changed = model.now - _AGE
    model.controllers += controllers.values()


class Pods:
    """Each cluster gets an agent and the whole listing. A group takes its listed nodes' pods once it has nodes."""

    def __init__(self, box: Sandbox, listing: Listing) -> None:
        self._box, self._listing = box, listing
        self._matched: set[tuple[str, str]] = set()
        self._group_labels = {GROUP_LABEL, HOST_LABEL}
        box.kubernetes.fill = self._fill

    def _fill(self, name: str, cluster: Cluster, model: Model) -> None:
        self._box.agents.connect(name)
        _load(model, self._listing)
        # The sandbox's nodes lack the labels that the kubelet and user data give.
        model.is_judged = self._group_labels.__contains__
        cluster.on_nodes = lambda model: self._move_in(name, model)

    def _move_in(self, cluster: str, model: Model) -> None:
        for reference in (each for each in self._box.eks.group_names if each.startswith(f"{cluster}/")):
            self._group_labels.update(self._box.eks.group(reference).values.get("labels", {}))
            group = reference.partition("/")[2]
            listed = self._listed_as(group)
            if listed is None or (cluster, listed) in self._matched:
                continue
            own = [
                name
                for name, each in model.nodes.items()
                if name not in model.last_resorts and each.labels[GROUP_LABEL] == group
            ]
            if own:
                self._matched.add((cluster, listed))
                theirs = [each.name for each in self._listing.nodes if each.labels.get(GROUP_LABEL) == listed]
                _take_over(model, dict(zip(theirs, itertools.cycle(own))), {listed: group})

    def _listed_as(self, group: str) -> str | None:
        """CloudFormation ends a name that it makes up with a random part."""
        listed, stem = self._listing.groups, group.rpartition("-")[0]
        if group in listed:
            return group
        is_made_up = any(stem == name[:40] for stack in self._box.stacks for name in stack.resource_statuses)
        return next((each for each in listed if is_made_up and each.startswith(stem)), None)

    def mismatch(self) -> Iterator[str]:
        if not self._matched:
            listed = ", ".join(self._listing.groups) or "none"
            made = ", ".join(self._box.eks.every_group_made) or "none"
            yield f"--pods: the file has nodes of no group of the rehearsal. It has {listed}, and the rehearsal {made}."


def _take_over(model: Model, nodes: Mapping[str, str], groups: Mapping[str, str]) -> None:
    """Selectors that name the listed nodes and group then name the sandbox's."""
    for old, new in nodes.items():
        for pod in model.pods_on(old):
            if pod.kind != DAEMON_SET:
                model.move(pod, new)
        model.remove_node(old)
    holders: list[Pod | Controller] = [*model.pods.values(), *model.controllers]
    for each in holders:
        each.template = {
            **each.template,
            "spec": _renamed(each.template["spec"], {GROUP_LABEL: groups, HOST_LABEL: nodes}),
        }


def _renamed(value: Any, names: Mapping[str, Mapping[str, str]]) -> Any:
    """`names` has the new value for each old one, by label."""
    if isinstance(value, list):
        return [_renamed(each, names) for each in value]
    if not isinstance(value, dict):
        return value
    if "values" in value and value.get("key") in names:
        return {**value, "values": [names[value["key"]].get(each, each) for each in value["values"]]}
    return {key: names[key].get(each, each) if key in names else _renamed(each, names) for key, each in value.items()}


def ready(box: Sandbox) -> list[list[float]]:
    """How many pods of workloads were Ready, at each change. Those of DaemonSets and Jobs do not count."""
    steps: Counter[float] = Counter()
    for cluster in box.kubernetes.with_pods.values():
        for counts in cluster.model.ready_counts.values():
            for (_, before), (at, after) in itertools.pairwise([(0, 0), *counts]):
                steps[at] += after - before
    moments = sorted(at for at, change in steps.items() if change)
    totals = itertools.accumulate(steps[at] for at in moments)
    return [[round(at - START, 2), total] for at, total in zip(moments, totals, strict=True)]


def ended_against_budgets(box: Sandbox, since: float) -> list[str]:
    endings = (each for cluster in box.kubernetes.with_pods.values() for each in cluster.model.endings)
    return [each.pod for each in endings if each.breaks_budget and each.at >= since]
