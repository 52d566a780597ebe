"""Which pods a selector picks, and which nodes suit a pod. Room, spread and affinity between pods are not modelled."""

from collections.abc import Callable, Iterable, Mapping

from cfn_rollout.sandbox.kubernetes.kubelet import Json
from cfn_rollout.sandbox.kubernetes.objects import Node

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    expressions = [*_as_expressions(selector.get("matchLabels") or {}), *(selector.get("matchExpressions") or ())]
    return all(_is_true(each, labels) for each in expressions)


def suits(node: Node, spec: Json, is_judged: Callable[[str], bool]) -> bool:
    """A demand on a label that is not judged counts as met."""

    def meets(expressions: Iterable[Json]) -> bool:
        return all(_is_true(each, node.labels) for each in expressions if is_judged(each["key"]))

    required = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    terms = required["nodeSelectorTerms"] if required else [{}]
    taints = [*node.taints, *[_CORDON] * node.is_cordoned]
    return (
        all(_is_tolerated(each, spec.get("tolerations", ())) for each in taints if each["effect"] != "PreferNoSchedule")
        and meets(_as_expressions(spec.get("nodeSelector", {})))
        and any(meets(term.get("matchExpressions", ())) for term in terms)
    )


def _as_expressions(labels: Mapping[str, str]) -> list[Json]:
    return [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]


def _is_true(expression: Json, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values") or ()
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "DoesNotExist":
            return value is None
    # Gt and Lt count as Exists.
    return value is not None


def _is_tolerated(taint: Json, tolerations: Iterable[Json]) -> bool:
    for each in tolerations:
        if each.get("effect") and each["effect"] != taint["effect"]:
            continue
        if each.get("key") and each["key"] != taint["key"]:
            continue
        if each.get("operator") == "Exists" or (each.get("key") and each.get("value", "") == taint.get("value", "")):
            return True
    return False
