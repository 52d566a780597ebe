"""What a request is to do about a group that its own replaces, decided once when it arrives."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.config import DESIRED, DesiredConfig, Flat
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement.drain_tag import DrainTag
from cfn_rollout.runtime.nodegroup.replacement.state import CARRY, DRAIN, GIVE_BACK, Replacement
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.roll.held_sizes import of_native_group
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context

FindGroup = Callable[[GroupName], Group | None]


def for_deploy(
    progress: Progress, link: FirstLink, completed: Properties | None, tried: Sequence[Properties]
) -> Progress:
    replacement = _forward(link, completed, tried)
    return progress.with_goal(replacement=replacement, drains=replacement is not None and replacement.task == DRAIN)


def for_rollback(progress: Progress, link: FirstLink, failed: Sequence[Properties]) -> Progress:
    draining = [each for each in (link.previous, *failed) if each and each.settings.drains]
    drained = [name for each in draining for name in (each.replaced_group, link.live.name) if name != each.group]
    return progress.with_goal(replacement=_giving_back(drained, link.deploys, link.lookups.other_group))


def for_delete(deletion: Context, find: FindGroup) -> Progress | None:
    """A first link that had answered with a new id is only deleted, and the new group goes after it."""
    deleted = _draining_link(deletion)
    if deleted is None or (phase := deletion.stack.confirm().phase) == Phase.DELETION:
        return None
    # In cleanup, this link goes for good only if a deploy has taken it out again after a failure.
    restored_id = deletion.stack.deployed_id(deletion.event.logical_id)
    if phase == Phase.FORWARD and restored_id is not None:
        return None
    snapshot = Snapshot.decode(deleted.snapshot)
    candidates = deleted.replaced_group, GroupName.from_reference(restored_id), snapshot.group if snapshot else None
    others = [each for each in candidates if each != deleted.group]
    back = _giving_back(others, Deploys.of(deletion, deleted.group), find)
    return Progress(back.old, deletion.deadline.began, Goal(replacement=back, keeps_nodes=True)) if back else None


def _forward(link: FirstLink, completed: Properties | None, tried: Sequence[Properties]) -> Replacement | None:
    given, previous, live, deploys = link.given, link.previous, link.live, link.deploys

    def find(name: GroupName) -> Group | None:
        group = link.lookups.other_group(name)
        return group and link.lookups.with_live_size(group)

    named, is_new = given.replaced_group, deploys.has_made(live)
    if named and named != ((was := completed or previous) and was.replaced_group):
        if named == given.group or named.cluster != given.group.cluster:
            raise Invalid([Problem(("Replaces",), f"must name another group of the cluster {given.group.cluster}.")])
        old, others = find(named), 0 if is_new else live.sizes["desiredSize"]
        return Replacement(named, DRAIN, deploys.id, old.sizes["desiredSize"], others) if old else None
    snapshot = deploys.snapshot([given])
    replaced = previous.group if previous else snapshot.group if snapshot else None
    if replaced is None or replaced == given.group or not is_new:
        return _giving_back([each.replaced_group for each in tried if each.replaced_group != named], deploys, find)
    old = find(replaced)
    size = old.sizes["desiredSize"] if old else config.flatten(snapshot.config).get(DESIRED, 0) if snapshot else 0
    # The new group was born at the template's size.
    before, after = _declared_sizes(previous, replaced, deploys), _declared_sizes(given, live.name, deploys)
    is_lowered = config.with_size_edit(DesiredConfig(), before, after).lowers(size)
    task = DRAIN if given.settings.drains and old else CARRY
    return Replacement(replaced, task, deploys.id, size, may_grow=not is_lowered)


def _declared_sizes(link: Properties | None, group: GroupName, deploys: Deploys) -> Flat:
    own = config.flatten(link.config) if link else {}
    return own if DESIRED in own else of_native_group(group, deploys) or {}


def _giving_back(candidates: Sequence[GroupName | None], deploys: Deploys, find: FindGroup) -> Replacement | None:
    """For the first of these groups that this deploy has begun to drain."""
    for name in dict.fromkeys(filter(None, candidates)):
        if (group := find(name)) and not group.is_gone and DrainTag.on(group, deploys.id):
            return Replacement(name, GIVE_BACK, deploys.id)
    return None


def _draining_link(deletion: Context) -> Properties | None:
    """Properties that cannot be read have drained nothing, and must not block a Delete."""
    with suppress(Invalid):
        parsed = properties.parse(deletion.event.properties)
        return parsed if isinstance(parsed, Properties) and parsed.settings.drains else None
    return None
