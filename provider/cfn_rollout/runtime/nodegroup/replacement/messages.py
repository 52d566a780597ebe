"""Why a replacement failed, gave way or fell short. Pure."""

from collections.abc import Sequence

from cfn_rollout.runtime.agent.questions import NotReadyToEvict, Remaining
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update.pods import messages as pods
from cfn_rollout.runtime.protocol.deadline import in_words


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


def may_not_give_way(source: GroupName, cause: str) -> str:
    return (
        f"{source} is not drained by default, and deleting it would ignore the disruption budgets. {cause} "
        "Mend that, or choose with OnReplacement."
    )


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


def held(remaining: Remaining) -> str:
    return pods.blockers(remaining.blockers) or f"Kubernetes refuses to evict {remaining.pods[0]}, not for a budget."


def blocked_for(seconds: float) -> str:
    return f"That held the drain up for {in_words(seconds)}."


def left_behind(names: Sequence[str]) -> str:
    return f"{pods.listed(names)} could not be evicted, and will end with the old nodes."


def evicted_protected(names: Sequence[str]) -> str:
    return f"{pods.listed(names)} had not finished after {in_words(estimates.EVICTION_LIMIT)}, and had to be evicted."


def room_awaited(found: NotReadyToEvict, source: GroupName, target: GroupName) -> str:
    if found.untainted_nodes:
        return f"the taint to reach {found.untainted_nodes} more of the nodes of {source}"
    if found.missing_nodes:
        return f"{found.missing_nodes} more of the nodes of {target} to be Ready"
    return f"{target} to have a Ready node in {' and '.join(found.missing_zones)}"


def no_room(awaited: str, seconds: float, target: Group) -> str:
    return f"The drain waited {in_words(seconds)} for {awaited}. {target.health}".strip()
