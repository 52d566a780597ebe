"""Whether a drain can be made, and whether one that nobody asked for is made. Pure."""

from collections.abc import Callable

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import messages, tags
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag
from cfn_rollout.runtime.nodegroup.snapshot import TemplateFacts
from cfn_rollout.runtime.protocol.deadline import in_words

FindGroup = Callable[[GroupName], Group | None]


def reason_to_give_way(
    facts: TemplateFacts,
    completed: TemplateFacts,
    *,
    is_same_cluster: bool = True,
    batches: int = 0,
    bake_seconds: int = 0,
    obstacle: str | None = None,
) -> str | None:
    """Why the default is DELETE after all: wherever a drain could do worse. `completed` are the last deploy's facts."""
    needed = estimates.drain_seconds(batches) + bake_seconds
    if not facts.seconds_allowed:
        return "Its chain is written by hand, or has no guards. Set OnReplacement: DRAIN if you want one."
    if not (facts.deletes_replaced and is_same_cluster):
        return "It is in another cluster." if facts.deletes_replaced else "The deploy does not delete it."
    if not completed.seconds_allowed:
        return (
            "Its last deploy had no guards, or those of 0.3.0 or earlier, so a rollback might not give its nodes back."
        )
    if needed > facts.seconds_allowed:
        return f"A drain would take about {in_words(needed)}, and the chain has {in_words(facts.seconds_allowed)}."
    return obstacle


def obstacle_to_draining(source: Group, target: str | None, find: FindGroup) -> str | None:
    """What is known beforehand. EKS may still refuse the taint."""
    if tags.DRAINED not in source.tags and sum(not key.startswith("aws:") for key in source.tags) >= tags.MOST_TAGS:
        return f"{source.name} has {tags.MOST_TAGS} tags, and a drain needs room for one more."
    tag = DrainTag.of_drained(source)
    if tag and tag.target not in ("", target) and find(GroupName(source.name.cluster, tag.target)):
        return messages.has_target(source.name, tag.target)
    return None
