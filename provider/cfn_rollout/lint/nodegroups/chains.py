"""Checks of a chain's links: how they are joined, how much time they have, and what waits for them."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups import gates
from cfn_rollout.lint.nodegroups.guards import is_same_group
from cfn_rollout.lint.nodegroups.nodes import size_and_batches
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.chain.guards import MOST_RESOURCES
from cfn_rollout.runtime.intrinsics import reference, targets
from cfn_rollout.runtime.nodegroup import config, estimates
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.resource_types import (
    NODEGROUP_BASELINE,
    NODEGROUP_GUARD,
    NODEGROUP_UPDATE,
)
from cfn_rollout.runtime.transform import order
from cfn_rollout.templates import native_group
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import is_set, literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


def _rolling_chains(model: Model) -> Iterator[list[Resource]]:
    """Those that can roll, and whose end is in this template."""
    for first in model.of_type(NODEGROUP_UPDATE):
        if model.members.is_first_link(first.id) and any(map(first.get, native_group.ROLLING)):
            chain = model.links_from(first)
            if not gates.awaits_transform(first) and not all(model.members.may_hand_over(link.id) for link in chain):
                yield chain


@rule("W9150", "A chain has time for its group's nodes")
def short_chains(model: Model) -> Iterator[Finding]:
    for chain in _rolling_chains(model):
        first, last = chain[0], chain[-1]
        nodes, batches = size_and_batches(first, model.group_of(first) or first)
        bake = (whole_number(first.get("BakeMinutes")) or 0) * 60
        allowed, needed = (
            timing.working_seconds(model.members.timeouts_from(first.id)),
            estimates.roll_seconds(batches) + bake,
        )
        # A bake that cannot fit at all is an error of its own.
        if batches and bake < allowed < needed:
            message = (
                f"A roll of {nodes} nodes{' and its bake' if bake else ''} takes about {in_words(needed)}, and the "
                f"chain of {first.id} has {in_words(allowed)}. The deploy would fail in mid-roll, and its rollback "
                f"replace the nodes again. {gates.more_time(model, last, needed)}"
            )
            yield ("Resources", last.id if last.id in model.origins else first.id), message


@rule("W9151", "A chain has guards")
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


@rule("W9152", "DependsOn names a chain's last link")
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


@rule("W9154", "ForceUpdateEnabled is set where it governs")
def idle_force(model: Model) -> Iterator[Finding]:
    for first, *_ in _rolling_chains(model):
        group = model.group_of(first)
        is_forced = group and (literal(group.get("ForceUpdateEnabled")) or "").lower() == "true"
        if group and is_forced and first.get("ForceUpdateEnabled") is None:
            fix = advise(model, f"Set it on {first.id} too", "Give its NodegroupUpdate force")
            message = (
                f"ForceUpdateEnabled on {group.id} does not govern the rolls of {first.id}, so a blocked drain fails "
                f"the deploy. {fix}: true to force, or false to respect disruption budgets."
            )
            yield group.at("ForceUpdateEnabled"), message


@rule("E9104", "A chain is linked and has an end")
def chains(model: Model) -> Iterator[Finding]:
    links = list(model.of_type(NODEGROUP_UPDATE))
    used = targets(model.template) if links else set()
    for link in links:
        hands_over = (literal(link.get("OnDeadline")) or "").strip().upper() == "CONTINUE"
        if hands_over and (link.id, "Continuation") not in used:
            message = (
                "The chain ends in CONTINUE, so the deploy would succeed in mid-roll. "
                f"Remove OnDeadline, or add a link with Continues: !GetAtt {link.id}.Continuation."
            )
            yield link.at("OnDeadline"), message
        before, attribute = reference(link.get("Continues"))
        if literal(link.get("Continues")) or (
            model.target(link.get("Continues"), NODEGROUP_UPDATE) and attribute != "Continuation"
        ):
            yield (
                link.at("Continues"),
                f"Continues is no Continuation. Write !GetAtt {before or 'PreviousLink'}.Continuation.",
            )


@rule("E9105", "A node group's field has one owner")
def shared_fields(model: Model) -> Iterator[Finding]:
    for update in model.of_type(NODEGROUP_UPDATE):
        group = model.group_of(update)
        if group is None or not model.members.is_first_link(update.id):
            continue
        for name in map(shapes.template_name, config.SECTIONS):
            if (
                is_set(update.get(name))
                and is_set(group.get(name))
                and not model.used_in(group.get(name), NODEGROUP_BASELINE)
            ):
                yield (
                    update.at(name),
                    f"{name} is set here and on {group.id}, and each would undo the other. Keep it on {group.id}.",
                )
        fields = list(native_group.version_fields(group.properties))
        has_baseline = any(model.used_in(value, NODEGROUP_BASELINE) for *_, value in fields)
        for name, place, value in fields:
            is_pinned = model.used_in(value, NODEGROUP_BASELINE)
            if is_set(value) and not is_pinned and (has_baseline or is_set(update.get(place[0]))):
                message = (
                    f"{group.id} and {update.id} both roll this group, and a change here would resend stale values. "
                    f"Read it from a {NODEGROUP_BASELINE}: !GetAtt Baseline.{name}."
                )
                yield group.at(*place), message
        for name in native_group.ROLLING:
            if model.used_in(update.get(name), NODEGROUP_BASELINE):
                yield update.at(name), f"{name} comes from the baseline, which never changes. Give the real value here."
