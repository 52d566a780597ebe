"""The phases of a group that replaces another. Pure.

Each size is worked out from the live groups, and sent as a whole number. So a crash or a retry takes no batch twice.
"""

from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.config import DESIRED, MAX, MAX_UNAVAILABLE, MIN, DesiredConfig
from cfn_rollout.runtime.nodegroup.estimates import batch_size
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import messages
from cfn_rollout.runtime.nodegroup.replacement.drain_tag import TAINT, DrainTag
from cfn_rollout.runtime.nodegroup.replacement.state import DRAIN, GIVE_BACK, Moved, Replacement
from cfn_rollout.runtime.nodegroup.update.actions import (
    Action,
    Change,
    Decision,
    Fail,
    Proceed,
    Refusal,
    Situation,
    Wait,
    Writer,
)
from cfn_rollout.runtime.nodegroup.update.roll import polling
from cfn_rollout.runtime.nodegroup.update.roll.following import Start
from cfn_rollout.runtime.nodegroup.update.roll.steps import Kind, Step

# If no node has come into service for this long, none will.
PATIENCE_WITH_NODES = 900
# A grant that this very deploy made may take a while to apply.
_PATIENCE_WITH_DENIAL = 60
_TAINT = f"taints {TAINT['effect']} {TAINT['key']}"


@dataclass(frozen=True)
class TagOldGroup(Change):
    group: Group
    had: DrainTag

    def perform(self, writer: Writer, now: float) -> Decision:
        refusal = writer.tag(self.group, self.had.tag())
        if refusal is None:
            return Proceed(self.progress)
        waiting = polling.wait_for(self.progress, f"EKS to take a tag of {self.group.name}", now)
        return waiting if _may_pass(refusal, waiting, now) else Fail(refusal.cause)


def give_back(at: Situation) -> Action | None:
    """A drained group gets its sizes back and loses its taint, and its nodes are awaited."""
    replacement = at.progress.goal.replacement
    if replacement is None or replacement.task != GIVE_BACK:
        return None
    old = at.seen.other_group(replacement.old)
    old = old and at.seen.with_live_size(old)
    if old is None or (had := DrainTag.on(old, replacement.deploy)) is None:
        return _done(at)
    size = min(max(had.desired, old.sizes["desiredSize"]), had.max)
    pace_back = {MAX_UNAVAILABLE: had.unavailable} if had.unavailable else {}
    restoring = _change(at, old, "giving back", {MIN: had.min, MAX: had.max, DESIRED: size, _TAINT: None, **pace_back})
    return restoring or _await_nodes(at, old, had.desired) or _done(at)


def move_nodes(at: Situation) -> Action | None:
    """After the new group's own steps, which are quickest while it is small."""
    replacement = at.progress.goal.replacement
    if replacement is None or at.ahead:
        return None
    old = at.seen.other_group(replacement.old) if replacement.task == DRAIN else None
    if old is None:
        return _grow(at, replacement, replacement.others + replacement.size) or _done(
            at, replacement.others + replacement.size
        )
    old, had = at.seen.with_live_size(old), DrainTag.on(old, replacement.deploy)
    left, present = old.sizes["desiredSize"], at.seen.capacity(old).present
    if had is None and not (left or present):
        return _done(at)
    if had is None:
        had = DrainTag(
            replacement.deploy,
            old.sizes["minSize"],
            old.sizes["maxSize"],
            left,
            old.pace.get("maxUnavailable", 0),
            replacement.others,
        )
        return at.wait_for_waiter() or TagOldGroup(at.progress, old, had)
    at = replace(
        at, progress=at.progress.with_replacement(moved=Moved(str(old.name), max(had.desired - left, 0), had.desired))
    )
    batch = min(
        batch_size(had.desired, at.live.pace.get("maxUnavailable"), at.live.pace.get("maxUnavailablePercentage")), left
    )
    return (
        _change(at, old, "the taint", {_TAINT: "", **_bounds(old, left)})
        or (_wait(at, f"a batch of {old.name} to leave") if present > left else None)
        or _grow(at, replacement, had.others + had.desired - left + batch)
        or (_change(at, old, "taking a batch", {DESIRED: left - batch, **_bounds(old, left - batch)}) if left else None)
        or _done(at, had.others + had.desired)
    )


def _bounds(old: Group, size: int) -> dict[str, int]:
    """So that an autoscaler cannot refill it."""
    most = max(size, 1)
    pace_within = {MAX_UNAVAILABLE: most} if old.pace.get("maxUnavailable", 0) > most else {}
    return {MIN: min(old.sizes["minSize"], size), MAX: most, **pace_within}


def _grow(at: Situation, replacement: Replacement, size: int) -> Action | None:
    """The size is never lowered: beyond what is needed, it is the autoscaler's."""
    sizes = at.live.sizes
    needed = min(size, sizes["maxSize"] if replacement.may_grow else sizes["desiredSize"])
    growing = _change(at, at.live, "growing", {DESIRED: needed}) if needed > sizes["desiredSize"] else None
    return growing or _await_nodes(at, at.live, needed)


def _change(at: Situation, group: Group, title: str, want: dict[str, Any]) -> Action | None:
    if group.is_busy:
        return _wait(at, f"{group.name}, which is {group.status}")
    desired, flat = DesiredConfig(want, may_shrink=True), config.flatten(group.described)
    if not (changed := config.changes(desired, flat)):
        return None
    step = Step(Kind.REPLACEMENT, config.request(changed, desired, group), changed, group.name, title)
    return at.wait_for_waiter() or Start(at.progress, step, lambda refusal: _refused(at, step, refusal))


def _may_pass(refusal: Refusal, waiting: Wait, now: float) -> bool:
    return refusal.is_busy or (refusal.is_denied and now < (waiting.since or 0) + _PATIENCE_WITH_DENIAL)


def _refused(at: Situation, step: Step, refusal: Refusal) -> Decision:
    waiting = _wait(at, f"EKS to take an update of {step.group}")
    if _may_pass(refusal, waiting, at.now):
        return waiting
    return Fail(f"{refusal.cause} EKS refused {step}.")


def _await_nodes(at: Situation, group: Group, needed: int) -> Action | None:
    capacity = at.seen.capacity(group)
    if capacity.in_service >= needed:
        return None
    waiting = _wait(at, f"{needed - capacity.in_service} more of the nodes of {group.name} to be in service")
    # The last link gives the reason while it still can.
    is_last_look = not at.seen.hands_over and at.now >= at.seen.time_limit
    cause = (
        at.seen.launch_failure(group) if is_last_look or at.now >= (waiting.since or 0) + PATIENCE_WITH_NODES else None
    )
    if cause is None or (is_last_look and not cause):
        return waiting
    return Fail(messages.nodes_never_came(group, capacity.in_service, needed, cause))


def _wait(at: Situation, subject: str) -> Wait:
    return replace(polling.wait_for(at.progress, subject, at.now), longest_pause=polling.WHILE_NODES_MOVE)


def _done(at: Situation, size: int = 0) -> Proceed:
    replacement, most = at.progress.goal.replacement, at.live.sizes["maxSize"]
    is_short = replacement and replacement.may_grow and most < size
    progress = at.progress.warn(messages.too_small(at.live, size) if is_short else None)
    return Proceed(replace(progress, waiting_for="").with_goal(replacement=None).with_replacement(moved=None))
