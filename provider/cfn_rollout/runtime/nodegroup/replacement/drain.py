"""The one loop that moves nodes, in either direction: read both sizes, grow the target, wait, empty a batch. Pure."""

from collections.abc import Callable
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.config import DESIRED, MAX, MAX_UNAVAILABLE, MIN
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import eviction, steps
from cfn_rollout.runtime.nodegroup.replacement.state import Batch, Moved
from cfn_rollout.runtime.nodegroup.replacement.steps import IfRefused
from cfn_rollout.runtime.nodegroup.replacement.tags import TAINT_ENTRY
from cfn_rollout.runtime.nodegroup.update.actions import Action, Fail, Moment, Proceed, Wait
from cfn_rollout.runtime.nodegroup.update.progress import Progress

# From the progress and a batch's count: the progress, the target's size, and how many of its nodes must be in service.
PlanGrowth = Callable[[Progress, int], tuple[Progress, int, int]]


def cordon(at: Moment, source: Group, if_refused: IfRefused = Fail) -> Action | None:
    """No pod may come, and no autoscaler may refill it."""
    return steps.configure(at, source, "the taint", {TAINT_ENTRY: "", **_bounds(source, _size(source))}, if_refused)


def move_nodes(
    at: Moment,
    source: Group,
    target: Group,
    plan_growth: PlanGrowth,
    *,
    total: int,
    at_once: int,
    needs_healthy_target: bool,
    if_refused: IfRefused = Fail,
) -> Action | None:
    """None once the source is empty. Both groups are idle and have their live sizes; the source had `total` nodes."""
    state, task = at.progress.replacement, at.progress.goal.replacement
    left, batch, evicts = _size(source), state.batch, bool(task and task.evicts)
    if not evicts:
        moved = Moved(str(source.name), max(total - left, 0), max(total, left))
        at = replace(at, progress=at.progress.with_replacement(moved=moved))
    if batch is None:
        if at.seen.capacity(source).present > left:
            return steps.wait(at, f"a batch of {source.name} to leave")
        # Evicting ends no node, so the target may as well grow by all of them at once.
        return _plan_batch(at, left, left if evicts else min(at_once, left), plan_growth) if left else None
    if not batch.source_size < left <= batch.source_size + batch.count:
        # The batch is taken, or an autoscaler has moved the source since it was planned.
        unused = (state.spare or 0) + batch.count * (left > batch.source_size)
        return Proceed(at.progress.with_replacement(batch=None, spare=unused))
    idle = state.eviction.idle_nodes if state.eviction else 0
    batch = replace(batch, target_size=batch.target_size - idle, in_service=batch.in_service - idle)
    return (
        steps.grow(at, target, batch.target_size, batch.in_service)
        or (steps.await_health(at, target) if needs_healthy_target else None)
        or (
            eviction.empty_batch(at, source, target, batch, at_once)
            if evicts
            else end_nodes(at, source, batch.source_size, if_refused)
        )
    )


def end_nodes(at: Moment, source: Group, size: int, if_refused: IfRefused = Fail) -> Action | None:
    """EKS drains and ends the nodes that a lower size leaves over."""
    return steps.configure(at, source, "taking a batch", {DESIRED: size, **_bounds(source, size)}, if_refused)


def _plan_batch(at: Moment, left: int, count: int, plan_growth: PlanGrowth) -> Wait:
    progress, size, in_service = plan_growth(at.progress, count)
    batch = Batch(count, left - count, size, in_service)
    # Only a wait saves the progress for good.
    return Wait(
        replace(progress, waiting_for="the next batch to start").with_replacement(batch=batch, target_size=size)
    )


def _size(group: Group) -> int:
    return group.sizes["desiredSize"]


def _bounds(source: Group, size: int) -> dict[str, int]:
    most = max(size, 1)
    pace_within = {MAX_UNAVAILABLE: most} if source.pace.get("maxUnavailable", 0) > most else {}
    return {MIN: min(source.sizes["minSize"], size), MAX: most, **pace_within}
