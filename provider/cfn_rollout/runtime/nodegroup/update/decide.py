"""The policy of a node group's update: from where the work stands and what EKS shows, the next action. Pure.

Each phase returns an action, or None to leave the decision to the next. docs/development/architecture.md lists them.
"""

from collections.abc import Callable
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import capacity, evidence, gate, messages, pace, preflight, steps
from cfn_rollout.runtime.nodegroup.update.actions import Action, Fail, Finish, Observation, Proceed, Situation, Start
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress, Running
from cfn_rollout.runtime.nodegroup.update.steps import ROLLS, Kind, Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.records import digest

# How long EKS may take to show a fresh update, or the values that a finished one set.
LAG = 60
# Time for the pods that blocked a drain to become ready.
RETRY_PAUSE = 180


def next_action(progress: Progress, seen: Observation, now: float) -> Action:
    if action := _follow_update(progress, seen, now) or _sit_out_pause(progress, seen, now):
        return action
    live = seen.group()
    if live is None or live.is_gone:
        reason = messages.missing(progress.group, live)
        return Finish(progress.warn(reason).finished()) if seen.operation.is_rollback else Fail(reason)
    at = _situation(progress, live, seen, now)
    return next(filter(None, (phase(at) for phase in _PHASES)), None) or _start(at)


def started(progress: Progress, step: Step, update: Update, now: float) -> Progress:
    sections = tuple(step.request) if step.kind is Kind.CONFIG else ()
    running = Running(update.id, min(update.created, now), step.kind, str(step), sections, group=step.group)
    if step.group:
        return replace(progress, running=running, resizes=progress.resizes + 1, waiting_for="")
    return replace(progress, running=running, ahead=progress.ahead[1:], waiting_for="")


def out_of_time(progress: Progress, spent: float, *, is_rollback: bool, hands_over: bool) -> Finish | Fail:
    where = f"{progress.summary} {in_words(spent)} spent."
    if not is_rollback:
        return Finish(progress) if hands_over else Fail(messages.OUT_OF_TIME.format(where=where))
    # Links that the failed deploy never reached are not called, so nobody can be counted on to go on.
    if progress.goal.takeover or (progress.ahead and not (progress.running and progress.running.kind in ROLLS)):
        return Fail(messages.ROLLBACK_OUT_OF_TIME.format(where=where))
    return Finish(progress)


def steps_left(progress: Progress, goal: Goal, live: Group, seen: Observation) -> list[Step]:
    # A roll is never made twice, whatever the group shows. A merged one has carried the launch template too.
    needless = {*progress.done, *([Kind.TEMPLATE] if goal.merged and Kind.VERSION in progress.done else [])}
    wanted = None if Kind.TEMPLATE in needless else goal.template_version
    if wanted and seen.launch_same_nodes(wanted, live.template_version or ""):
        needless.add(Kind.TEMPLATE)
    left = steps.between(live, goal, needless)
    failed = goal.undone or goal.retried
    if failed is None or any(kind in ROLLS for kind in (*progress.done, *(step.kind for step in left))):
        return left
    # After a failed roll the group shows its old values, but the nodes that were replaced stay replaced.
    roll = evidence.failed_roll(failed, live, seen.history())
    nodes = seen.nodes() if roll else None
    return [*left, steps.restoring(goal, live, roll)] if roll and (nodes is None or nodes.is_mixed) else left


def _situation(progress: Progress, live: Group, seen: Observation, now: float) -> Situation:
    history = seen.history() if progress.goal.undone else None
    goal = evidence.narrowed(progress.goal, live, history)
    lacking = steps_left(progress, goal, live, seen)
    ahead = _to_start(progress, goal, lacking)
    progress = replace(progress, live=live.attributes, scaling_groups=live.scaling_groups, ahead=tuple(map(str, ahead)))
    is_blind = progress.goal.undone and history is None
    return Situation(
        progress.warn(evidence.UNREADABLE) if is_blind else progress, seen, now, live, goal, lacking, ahead
    )


def _to_start(progress: Progress, goal: Goal, lacking: list[Step]) -> list[Step]:
    return [] if progress.only_reports else [step for step in lacking if not (step.is_roll and goal.keeps_nodes)]


def _follow_update(progress: Progress, seen: Observation, now: float) -> Action | None:
    """An update that we follow must end first. Reading only that and the nodes keeps most polls cheap."""
    if (running := progress.running) is None:
        return None
    update = seen.update(running.update_id, running.group)
    if update.is_running if update else now < running.since + LAG:
        progress = pace.with_nodes(progress, seen, now) if update and not update.is_config else progress
        return gate.alarmed(progress, seen, now) or pace.wait_for_update(progress, now)
    if not running.kind or (running.group and update and update.succeeded):
        return Proceed(replace(progress, running=None, waiting_since=None))
    if update is None or update.failed:
        return _after_failure(progress, running, update, seen, now)
    goal = replace(progress.goal, config=progress.goal.config.without(running.sections))
    progress = replace(progress, goal=goal, running=None, done=(*progress.done, running.kind), waiting_since=None)
    return Proceed(
        progress if update.is_config else gate.baking(replace(progress, blocked_tries=()), update.target, now)
    )


def _after_failure(
    progress: Progress, running: Running, update: Update | None, seen: Observation, now: float
) -> Action:
    if update and update.is_blocked_drain and len(progress.blocked_tries) < progress.goal.drain_retries:
        tries = (*progress.blocked_tries, digest(update.id, 8))
        subject = f"retry {len(tries)} of {progress.goal.drain_retries}, after a blocked drain"
        return Proceed(
            replace(progress, running=None, blocked_tries=tries, resumes_at=now + RETRY_PAUSE, waiting_for=subject)
        )
    # What stopped the deploy's roll is likely to stop the roll back, and must not wedge the stack. A lone rollback
    # does fail: its stack has failed anyway, and rollback-stack then tries again.
    may_give_up = progress.goal.undone and running.kind in ROLLS and not seen.operation.is_of_one_resource
    if (
        update
        and may_give_up
        and (live := seen.group())
        and evidence.failed_roll(progress.goal.undone, live, seen.history())
    ):
        return Finish(replace(progress, live=live.attributes).warn(messages.gave_up(update)).finished())
    return Fail(messages.failure(progress, running, update, seen))


def _sit_out_pause(progress: Progress, seen: Observation, now: float) -> Action | None:
    """A bake, or the pause before a retry."""
    if not progress.resumes_at:
        return None
    carry_on = (
        pace.wait_to_resume(progress, now) if now < progress.resumes_at else Proceed(replace(progress, resumes_at=0))
    )
    return gate.alarmed(progress, seen, now) or carry_on


def _await_other_updates(at: Situation) -> Action | None:
    """Another update may be running, or may have done the next step's work. The group's status can lag."""
    progress, is_rollback = at.progress, at.seen.operation.is_rollback
    if not (at.ahead or is_rollback) and (at.goal.keeps_nodes or progress.only_reports) and not at.goal.takeover:
        return None
    history = at.seen.history() if is_rollback or at.live.is_busy or (at.ahead and at.seen.holds_lock) else None
    if history and (following := _adopted(at, history) or _waiting_out(at, history)):
        return Proceed(following)
    return pace.wait_for(progress, f"the group, which is {at.live.status}", at.now) if at.live.is_busy else None


def _adopted(at: Situation, history: UpdateHistory) -> Progress | None:
    """Even a failed update is adopted, since a crash may have lost its id. So each try is counted, and only once.

    A config change that succeeded is not: the group's values tell better whether anything is left.
    """
    progress = at.progress
    matching = [
        update
        for update in history.recent
        if at.ahead and at.ahead[0].is_done_by(update) and digest(update.id, 8) not in progress.blocked_tries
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
    later = _to_start(at.progress, goal, steps.between(then, goal, at.progress.done))
    return replace(at.progress, running=Running(running.id, at.now), ahead=tuple(map(str, later)))


def _await_new_values(at: Situation) -> Action | None:
    """The record and the attributes are read from the group, which may lag an update that has ended."""
    progress = at.progress
    unseen = [step for step in steps.between(at.live, replace(at.goal, merged=False)) if step.kind in progress.done]
    if not unseen or (at.ahead and progress.baked is None):
        return None
    wait = pace.wait_for(progress, "the group to show its new values", at.now)
    return wait if at.now < min((wait.since or 0) + LAG, at.seen.time_limit) else None


def _finish(at: Situation) -> Action | None:
    """With nothing to start, say what the group lacks."""
    return None if at.ahead else Finish(at.progress.warn(*messages.left_undone(at)).finished())


def _take_refusal(at: Situation) -> Action | None:
    """EKS may just have refused the next step. A rollback goes on with the other parts."""
    progress, goal, live, refusal = at.progress, at.progress.goal, at.live, at.seen.refusal
    if refusal is None or (step := refusal.step) != at.ahead[0]:
        return None
    if refusal.is_busy and live.status != "DEGRADED":
        return pace.wait_for(progress, "the group, which is busy", at.now)
    cause = refusal.cause + (f" The group is DEGRADED: {live.health}." if live.status == "DEGRADED" else "")
    if not at.seen.operation.is_rollback:
        return Fail(f"{cause} EKS refused {step} of {progress.group}.{messages.withdrawn_release(refusal, live)}")
    # EKS does not say which part it refuses, so each is tried alone.
    if step.kind is Kind.VERSION and goal.merged and "LaunchTemplateVersion" in step.moves:
        return Proceed(replace(progress, goal=replace(goal, merged=False)))
    if step.kind is Kind.CONFIG and len(step.request) > 1:
        return Proceed(replace(progress, goal=replace(goal, splits_config=True)))
    without = {
        Kind.CONFIG: replace(goal, config=goal.config.without(step.request)),
        Kind.TEMPLATE: replace(goal, template_version=None),
        Kind.VERSION: replace(goal, minor=None, release=None),
        Kind.RESTORE: replace(goal, undone=None),
    }
    return Proceed(replace(progress, goal=without[step.kind]).warn(f"EKS refused {step.in_detail}: {cause}"))


def _await_control_plane(at: Situation) -> Action | None:
    """A roll needs a control plane that is ready for it."""
    control_plane = at.seen.control_plane() if at.rolls else None
    if control_plane is None:
        return None
    if control_plane.is_busy:
        return pace.wait_for(at.progress, "the control plane, which is being updated", at.now)
    minor = None if at.seen.operation.is_rollback else at.rolls[-1].moves.get("Version")
    problem = next(preflight.check_control_plane(minor, at.live, control_plane), None) if minor else None
    return Fail(str(problem)) if problem else None


def _start(at: Situation) -> Start:
    return Start(at.progress.warn(messages.clamped(at.ahead[0], at.goal)), at.ahead[0])


_PHASES: tuple[Callable[[Situation], Action | None], ...] = (
    gate.write_record,
    capacity.give_back,
    gate.watch_alarms,
    _await_other_updates,
    _await_new_values,
    gate.record_pass,
    capacity.take_over,
    gate.bake_without_roll,
    _finish,
    _take_refusal,
    Situation.wait_for_waiter,
    _await_control_plane,
)
