"""An autoscaler that acts between deploys, and the nodes in service over time."""

from collections.abc import Mapping

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START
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
