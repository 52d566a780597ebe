"""Why a replacement failed, or fell short. Pure."""

from cfn_rollout.runtime.nodegroup.group import Group


def nodes_never_came(group: Group, in_service: int, needed: int, cause: str) -> str:
    cause = cause or group.health or "Auto Scaling gives no reason."
    return f"{cause} Only {in_service} of the {needed} nodes that {group.name} needs came into service."


def too_small(live: Group, needed: int) -> str:
    return f"{live.name} took over from {needed} nodes, but its MaxSize allows only {live.sizes['maxSize']}."
