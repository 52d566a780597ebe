"""The phases that bring a group to its goal. Pure."""

import functools
from dataclasses import replace

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.nodegroup.checks.request import check_control_plane
from cfn_rollout.runtime.nodegroup.update.actions import Action, Decision, Fail, Finish, Proceed, Refusal, Situation
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import messages, polling, situation, steps
from cfn_rollout.runtime.nodegroup.update.roll.following import LAG, Start, started
from cfn_rollout.runtime.nodegroup.update.roll.state import Running
from cfn_rollout.runtime.nodegroup.update.rollback import evidence, setbacks
from cfn_rollout.runtime.nodegroup.update.rollback import messages as rollback_messages
from cfn_rollout.runtime.nodegroup.updates import UpdateHistory


def await_other_updates(at: Situation) -> Action | None:
    """Another update may be running, or may have done the next step's work. The group's status can lag."""
    progress, is_rollback = at.progress, at.seen.operation.is_rollback
    leaves_group_alone = at.goal.keeps_nodes or progress.handover.only_reports
    if leaves_group_alone and not (at.ahead or is_rollback or at.goal.replacement):
        return None
    history = at.seen.history() if is_rollback or at.live.is_busy or (at.ahead and at.seen.holds_lock) else None
    if history and (following := _adopted(at, history) or _waiting_out(at, history)):
        return Proceed(following)
    return polling.wait_for(progress, f"the group, which is {at.live.status}", at.now) if at.live.is_busy else None


def await_new_values(at: Situation) -> Action | None:
    """The record and the attributes are read from the group, which may lag an update that has ended."""
    progress = at.progress
    if not steps.not_shown(at.live, at.goal, progress.roll.done) or (at.ahead and progress.gate.baked is None):
        return None
    wait = polling.wait_for(progress, "the group to show its new values", at.now)
    return wait if at.now < min((wait.since or 0) + LAG, at.seen.time_limit) else None


def finish(at: Situation) -> Action | None:
    """With nothing to start, say what the group lacks."""
    return None if at.ahead else Finish(at.progress.warn(*messages.left_undone(at)).finished())


def await_control_plane(at: Situation) -> Action | None:
    """A roll needs a control plane that is ready for it."""
    control_plane = at.seen.control_plane() if at.rolls else None
    if control_plane is None:
        return None
    if control_plane.is_busy:
        return polling.wait_for(at.progress, "the control plane, which is being updated", at.now)
    minor = None if at.seen.operation.is_rollback else at.rolls[-1].moves.get("Version")
    problem = next(check_control_plane(minor, at.live, control_plane), None) if minor else None
    return Fail(str(problem)) if problem else None


def start_next_step(at: Situation) -> Start:
    step = at.ahead[0]
    return Start(at.progress.warn(rollback_messages.clamped(step, at.goal)), step, functools.partial(_refused, at))


def _refused(at: Situation, refusal: Refusal) -> Decision:
    step, is_degraded = at.ahead[0], at.live.status == "DEGRADED"
    # EKS may call a DEGRADED group busy for ever.
    if refusal.is_busy and (not is_degraded or ((history := at.seen.history()) and history.running)):
        return polling.wait_for(at.progress, "the group, which is busy", at.now)
    cause = refusal.cause + (f" The group is DEGRADED: {at.live.health}." if is_degraded else "")
    if at.seen.operation.is_rollback:
        return Proceed(setbacks.without_refused_part(at.progress, step, cause))
    return Fail(f"{cause} EKS refused {step} of {at.progress.group}.{messages.withdrawn_release(step, cause, at.live)}")


def _adopted(at: Situation, history: UpdateHistory) -> Progress | None:
    """Even a failed update is adopted, since a crash may have lost its id. So each try is counted, and only once.

    A config change that succeeded is not: the group's values tell better whether anything is left.
    """
    progress = at.progress
    matching = [
        update
        for update in history.recent
        if at.ahead and at.ahead[0].is_done_by(update) and digest(update.id, 8) not in progress.roll.blocked_tries
        if update.is_running or (update.created >= progress.began and not (update.is_config and update.succeeded))
    ]
    if not matching:
        return None
    # A config change may be someone else's and only look like ours, so it settles no section.
    return started(progress, replace(at.ahead[0], request={}), max(matching, key=lambda each: each.created), at.now)


def _waiting_out(at: Situation, history: UpdateHistory) -> Progress | None:
    if (running := history.running) is None:
        return None
    then = at.live.running(running.target)
    goal = evidence.narrowed(at.progress.goal, then, history)
    later = situation.to_start(at.progress, goal, steps.between(then, goal, at.progress.roll.done))
    return at.progress.with_roll(running=Running(running.id, at.now), ahead=tuple(map(str, later)))
