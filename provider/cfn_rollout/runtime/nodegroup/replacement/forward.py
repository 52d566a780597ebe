"""The phase of a group that takes another's place. Pure."""

import functools
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import choice, drain, messages, steps, tags
from cfn_rollout.runtime.nodegroup.replacement.state import FORWARD_TASKS, Replacement, Task
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag
from cfn_rollout.runtime.nodegroup.update.actions import Action, Decision, Fail, Proceed, Situation
from cfn_rollout.runtime.nodegroup.update.progress import Progress


def move_nodes(at: Situation) -> Action | None:
    """After the target's own steps, which are quickest while it is small."""
    task = at.progress.goal.replacement
    if task is None or task.task not in FORWARD_TASKS or at.ahead:
        return None
    source = at.seen.other_group(task.source)
    source = source and at.seen.with_live_size(source)
    if task.task == Task.CARRY:
        return _carry(at, task, source)
    if source is None:
        return Proceed(at.progress.with_goal(replacement=replace(task, task=Task.CARRY)))
    return _drain(at, task, source)


def end_empty_nodes(at: Situation) -> Action | None:
    """Only after the gate is passed: until then a rollback finds the old nodes ready."""
    if at.ahead or not at.progress.goal.emptied:
        return None
    name, *others = at.progress.goal.emptied
    done = Proceed(at.progress.with_goal(emptied=tuple(others)))
    source = at.seen.other_group(name)
    if source is None or not tags.is_tainted(source):
        return done
    return steps.await_idle(at, source) or drain.end_nodes(at, at.seen.with_live_size(source), 0) or done


def _carry(at: Situation, task: Replacement, source: Group | None) -> Action | None:
    """It is looked at anew in each step, up to the chain's last answer, since an autoscaler moves both sizes."""
    target, progress = at.live, at.progress
    needed = task.others + (source.sizes["desiredSize"] if source else task.size)
    size = min(needed, target.sizes["maxSize" if task.may_grow else "desiredSize"])
    if action := steps.grow(at, target, size, size) or (
        steps.await_health(at, target) if progress.replacement.joined_at else None
    ):
        return action
    if progress.replacement.is_carried:
        return None
    progress = progress.warn(messages.too_small(target, task.source) if task.may_grow and size < needed else None)
    if progress.goal.later_replacements:
        return _after(progress, needed - task.others)
    carried = replace(at, progress=progress.with_replacement(is_carried=True))
    inherited = _inherited(at, source) if source else []
    naming = _name_sources(carried, inherited, lambda _: Proceed(carried.progress)) if inherited else None
    # Only the waiter may write, and it has to get here again.
    return (at.wait_for_waiter() or naming) if naming else Proceed(carried.progress)


def _drain(at: Situation, task: Replacement, source: Group) -> Action:
    target, had = at.live, DrainTag.of_drained(source)
    if tags.is_tainted(target):
        return Fail(messages.drained_itself(target.name))
    if busy := steps.await_idle(at, source):
        return busy
    if_refused = functools.partial(_give_way, at.progress, task) if had is None or not had.is_for(target.name) else Fail
    if obstacle := choice.obstacle_to_draining(source, target.name.name, at.seen.other_group):
        return if_refused(obstacle)
    if at.progress.replacement.spare is None:
        return Proceed(_with_spare_nodes(at.progress, task, source, target, had))
    if had is None and at.progress.replacement.batch:
        # Someone has restored the source meanwhile.
        return Proceed(at.progress.with_replacement(batch=None, eviction=None))
    tag, growth = _tag(at, task, source, had), functools.partial(_plan_growth, task, target)
    return (
        _name_sources(at, [source.name, *_inherited(at, source)], if_refused)
        or steps.tag(at, source, tag.tag(), if_refused)
        or drain.cordon(at, source, if_refused)
        or drain.move_nodes(
            at,
            source,
            target,
            growth,
            total=tag.desired,
            at_once=target.at_once(tag.desired),
            needs_healthy_target=True,
        )
        or steps.tag(at, source, replace(tag, unfinished=0).tag())
        or _after(_to_be_ended(at.progress, task), tag.desired)
    )


def _to_be_ended(progress: Progress, task: Replacement) -> Progress:
    is_ours_to_end = task.evicts and not task.is_source_deleted
    return progress.with_goal(emptied=(*progress.goal.emptied, task.source)) if is_ours_to_end else progress


def _tag(at: Situation, task: Replacement, source: Group, had: DrainTag | None) -> DrainTag:
    state, sizes = at.progress.replacement, source.sizes
    ours = {
        "deploy": task.deploy,
        "temporary": int(task.is_target_temporary),
        "unfinished": int(not (state.eviction and state.eviction.is_done)),
        "evicts": int(task.evicts),
        "grown": state.target_size if task.evicts and state.batch else _grown(had, at.live),
    }
    if had:
        # A drain that an earlier deploy has finished is not this one's to undo.
        return replace(had, target=at.live.name.name, **(ours if sizes["desiredSize"] else {}))
    return DrainTag(
        min=sizes["minSize"],
        max=sizes["maxSize"],
        desired=sizes["desiredSize"],
        unavailable=source.pace.get("maxUnavailable", 0),
        target=at.live.name.name,
        lacking=max(sizes["desiredSize"] - at.seen.capacity(source).in_service, 0),
        **ours,
    )


def _grown(had: DrainTag | None, target: Group) -> int:
    return had.grown if had and had.is_for(target.name) else 0


def _with_spare_nodes(
    progress: Progress, task: Replacement, source: Group, target: Group, had: DrainTag | None
) -> Progress:
    size, moved = target.sizes["desiredSize"], max(had.desired - source.sizes["desiredSize"], 0) if had else 0
    is_begun_by_last_release = had and not had.target and had.deploy == task.deploy
    born = size - had.others if had and is_begun_by_last_release else task.spare
    grown = _grown(had, target)
    spare = size + source.sizes["desiredSize"] - grown if grown else born - moved
    return progress.with_replacement(spare=min(max(spare, 0), size), target_size=size)


def _plan_growth(task: Replacement, target: Group, progress: Progress, count: int) -> tuple[Progress, int, int]:
    """Nodes that an autoscaler has added are demand, and so do not count. Those that it removed were the idle ones."""
    state, size = progress.replacement, target.sizes["desiredSize"]
    spare = max((state.spare or 0) - max(state.target_size - size, 0), 0)
    needed = size + max(count - spare, 0) if task.may_grow else size
    grown = min(needed, target.sizes["maxSize"])
    progress = progress.with_replacement(spare=max(spare - count, 0), has_new_nodes=grown > size)
    return progress.warn(messages.too_small(target, task.source) if grown < needed else None), grown, grown


def _inherited(at: Situation, source: Group) -> list[GroupName]:
    """The source's own sources, which the target answers for once the source has gone."""
    found = (at.seen.other_group(name) for name in tags.sources_of(source) if name != at.live.name)
    return [each.name for each in found if each and DrainTag.of_drained(each)]


def _name_sources(at: Situation, names: list[GroupName], if_refused: steps.IfRefused) -> Action | None:
    known = tags.sources_of(at.live)
    return steps.tag(at, at.live, tags.sources_tag([*names, *known]), if_refused) if set(names) - set(known) else None


def _give_way(progress: Progress, task: Replacement, cause: str) -> Decision:
    if not task.is_optional:
        return Fail(cause)
    carrying = progress.with_goal(replacement=replace(task, task=Task.CARRY))
    return Proceed(carrying.warn(messages.gave_way(task.source, cause)))


def _after(progress: Progress, moved: int) -> Proceed:
    """A size that is still to be carried over comes on top of the nodes that have moved."""
    later = tuple(replace(each, others=each.others + moved) for each in progress.goal.later_replacements)
    return steps.next_task(progress.with_goal(later_replacements=later))
