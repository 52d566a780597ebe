"""What a link's Delete restores. It never empties a group outside a rollback, since leaving looks just like removal."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import planning
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.replacement.state import Replacement, Task
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag, is_tainted
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context


def tasks(deletion: Context, target: GroupName, find: FindGroup) -> list[Replacement]:
    link = first_link(deletion)
    snapshot = Snapshot.decode(link.snapshot) if link else None
    named = [link.replaced_group if link else None, snapshot.group if snapshot else None]
    if link and link.settings.on_replacement == "DRAIN":
        named.append(GroupName.from_reference(deletion.stack.deployed_id(deletion.event.logical_id)))
    sources = list(planning.tagged_sources(target, find, named))
    if not sources:
        return []
    deploys = Deploys.of(deletion, target)
    if deploys.operation.phase == Phase.ROLLBACK:
        return [replace(each, waits_on=True) for each in planning.way_back(deploys, target, find, named)]
    if link is None:
        return []
    if deploys.operation.phase == Phase.DELETION:
        unfinished = (source for source, tag in sources if tag.is_for(target) and _is_unfinished(tag, deploys))
        return [Replacement(each.name, Task.RESTORE, deploys.id, is_optional=True) for each in unfinished]
    # Those without our taint too: a second delivery of this request has to await the nodes that the first gave back.
    names = _after_update(deletion, deploys, link, snapshot, sources, find)
    return [
        Replacement(name, task, deploys.id, waits_on=True) for task in (Task.RESTORE, Task.GIVE_BACK) for name in names
    ]


def first_link(deletion: Context) -> Properties | None:
    """Properties that cannot be read have drained nothing, and must not block a Delete."""
    with suppress(Invalid):
        parsed = properties.parse(deletion.event.properties)
        return parsed if isinstance(parsed, Properties) else None
    return None


def _is_unfinished(tag: DrainTag, deploys: Deploys) -> bool:
    """Or finished by a deploy that then failed, with rollback disabled."""
    return bool(tag.unfinished) or (len(deploys.attempts) > 1 and tag.deploy == deploys.id)


def _after_update(
    deletion: Context,
    deploys: Deploys,
    link: Properties,
    snapshot: Snapshot | None,
    sources: list[tuple[Group, DrainTag]],
    find: FindGroup,
) -> list[GroupName]:
    stack, target, own_id = deletion.stack, link.group, deletion.event.logical_id
    if deploys.has_called_link():
        # It has a new id, or is what a failed Create left. Whichever group it has now answers for the sources.
        return []
    native = (snapshot and snapshot.logical_id) or deploys.logical_id_of(target)
    live = find(target)
    # A link that the template still has is deleted because its Condition, and so its group's, has turned false.
    is_removed = native and (not stack.keeps(native, str(target)) or stack.declares(own_id))
    if is_removed and not link.facts.retains_removed and not (live and is_tainted(live)):
        return list(dict.fromkeys(_staying(deletion, deploys, target, sources, find, {target})))
    # A retry may have taken the link out again, after a failure with rollback disabled.
    is_own = deploys.has_called_link(in_earlier_try=True)
    return [source.name for source, tag in sources if is_own and tag.deploy == deploys.id and tag.is_for(target)]


def _staying(
    deletion: Context,
    deploys: Deploys,
    target: GroupName,
    sources: list[tuple[Group, DrainTag]],
    find: FindGroup,
    seen: set[GroupName],
) -> Iterator[GroupName]:
    """The sources that the update leaves in place. For one that it deletes too, that one's own sources."""
    for source, tag in sources:
        is_inherited = not tag.is_for(target) and find(GroupName(target.cluster, tag.target)) is None
        if source.name in seen or not (tag.is_for(target) or is_inherited):
            continue
        logical_id = deploys.logical_id_of(source.name)
        if logical_id is None or deletion.stack.keeps(logical_id, str(source.name)):
            yield source.name
        elif is_tainted(source):
            own = list(planning.tagged_sources(source.name, find))
            yield from _staying(deletion, deploys, source.name, own, find, {*seen, source.name})
