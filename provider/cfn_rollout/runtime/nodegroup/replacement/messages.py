"""Why a replacement failed, gave way or fell short. Pure."""

from cfn_rollout.runtime.nodegroup.group import Group, GroupName


def nodes_never_came(group: Group, in_service: int, needed: int, cause: str) -> str:
    cause = cause or group.health or "Auto Scaling gives no reason."
    return f"{cause} Only {in_service} of the {needed} nodes that {group.name} needs came into service."


def unhealthy(target: Group) -> str:
    return f"{target.health.rstrip('. ')}. So the new nodes of {target.name} may not take pods, and no more were moved."


def too_small(target: Group, source: GroupName) -> str:
    return f"{target.name} has no room for all nodes of {source}: its MaxSize allows only {target.sizes['maxSize']}."


def born_empty(target: GroupName) -> str:
    return f"{target} was made without nodes, so EKS has not checked that its nodes join. Give it a DesiredSize of 1."


def gave_way(source: GroupName, cause: str) -> str:
    return f"{source} was not drained, as with OnReplacement: DELETE. {cause}"


def has_target(source: GroupName, target: str) -> str:
    return (
        f"{source} is drained into {target} already. Name that group instead, or first deploy a size edit of {source}."
    )


def drained_itself(target: GroupName) -> str:
    return f"{target} is being drained itself, so it takes no nodes. Move one group in each deploy."


def not_restored(source: GroupName, cause: str) -> str:
    return f"{source} stays drained. {cause}"


def how_to_skip(logical_id: str) -> str:
    return (
        "The rollback stops here, so that the group which took over keeps its nodes. To go on without the old group's, "
        f"run continue-update-rollback with --resources-to-skip {logical_id}."
    )
