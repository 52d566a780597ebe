"""Ending a drain: the source is restored, its nodes are awaited, and a target that is about to go is emptied. Pure."""

import functools

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import drain, messages, steps, tags
from cfn_rollout.runtime.nodegroup.replacement.state import FORWARD_TASKS, Replacement, Task
from cfn_rollout.runtime.nodegroup.replacement.tags import DrainTag
from cfn_rollout.runtime.nodegroup.update.actions import Action, Decision, Fail, Finish, Moment, Observation
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import following


def next_action(progress: Progress, seen: Observation, now: float) -> Action:
    """For a guard or a Delete, which has nothing else to do."""
    action, task = following.follow_update(progress, seen, now), progress.goal.replacement
    if isinstance(action, Fail) and task:
        return _unless_optional(progress.with_roll(running=None), task, action.reason)
    return action or give_back(Moment(progress, seen, now)) or Finish(progress.finished())


def give_back(at: Moment) -> Action | None:
    task = at.progress.goal.replacement
    if task is None or task.task in FORWARD_TASKS:
        return None
    source = at.seen.other_group(task.source)
    if source is None or (tag := DrainTag.on(source)) is None:
        return steps.next_task(at.progress)
    source = at.seen.with_live_size(source)
    return steps.await_idle(at, source) or _next_step(at, task, source, tag) or steps.next_task(at.progress)


def _next_step(at: Moment, task: Replacement, source: Group, tag: DrainTag) -> Action | None:
    size, if_refused = source.sizes["desiredSize"], functools.partial(_unless_optional, at.progress, task)
    if tags.is_tainted(source):
        entries = tag.restoring(size if task.task == Task.UNTAINT else max(size, tag.desired))
        return steps.configure(at, source, "giving back", entries, if_refused)
    if task.task == Task.GIVE_BACK:
        return steps.grow(at, source, size, min(size, tag.desired - tag.lacking))
    target = at.seen.other_group(GroupName(source.name.cluster, tag.target)) if task.task == Task.EMPTY_TARGET else None
    if target is None:
        return None
    target = at.seen.with_live_size(target)

    def plan_growth(progress: Progress, _: int) -> tuple[Progress, int, int]:
        """An autoscaler removes the restored nodes that are still idle."""
        grown = min(max(size, tag.desired), source.sizes["maxSize"])
        return progress, grown, min(grown, tag.desired - tag.lacking)

    # The source may have been unhealthy all along, which is why it was replaced.
    return (
        steps.await_idle(at, target)
        or (drain.cordon(at, target, if_refused) if target.sizes["desiredSize"] else None)
        or drain.move_nodes(
            at,
            target,
            source,
            plan_growth,
            total=tag.desired,
            at_once=target.at_once(tag.desired),
            needs_healthy_target=False,
            if_refused=if_refused,
        )
    )


def _unless_optional(progress: Progress, task: Replacement, cause: str) -> Decision:
    if not task.is_optional:
        return Fail(cause)
    is_emptying = task.task == Task.EMPTY_TARGET
    return steps.next_task(progress.warn(cause if is_emptying else messages.not_restored(task.source, cause)))


def may_stop(progress: Progress) -> bool:
    """Whether the source is whole, so that running out of time loses nothing."""
    return progress.goal.replacement is None or progress.goal.replacement.is_optional
