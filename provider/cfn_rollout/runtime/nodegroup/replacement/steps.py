"""The single steps of a replacement: a tag, a config change, and a wait for nodes. Pure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.runtime.nodegroup import config, estimates
from cfn_rollout.runtime.nodegroup.config import DESIRED, DesiredConfig
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import messages
from cfn_rollout.runtime.nodegroup.replacement.state import ReplacementState, Task
from cfn_rollout.runtime.nodegroup.update.actions import (
    Action,
    Change,
    Decision,
    Fail,
    Moment,
    Proceed,
    Refusal,
    Wait,
    Writer,
)
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import polling
from cfn_rollout.runtime.nodegroup.update.roll.following import Start
from cfn_rollout.runtime.nodegroup.update.roll.steps import Kind, Step

# If no node has come into service for this long, none will.
PATIENCE_WITH_NODES = 900
# Nodes come and go sooner, so from then on the polls are few.
_OVERDUE = 420
# A grant that this very deploy made may take a while to apply, and a DEGRADED group may really be busy.
_PATIENCE_WITH_REFUSALS = 60

# From the cause.
IfRefused = Callable[[str], Decision]


@dataclass(frozen=True)
class Tag(Change):
    group: Group
    tags: Mapping[str, str]
    if_refused: Callable[[Refusal], Decision]

    def perform(self, writer: Writer, now: float) -> Decision:
        refusal = writer.tag(self.group, self.tags)
        return self.if_refused(refusal) if refusal else Proceed(self.progress)


def tag(at: Moment, group: Group, tags: Mapping[str, str], if_refused: IfRefused = Fail) -> Action | None:
    if tags.items() <= group.tags.items():
        return None
    return at.wait_for_waiter() or Tag(at.progress, group, tags, _patiently(at, group, "a tag", if_refused))


def configure(
    at: Moment, group: Group, title: str, want: dict[str, Any], if_refused: IfRefused = Fail
) -> Action | None:
    """`group` has its live size."""
    desired = DesiredConfig(want, may_shrink=True)
    if not (changed := config.changes(desired, config.flatten(group.described))):
        return None
    step = Step(Kind.REPLACEMENT, config.request(changed, desired, group), changed, group.name, title)
    return at.wait_for_waiter() or Start(at.progress, step, _patiently(at, group, title, if_refused))


def grow(at: Moment, group: Group, size: int, in_service: int) -> Action | None:
    """And wait until the new nodes can take pods. The size is never lowered: any more is the autoscaler's."""
    if size > group.sizes["desiredSize"]:
        return configure(replace(at, progress=_with_new_nodes(at.progress)), group, "growing", {DESIRED: size})
    if (count := at.seen.capacity(group).in_service) < in_service:
        return _await_nodes(at, group, count, in_service)
    state, task = at.progress.replacement, at.progress.goal.replacement
    if task and task.task == Task.DRAIN and task.evicts:
        # The agent sees them join.
        return None
    if state.has_new_nodes:
        # An instance is InService before its node has joined the cluster.
        return Proceed(at.progress.with_replacement(has_new_nodes=False, joined_at=at.now + estimates.NODE_JOIN))
    if at.now < state.joined_at:
        progress = replace(at.progress, waiting_for=f"the new nodes of {group.name} to join")
        return Wait(progress, 0, min(polling.seldom(progress), math.ceil(state.joined_at - at.now)))
    return None


def await_health(at: Moment, target: Group) -> Action | None:
    """That is how EKS tells of nodes that do not join. Other issues may pass."""
    if not target.health:
        return None
    waiting = wait(at, f"{target.name} to be healthy")
    return Fail(messages.unhealthy(target)) if has_waited_in_vain(at, waiting) or _is_last_look(at) else waiting


def await_idle(at: Moment, *groups: Group) -> Wait | None:
    """The size of a busy group is not known."""
    return next((wait(at, f"{each.name}, which is {each.status}") for each in groups if each.is_busy), None)


def wait(at: Moment, subject: str) -> Wait:
    waiting = polling.wait_for(at.progress, subject, at.now)
    is_overdue = at.now > (waiting.since or 0) + _OVERDUE
    return replace(waiting, longest_pause=polling.seldom(at.progress) if is_overdue else polling.WHILE_NODES_MOVE)


def next_task(progress: Progress) -> Proceed:
    state, (following, *later) = progress.replacement, progress.goal.later_replacements or (None,)
    kept = ReplacementState(resizes=state.resizes, spare=state.spare, target_size=state.target_size)
    progress = replace(progress, replacement=kept, waiting_for="")
    return Proceed(progress.with_goal(replacement=following, later_replacements=tuple(later)))


def _await_nodes(at: Moment, group: Group, count: int, needed: int) -> Action:
    at, task = replace(at, progress=_with_new_nodes(at.progress)), at.progress.goal.replacement
    waiting = wait(at, f"{needed - count} more of the nodes of {group.name} to be in service")
    has_given_up = has_waited_in_vain(at, waiting) and not (task and task.waits_on)
    # The last link gives the reason while it still can.
    cause = at.seen.launch_failure(group) if has_given_up or _is_last_look(at) else ""
    return Fail(messages.nodes_never_came(group, count, needed, cause)) if cause or has_given_up else waiting


def _with_new_nodes(progress: Progress) -> Progress:
    return progress.with_replacement(has_new_nodes=True)


def has_waited_in_vain(at: Moment, waiting: Wait) -> bool:
    return at.now >= (waiting.since or 0) + PATIENCE_WITH_NODES


def _is_last_look(at: Moment) -> bool:
    return not at.seen.hands_over and at.now >= at.seen.time_limit


def _patiently(at: Moment, group: Group, what: str, if_refused: IfRefused) -> Callable[[Refusal], Decision]:
    def refused(refusal: Refusal) -> Decision:
        waiting, is_degraded = wait(at, f"EKS to take an update of {group.name}"), group.status == "DEGRADED"
        is_early = at.now < (waiting.since or 0) + _PATIENCE_WITH_REFUSALS
        if (refusal.is_busy and not is_degraded) or ((refusal.is_busy or refusal.is_denied) and is_early):
            return waiting
        health = f" The group is DEGRADED: {group.health}" if is_degraded else ""
        return if_refused(f"{refusal.cause} EKS refused {what} ({group.name}).{health}")

    return refused
