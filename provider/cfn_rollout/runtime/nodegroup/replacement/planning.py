"""What a deploy and its rollback are to do about groups that take each other's place, decided once. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cfn_rollout.runtime.nodegroup import config, estimates
from cfn_rollout.runtime.nodegroup.config import DESIRED, DesiredConfig, Flat
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import choice, messages, tags
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.replacement.state import Replacement, Task
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag
from cfn_rollout.runtime.nodegroup.snapshot import TemplateFacts
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.roll.held_sizes import of_native_group
from cfn_rollout.runtime.problems import Invalid, Problem


def with_tasks(progress: Progress, tasks: Sequence[Replacement]) -> Progress:
    drains = any(each.task == Task.DRAIN for each in tasks)
    return progress.with_goal(replacement=next(iter(tasks), None), later_replacements=tuple(tasks[1:]), drains=drains)


def for_deploy(
    progress: Progress, link: FirstLink, completed: Properties | None, tried: Sequence[Properties]
) -> Progress:
    """Raises Invalid for a drain that was asked for and cannot be made."""
    named = _named(link, completed if link.deploys.is_new_try else link.previous)
    replaced, warning = _replaced(link, named)
    tasks = [each for each in (named, replaced) if each]
    is_new = link.deploys.has_made(link.live)
    own = DrainTag.of_drained(link.live)
    # What an earlier try moved to a group that is no source now would not come back through the drain.
    is_owed_nodes = bool(own and own.deploy == link.deploys.id and not any(own.is_for(each.source) for each in tasks))
    if tasks:
        is_temporary = is_new and not link.given.facts.retains_removed and link.deploys.is_native(link.live.name)
        born = _declared_sizes(link.given, link.live.name, link.deploys).get(DESIRED, link.live.sizes["desiredSize"])
        # A drained target comes back with the nodes that its MinSize asks for.
        least = own.min if own and not is_owed_nodes else 0
        spare, evicts = born if is_new else least, link.given.settings.watch_pods
        tasks = [replace(each, spare=spare, is_target_temporary=is_temporary, evicts=evicts) for each in tasks]
        is_unproven = is_new and not born and any(each.size for each in tasks)
        progress = progress.warn(warning, messages.born_empty(link.live.name) if is_unproven else None)
    # An earlier try may have named another source.
    dropped = {each.replaced_group for each in tried} - {link.given.replaced_group}
    sources = sources_drained_in(link.deploys, link.live.name, link.lookups.other_group, dropped) if dropped else []
    back = [Replacement(each.name, Task.GIVE_BACK, link.deploys.id) for each in sources if each.name in dropped]
    if own and tasks:
        own_task = [Replacement(link.live.name, Task.RESTORE if is_owed_nodes else Task.UNTAINT, link.deploys.id)]
    else:
        progress, own_task = _of_drained_group(progress, link, completed)
    return with_tasks(progress, [*own_task, *back, *tasks])


def for_rollback(progress: Progress, link: FirstLink, failed: Sequence[Properties]) -> Progress:
    """The guards have done this already, if there are any."""
    tasks = []
    for each in {one.group: one for one in (*failed, link.previous) if one}.values():
        named = [one.replaced_group for one in (link.previous, *failed) if one]
        if each.group != link.live.name or any(named):
            tasks += way_back(link.deploys, each.group, link.lookups.other_group, [*named, link.live.name])
    return with_tasks(progress, [each for each in tasks if each.task != Task.EMPTY_TARGET])


def way_back(
    deploys: Deploys, target: GroupName, find: FindGroup, named: Iterable[GroupName | None] = ()
) -> list[Replacement]:
    """The tasks that undo this deploy's drains into a group."""
    sources = sources_drained_in(deploys, target, find, named)
    if sources and deploys.has_skipped([target, *(each.name for each in sources)]):
        return [Replacement(each.name, Task.RESTORE, deploys.id, is_optional=True) for each in sources]
    tasks = [Replacement(each.name, task, deploys.id) for task in (Task.RESTORE, Task.GIVE_BACK) for each in sources]
    emptying = [
        Replacement(each.name, Task.EMPTY_TARGET, deploys.id, is_optional=True, evicts=bool(tag.evicts))
        for each in sources
        if (tag := DrainTag.on(each)) and tag.temporary
    ]
    return [*tasks, *emptying[:1]]


def sources_drained_in(
    deploys: Deploys, target: GroupName, find: FindGroup, named: Iterable[GroupName | None]
) -> list[Group]:
    return [
        source for source, tag in tagged_sources(target, find, named) if tag.deploy == deploys.id and tag.is_for(target)
    ]


def tagged_sources(
    target: GroupName, find: FindGroup, named: Iterable[GroupName | None] = ()
) -> Iterator[tuple[Group, DrainTag]]:
    """`named` are other groups that may be sources: 0.3.0 wrote no tag on the target."""
    live = find(target)
    for name in dict.fromkeys([*(tags.sources_of(live) if live else ()), *filter(None, named)]):
        if name != target and (source := find(name)) and (tag := DrainTag.on(source)):
            yield source, tag


def _named(link: FirstLink, before: Properties | None) -> Replacement | None:
    """Replaces acts in the deploy that sets or changes it."""
    given, named = link.given, link.given.replaced_group
    if named is None or named == (before and before.replaced_group):
        return None
    if named == given.group or named.cluster != given.group.cluster:
        raise Invalid([Problem(("Replaces",), f"must name another group of the cluster {given.group.cluster}.")])
    if (source := _find(link, named)) is None:
        return None
    if obstacle := choice.obstacle_to_draining(source, given.group.name, link.lookups.other_group):
        raise Invalid([Problem(("Replaces",), obstacle)])
    others = 0 if link.deploys.has_made(link.live) else link.live.sizes["desiredSize"]
    return Replacement(named, Task.DRAIN, link.deploys.id, source.sizes["desiredSize"], others)


def _replaced(link: FirstLink, named: Replacement | None) -> tuple[Replacement | None, str | None]:
    """Of the group that the link had before, and why it is not drained after all."""
    given, previous, target, deploys = link.given, link.previous, link.live, link.deploys
    snapshot = deploys.snapshot([given])
    name = previous.group if previous else snapshot.group if snapshot else None
    if name is None or name in (given.group, named and named.source) or not deploys.has_made(target):
        return None, None
    source = _find(link, name)
    size = source.sizes["desiredSize"] if source else config.flatten(snapshot.config).get(DESIRED, 0) if snapshot else 0
    before, after = _declared_sizes(previous, name, deploys), _declared_sizes(given, target.name, deploys)
    is_lowered = config.with_size_edit(DesiredConfig(), before, after).lowers(size)
    carry, setting = (
        Replacement(name, Task.CARRY, deploys.id, size, may_grow=not is_lowered),
        given.settings.on_replacement,
    )
    if source is None or setting == "DELETE" or (DrainTag.of_drained(source) and not size):
        return carry, None
    obstacle = choice.obstacle_to_draining(source, target.name.name, link.lookups.other_group)
    drain = replace(carry, task=Task.DRAIN, is_source_deleted=given.facts.deletes_replaced)
    is_same_cluster, watches_pods = name.cluster == target.name.cluster, given.settings.watch_pods
    if (setting == "DRAIN" or given.settings.replaces) and (is_same_cluster or not watches_pods):
        if obstacle:
            raise Invalid([Problem(("OnReplacement",), obstacle)])
        return drain, None
    cause = choice.reason_to_give_way(
        given.facts,
        previous.facts if previous else TemplateFacts(),
        is_same_cluster=is_same_cluster,
        batches=estimates.batches(size, target.at_once(size)),
        bake_seconds=given.settings.bake_minutes * 60,
        obstacle=obstacle,
    )
    if cause and watches_pods and size:
        raise Invalid([Problem(("WatchPods",), messages.may_not_give_way(name, cause))])
    return (carry, messages.gave_way(name, cause)) if cause else (replace(drain, is_optional=not watches_pods), None)


def _of_drained_group(
    progress: Progress, link: FirstLink, completed: Properties | None
) -> tuple[Progress, list[Replacement]]:
    """A drained group that is no target comes back when its own sizes change. Otherwise they stay."""
    if DrainTag.of_drained(link.live) is None:
        return progress, []
    sizes = [each.config.get("scalingConfig") for each in (link.given, completed or link.given)]
    if sizes[0] != sizes[1]:
        return progress, [Replacement(link.live.name, Task.RESTORE, link.deploys.id)]
    return progress.with_goal(config=progress.goal.config.without(config.HELD)), []


def _find(link: FirstLink, name: GroupName) -> Group | None:
    group = link.lookups.other_group(name)
    return group and link.lookups.with_live_size(group)


def _declared_sizes(link: Properties | None, group: GroupName, deploys: Deploys) -> Flat:
    own = config.flatten(link.config) if link else {}
    return own if DESIRED in own else of_native_group(group, deploys) or {}
