"""An autoscaler that acts between deploys, and the nodes in service over time."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START
from cfn_rollout.sandbox.cloudformation.stack import StackEvent
from cfn_rollout.templates.reading import Unreadable


def scale(box: Sandbox, wanted: Mapping[str, int]) -> None:
    """Raises Unreadable for a size that no autoscaler could have set."""
    groups = box.eks.group_names
    known = {name for each in groups for name in (each, each.partition("/")[2], "")}
    if unknown := sorted(wanted.keys() - known):
        named = f" {', '.join(unknown)}" if any(unknown) else ""
        raise Unreadable(
            f"--scale: there is no node group{named} before that deploy. There is {', '.join(groups) or 'none'}."
        )
    for name in groups:
        size = wanted.get(name, wanted.get(name.partition("/")[2], wanted.get("")))
        if size is not None and box.eks.autoscale(name, size, at_once=True) != size:
            bounds = "{minSize} to {maxSize}".format_map(box.eks.group(name).values["scalingConfig"])
            raise Unreadable(f"--scale: {name} cannot have {size} nodes, since its sizes go from {bounds}.")


def in_service(box: Sandbox) -> dict[str, list[list[float]]]:
    for name in box.eks.group_names:
        box.eks.fleet(name)
    return {
        name: [[round(max(at - START, 0), 2), count] for fleet in fleets for at, count in fleet.in_service()]
        for name, fleets in box.eks.fleets.items()
    }


def replacements(events: list[StackEvent]) -> Iterator[dict[str, Any]]:
    """Each group that an update has replaced, whether or not that was rolled back."""
    last: dict[str, str] = {}
    for event in (each for each in events if each.type == NODEGROUP):
        if event.status == "UPDATE_IN_PROGRESS":
            last[event.logical_id] = event.physical_id
        elif event.status == "UPDATE_COMPLETE" and last.get(event.logical_id, event.physical_id) != event.physical_id:
            yield {"logical_id": event.logical_id, "old": last[event.logical_id], "new": event.physical_id}
