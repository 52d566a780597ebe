"""What deploys well today, and fails or surprises in a later deploy."""

import math
from collections.abc import Iterator

from cfn_rollout.lint import fleet
from cfn_rollout.lint.guards import is_same_group
from cfn_rollout.lint.moves import exports
from cfn_rollout.lint.own_types import group_of
from cfn_rollout.runtime.handler import JOB_DEFINITION_REVISION, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.protocol.deadline import Deadline, in_words
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.transform import order
from cfn_rollout.runtime.transform.guards import MOST_RESOURCES
from cfn_rollout.templates import arns, native_group
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource

# What users report, for each batch of MaxUnavailable nodes.
_SECONDS_PER_BATCH = 300


def _rolling_chains(model: Model) -> Iterator[list[Resource]]:
    """Those that can roll, and whose end is in this template."""
    for first in model.of_type(NODEGROUP_UPDATE):
        if first.get("Continues") is None and any(map(first.get, native_group.ROLLING)):
            chain = fleet.chain_from(model, first)
            if not fleet.awaits_transform(first) and not all(map(fleet.may_hand_over, chain)):
                yield chain


def short_chains(model: Model) -> Iterator[Finding]:
    for chain in _rolling_chains(model):
        first, last = chain[0], chain[-1]
        nodes, batches = _size(first, group_of(model, first) or first)
        bake = (whole_number(first.get("BakeMinutes")) or 0) * 60
        timeouts = [whole_number(link.get("ServiceTimeout")) or LONGEST_TIMEOUT for link in chain]
        allowed, needed = sum(Deadline(0, each).work for each in timeouts), batches * _SECONDS_PER_BATCH + bake
        # A bake that cannot fit at all is an error of its own.
        if bake < allowed < needed:
            hours = math.ceil(needed / Deadline(0, LONGEST_TIMEOUT).work)
            is_generated = last.id in model.origins
            fix = f"Set Hours to {hours} or more" if is_generated else f"Give it at least {hours} links of an hour"
            message = (
                f"A roll of {nodes} nodes{' and its bake' if bake else ''} takes about {in_words(needed)}, and the "
                f"chain of {first.id} has {in_words(allowed)}. The deploy would fail in mid-roll, and its rollback "
                f"replace the nodes again. {fix}, or raise UpdateConfig.MaxUnavailable."
            )
            yield ("Resources", last.id if is_generated else first.id), message


def _size(first: Resource, group: Resource) -> tuple[int, int]:
    """The nodes, and the batches in which they are replaced. No batches if the template does not tell."""
    sizes, pace = (first if first.get(name) else group for name in ("ScalingConfig", "UpdateConfig"))
    nodes = max(whole_number(sizes.nested(f"ScalingConfig/{name}")) or 0 for name in ("DesiredSize", "MinSize"))
    count, share = (pace.nested(f"UpdateConfig/MaxUnavailable{suffix}") for suffix in ("", "Percentage"))
    if pace.get("UpdateConfig") is None:
        # A group from elsewhere may have any pace.
        return nodes, nodes if group is not first else 0
    if not plain_map(pace.get("UpdateConfig")):
        return nodes, 0
    at_once = whole_number(count or 1) if share is None else math.ceil(nodes * (whole_number(share) or 0) / 100)
    return nodes, math.ceil(nodes / at_once) if at_once else 0


def unguarded_chains(model: Model) -> Iterator[Finding]:
    """One link is no chain: a rollback gives it as much time as the deploy did."""
    for chain in _rolling_chains(model):
        first = chain[0]
        # The transform warns by itself when it has no room for them.
        if len(chain) == 1 or chain[-1].id in model.origins or len(model.resources) >= MOST_RESOURCES:
            continue
        if not any(is_same_group(model, first, guard) for guard in model.of_type(NODEGROUP_GUARD)):
            message = (
                f"The chain of {first.id} has no guards. A rollback calls only the links that the deploy had reached, "
                f"so a long roll can leave the stack in UPDATE_ROLLBACK_FAILED. Put a {NODEGROUP_GUARD} in front for "
                "each hour that a roll can take."
            )
            yield ("Resources", first.id), message


def early_dependants(model: Model) -> Iterator[Finding]:
    for chain in _rolling_chains(model):
        last, earlier = chain[-1], {link.id for link in chain[:-1]}
        for each in model.resources.values() if earlier else ():
            named = sorted(earlier & {name for name in order.listed(each.body) if isinstance(name, str)})
            if not named or each in chain or each.id in model.prerequisites(last.id):
                continue
            if last.id not in model.prerequisites(each.id):
                message = (
                    f"{each.id} waits for {named[0]}, which succeeds when its time is up, even in mid-roll. "
                    f"Put {last.id}, the last link, in DependsOn."
                )
                yield ("Resources", each.id, "DependsOn"), message


def idle_force(model: Model) -> Iterator[Finding]:
    for first, *_ in _rolling_chains(model):
        group = group_of(model, first)
        is_forced = group and (literal(group.get("ForceUpdateEnabled")) or "").lower() == "true"
        if group and is_forced and first.get("ForceUpdateEnabled") is None:
            message = (
                f"ForceUpdateEnabled on {group.id} does not govern the rolls of {first.id}, so a blocked drain fails "
                f"the deploy. Set it on {first.id} too: true to force, or false to respect disruption budgets."
            )
            yield group.at("ForceUpdateEnabled"), message


def exported_revisions(model: Model) -> Iterator[Finding]:
    speller = arns.Speller(model)
    for output, _, value in exports(model):
        for name in sorted({name for text, _ in speller.texts(value) for name in arns.revisions_in(text)}):
            is_ours = model.resources[name].type == JOB_DEFINITION_REVISION
            # A retained native one is about to move, and the rules for that deploy see to its export.
            if not is_ours and model.resources[name].body.get("DeletionPolicy") == "Retain":
                continue
            stable = f"!GetAtt {name}.UnversionedArn" if is_ours else "the definition's name"
            message = (
                f"{output} exports the revision of {name}. While another stack imports it, every deploy that makes a "
                f"new revision fails. Export {stable}; if this one is imported already, under a new export name."
            )
            yield ("Outputs", output, "Value"), message
