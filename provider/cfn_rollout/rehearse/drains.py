"""What a rehearsed deploy replaced, drained and restored."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from cfn_rollout.live import drains
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.stack import StackEvent
from cfn_rollout.sandbox.cloudformation.types.custom import Exchange
from cfn_rollout.sandbox.drains import drained, tainted_since


def report(
    box: Sandbox, events: Sequence[StackEvent], exchanges: Sequence[Exchange], before: Collection[str], began: float
) -> dict[str, Any]:
    """Of one deploy. `before` are the groups that it found drained."""
    now, tainted, links = drained(box), tainted_since(box, began), _first_links(exchanges)
    pairs = {old: (logical_id, new) for logical_id, old, new in _replaced(events)}
    for target, event in links.items():
        source = drains.named_source(event["ResourceProperties"], target.cluster)
        if source and str(source) in tainted:
            pairs[source] = event["LogicalResourceId"], target
    replacements = []
    for old, (logical_id, new) in pairs.items():
        is_gentle, link = str(old) in {*tainted, *before}, links.get(new, {}).get("ResourceProperties")
        way = {"drains": is_gentle, "because": drains.because(link, old, drains=is_gentle)}
        is_deleted = str(old) not in box.eks.group_names
        replacements.append({"logical_id": logical_id, "old": str(old), "new": str(new), **way, "deleted": is_deleted})
    restored = sorted({*before, *tainted} & set(box.eks.group_names) - now.keys())
    return {"replacements": replacements, "drained": now, "restored": restored}


def _first_links(exchanges: Sequence[Exchange]) -> dict[GroupName, dict[str, Any]]:
    """The first request that each group's first link got."""
    found: dict[GroupName, dict[str, Any]] = {}
    for each in exchanges:
        event = each.event
        is_link = event["ResourceType"] == NODEGROUP_UPDATE and event["RequestType"] != "Delete"
        given = event["ResourceProperties"]
        if is_link and shapes.lookup(given, "Continues") is None and (group := properties.group_in(given)):
            found.setdefault(group, event)
    return found


def _replaced(events: Sequence[StackEvent]) -> Iterator[tuple[str, GroupName, GroupName]]:
    """Each group that an update has replaced, whether or not that was rolled back."""
    last: dict[str, GroupName | None] = {}
    for event in (each for each in events if each.type == NODEGROUP):
        new, old = GroupName.from_reference(event.physical_id), last.get(event.logical_id)
        if event.status == "UPDATE_IN_PROGRESS":
            last[event.logical_id] = new
        elif event.status == "UPDATE_COMPLETE" and old and new and old != new:
            yield event.logical_id, old, new
