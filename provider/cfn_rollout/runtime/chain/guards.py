"""How many guards a chain gets, and what their Triggers hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from cfn_rollout.runtime.intrinsics import NO_VALUE, function, targets, walk
from cfn_rollout.runtime.nodegroup.guard import refusals
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot, TemplateFacts
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.resource_types import CLUSTERS, STACK

MOST_RESOURCES = 500
# CloudFormation does not resolve these for a custom resource.
_SECRETS = ("{{resolve:secretsmanager:", "{{resolve:ssm-secure:")


def share(wanted: Sequence[int], room: int) -> list[int]:
    """The number of guards for each chain. The longest row gives way first, so each keeps one for as long as it can."""
    counts = list(wanted)
    while sum(counts) > max(room, 0):
        counts[max(range(len(counts)), key=lambda chain: (counts[chain], chain))] -= 1
    return counts


def too_few(count: int, wanted: int) -> str:
    return (
        f"The stack has room for {count} of this group's {wanted} guards, within the limit of {MOST_RESOURCES} "
        "resources. Each gives a rollback an hour to wait for a running roll, so a rollback may now fail for lack "
        "of time. Split the stack, or shorten a timeout."
    )


def too_few_shared(before: int, after: int, shared_seconds: float, nodes: int, roll_seconds: float) -> str:
    return (
        f"This deploy takes the group from {before} to {after} guards, and its rollback has only those that both "
        f"templates share. They wait {in_words(shared_seconds)}, and a roll of {nodes} nodes takes about "
        f"{in_words(roll_seconds)}, so the rollback may fail. First deploy the change of size or time alone."
    )


def link_triggers(snapshot: object, own: object, facts: TemplateFacts) -> object:
    """Without a guard, a fixed snapshot carries the facts."""
    snapshot = snapshot or (Snapshot(0, "", facts=facts).encode() if facts.as_triggers() else None)
    if snapshot is None:
        return own
    return {"Before": snapshot} if own is None else {"Before": snapshot, "Value": own}


def checks_marker(types: Iterable[object], *, names_resource: bool) -> dict[str, str]:
    """Lets a first guard refuse what the link would. It may judge the control plane only if it comes after that.

    `types` are those of the stack's resources, and `names_resource` is whether the group's ClusterName refers to one.
    """
    is_after_cluster = names_resource or not any(kind in (*CLUSTERS, STACK) for kind in types)
    return {refusals.MARKER: refusals.ALL if is_after_cluster else refusals.GROUP_ONLY}


def names_in(value: object) -> set[str]:
    return {name for name, _ in targets(value)}


def usable_part(value: object, follows_group: Callable[[str], bool]) -> object:
    """The value, less secrets and less what would make a cycle in front of the group. None if nothing is left."""
    has_secret = any(isinstance(node, str) and mark in node for _, node in walk(value) for mark in _SECRETS)
    if not has_secret and not any(map(follows_group, names_in(value))):
        return value

    def part(inner: object) -> object:
        return usable_part(inner, follows_group)

    match function(value):
        case "Fn::Join", [_, parts]:
            return part(parts)
        case "Fn::If", [condition, *branches]:
            return {"Fn::If": [condition, *(NO_VALUE if kept is None else kept for kept in map(part, branches))]}
        case None, _ if isinstance(value, Mapping):
            return {key: kept for key, inner in value.items() if (kept := part(inner)) is not None} or None
        case None, _ if isinstance(value, list):
            return [kept for kept in map(part, value) if kept is not None] or None
    return None
