"""Checks of drains. Synth runs them too."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups import gates, nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


def drain_advice(model: Model) -> str:
    fix = advise(model, "Set OnReplacement: DRAIN", "Give its NodegroupUpdate `onReplacement: OnReplacement.DRAIN`")
    return f"{fix} to empty it a batch at a time."


def drains(link: Resource) -> bool:
    """Or may."""
    asked = link.get("OnReplacement")
    return link.get("Replaces") is not None or (asked is not None and (literal(asked) or "").upper() != "DELETE")


@rule("W9161", "A chain has time for a drain")
def short_drains(model: Model) -> Iterator[Finding]:
    for link in model.of_type(NODEGROUP_UPDATE):
        if not drains(link) or gates.awaits_transform(link):
            continue
        count, batches = nodes.size_and_batches(link, model.group_of(link) or link)
        needed = estimates.drain_seconds(batches) + (whole_number(link.get("BakeMinutes")) or 0) * 60
        allowed = timing.working_seconds(model.members.timeouts_from(link.id))
        if batches and allowed < needed:
            message = (
                f"A drain of {count} nodes takes about {in_words(needed)}, and the chain has {in_words(allowed)}. "
                f"{gates.more_time(model, model.links_from(link)[-1], needed)}"
            )
            yield link.at("Replaces" if link.get("Replaces") else "OnReplacement"), message
