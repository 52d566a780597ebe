"""Checks of guards. A misplaced one deploys without complaint, and shows only in the rollback that needed it."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups.baselines import wrong_logical_ids
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import targets
from cfn_rollout.runtime.nodegroup.group import cluster_name, split_reference
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.templates import native_group, triggers
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Model, Resource

_NAMING = ("NodegroupLogicalId", "NodegroupName", "ClusterName")


@rule("E9110", "A guard comes before its group")
def placement(model: Model) -> Iterator[Finding]:
    yield from wrong_logical_ids(model, NODEGROUP_GUARD)
    guards = list(model.of_type(NODEGROUP_GUARD))
    for group in model.of_type(NODEGROUP):
        own = [guard for guard in guards if model.group_of(guard) == group]
        behind = [guard for guard in own if group.id in model.prerequisites(guard.id)]
        # One finding for each cause: the guards after a late one are late through it.
        for guard in behind:
            if not any(each.id in model.prerequisites(guard.id) for each in behind if each != guard):
                yield ("Resources", guard.id), _depends_on_group(guard, group)
        if own and not behind:
            loose = [guard.id for guard in own if guard.id not in model.prerequisites(group.id)]
            for name in (name for name in loose if not any(name in model.prerequisites(each) for each in loose)):
                message = (
                    f"{group.id} does not come after its guard {name}, so a rollback may revert it in mid-roll. "
                    f"Add {name} to its DependsOn."
                )
                yield ("Resources", group.id), message


def _depends_on_group(guard: Resource, group: Resource) -> str:
    return (
        f"{guard.id} depends on {group.id}, but a guard must come before its group. Name the group with "
        f"NodegroupLogicalId: {group.id}, and take whatever depends on it out of Triggers and DependsOn."
    )


@rule("W9110", "Guards are reached, and hand their snapshot on")
def snapshots(model: Model) -> Iterator[Finding]:
    guards = list(model.of_type(NODEGROUP_GUARD))
    taken = {each.id for guard in guards for each in _guards_before(model, guard)}
    firsts = [guard for guard in guards if not _guards_before(model, guard)]
    served = _first_links(model)
    unlinked = set()
    for last in (guard for guard in guards if guard.id not in taken and guard.id not in served):
        if later := _next_guard(model, last, firsts):
            unlinked.add(later.id)
            message = (
                f"{later.id} does not take the Snapshot of {last.id}, so a deploy may reach only one of them. "
                f"Write Triggers: !GetAtt {last.id}.Snapshot."
            )
            yield later.at("Triggers"), message
        else:
            message = (
                f"No first link of its group takes the Snapshot of {last.id}, so a rollback cannot go back to it. "
                f"Give that link Triggers: {{Before: !GetAtt {last.id}.Snapshot}}, with its own triggers under Value."
            )
            yield ("Resources", last.id), message
    for last in guards:
        if link := served.get(last.id):
            chain = _snapshot_sources(model, last) - unlinked
            for first in firsts:
                if first.id in chain and is_same_group(model, first, last):
                    yield from _missed_triggers(model, first, link)


def _missed_triggers(model: Model, first: Resource, link: Resource) -> Iterator[Finding]:
    group = model.group_of(first)
    rolling = [*map(link.get, native_group.ROLLING), triggers.own(model, link)]
    missed = sorted(
        f"{name}.{attribute}".rstrip(".")
        for name, attribute in targets(rolling) - targets(first.get("Triggers"))
        if not name.startswith("AWS::") and not (group and group.id in {name, *model.prerequisites(name)})
    )
    if missed or first.get("Triggers") is None:
        message = (
            f"Triggers misses {', '.join(missed) or 'the values'} of {link.id}, so a deploy can roll the group "
            "without reaching its guards. Copy each into Triggers."
        )
        yield first.at("Triggers"), message


def _guards_before(model: Model, guard: Resource) -> list[Resource]:
    return triggers.guards_in(model, guard.get("Triggers"))


def _snapshot_sources(model: Model, last: Resource) -> set[str]:
    """Not every guard that `last` depends on: those of a canary come before it too."""
    found = [last]
    for guard in found:
        found += [each for each in _guards_before(model, guard) if each not in found]
    return {guard.id for guard in found}


def guards_of(model: Model, link: Resource) -> dict[str, Resource]:
    """By id, those that hand their snapshot on to this first link."""
    names = (name for last in triggers.last_guards(model, link) for name in _snapshot_sources(model, last))
    return {name: model.resources[name] for name in names if is_same_group(model, link, model.resources[name])}


def _first_links(model: Model) -> dict[str, Resource]:
    """By guard, the link that takes its snapshot."""
    found: dict[str, Resource] = {}
    for link in model.of_type(NODEGROUP_UPDATE):
        for guard in triggers.last_guards(model, link) if link.get("Continues") is None else ():
            if is_same_group(model, guard, link):
                found.setdefault(guard.id, link)
    return found


def _next_guard(model: Model, last: Resource, firsts: list[Resource]) -> Resource | None:
    """A guard of the same group that starts a chain of its own, where it should go on from `last`."""
    order = list(model.resources)
    for guard in firsts:
        comes_later = last.id in model.prerequisites(guard.id) or order.index(guard.id) > order.index(last.id)
        is_named_alike = all(guard.get(name) == last.get(name) for name in _NAMING)
        if comes_later and is_named_alike and guard.id not in model.prerequisites(last.id):
            return guard
    return None


def is_same_group(model: Model, one: Resource, other: Resource) -> bool:
    """True unless the template shows that they differ."""
    groups = [model.group_of(each) for each in (one, other)]
    if all(groups):
        return groups[0] == groups[1]
    pairs = zip(_literal_name(one), _literal_name(other), strict=True)
    return all(mine == theirs for mine, theirs in pairs if mine and theirs)


def _literal_name(resource: Resource) -> tuple[str | None, str | None]:
    cluster, name = split_reference(literal(resource.get("NodegroupName")) or "")
    return cluster or cluster_name(literal(resource.get("ClusterName")) or ""), name
