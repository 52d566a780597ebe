"""Whether a drain is asked for, and has the time. Synth runs the rule too."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups import gates, nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


def asks_for_drain(link: Resource) -> bool:
    """Or may. Such a drain never gives way."""
    asked = link.get("OnReplacement")
    return link.get("Replaces") is not None or (asked is not None and not asks_for_delete(link))


def asks_for_delete(link: Resource) -> bool:
    return (literal(link.get("OnReplacement")) or "").upper() == "DELETE"


def watches_pods(link: Resource) -> bool:
    return (literal(link.get("WatchPods")) or "").strip().lower() == "true"


def bake_seconds_of(link: Resource) -> int:
    return (whole_number(link.get("BakeMinutes")) or 0) * 60


def more_time(model: Model, link: Resource, needed: float) -> str:
    return gates.more_time(model, model.links_from(link)[-1], needed)


@rule("W9161", "A chain has time for a drain")
def short_drains(model: Model) -> Iterator[Finding]:
    """The default gives way rather than fail, and W9158 says so of the deploy that replaces the group."""
    for link in model.of_type(NODEGROUP_UPDATE):
        if not asks_for_drain(link) or gates.awaits_transform(link):
            continue
        count, batches = nodes.size_and_batches(link, model.group_of(link) or link)
        needed = estimates.drain_seconds(batches) + bake_seconds_of(link)
        allowed = timing.working_seconds(model.members.timeouts_from(link.id))
        if batches and allowed < needed:
            message = (
                f"A drain of {count} nodes takes about {in_words(needed)}, and the chain has {in_words(allowed)}. "
                f"{more_time(model, link, needed)}"
            )
            yield link.at("Replaces" if link.get("Replaces") else "OnReplacement"), message
