"""The whole policy of a node group's update: from where the work stands and what EKS shows, the next action. Pure.

`next_action` reads top to bottom, as docs/architecture.md tells it.
"""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import evidence, messages, pace, preflight, steps
from cfn_rollout.runtime.nodegroup.update.actions import Action, Adopt, Fail, Finish, Observation, Refusal, Start, Wait
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import NOT_AWAITED, Progress, Running
from cfn_rollout.runtime.nodegroup.update.steps import ROLLS, Kind, Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.records import digest

# How long EKS may take to show a fresh update, or the values that a finished one set.
LAG = 60
# How long EC2 and CloudWatch may take to show what this very deploy made.
VISIBILITY = 5
# Time for the pods that blocked a drain to become ready.
RETRY_PAUSE = 180


def next_action(progress: Progress, seen: Observation, now: float) -> Action:
    if progress.is_finished:
        return Finish(progress)

    # 1. An update that we follow must end first. A blocked drain may get another try.
    if running := progress.running:
        update = seen.update(running.update_id)
        if update.is_running if update else now < running.since + LAG:
            progress = pace.with_nodes(progress, seen, now) if update and not update.is_config else progress
            return _alarmed(progress, seen, now) or pace.wait_for_update(progress, now)
        if not running.kind or (update and update.succeeded):
            progress = _after(progress, running, now)
        elif update and update.is_blocked_drain and len(progress.blocked_tries) < progress.goal.drain_retries:
            progress = _before_retry(progress, update, now)
        else:
            return Fail(messages.failure(progress, running, update, seen))

    # 2. From the first change to the end of the last bake, no alarm may fire.
    if stop := _alarmed(progress, seen, now):
        return stop
    if now < progress.resumes_at:
        return pace.wait_to_resume(progress, now)
    progress = replace(progress, resumes_at=0)

    # 3. The group must be there.
    live = seen.group()
    if live is None or live.is_gone:
        reason = messages.missing(progress.group, live)
        return _finished(progress.warn(reason)) if seen.is_rollback else Fail(reason)
    progress = replace(progress, live=live.attributes, scaling_groups=live.scaling_groups)

    # 4. What is left to do. A rollback undoes only what its deploy did.
    history = seen.history() if seen.is_rollback else None
    goal = evidence.narrowed(progress.goal, live, history)
    if progress.goal.undone and history is None:
        progress = progress.warn(evidence.UNREADABLE)
    progress = _with_proven_release(progress, live, history)
    left = steps_left(progress, goal, live, seen)
    ahead = _to_start(progress, left)
    progress = replace(progress, ahead=tuple(map(str, ahead)))

    # 5. A roll puts the alarms in force. So does a bake that a failed deploy has left owing.
    if goal.alarms and not progress.is_gated and (progress.owes_bake or any(step.is_roll for step in ahead)):
        return next_action(replace(progress, is_gated=True), seen, now)

    # 6. Another update may be running, or may have done the next step's work. The group's status can lag.
    if live.is_busy or (ahead and seen.holds_lock):
        history = seen.history()
    if history and (adoption := _adoption(progress, ahead, live, history, now)):
        return adoption
    if live.is_busy:
        return pace.wait_for(progress, f"the group, which is {live.status}", now)

    # 7. What a failed deploy left on the nodes is baked before anything builds on it.
    if progress.owes_bake and _is_bake_due(goal, ahead):
        return next_action(_baking(progress, now), seen, now)

    # 8. With nothing to start, say what the group lacks.
    if not ahead:
        # This may be a duplicate delivery, which must not answer while the waiter bakes the roll that it made.
        if goal.has_checks and not seen.holds_lock:
            return Wait(replace(progress, waiting_for=""))
        return _finish(progress, goal, left, live, seen, now)

    # 9. EKS may just have refused the next step.
    if seen.refusal and seen.refusal.step == ahead[0]:
        return _refused(progress, seen.refusal, live, seen, now)

    # 10. Only the waiter starts an update, and only in time.
    if not seen.holds_lock or now >= seen.time_limit:
        return Wait(replace(progress, waiting_for=""))

    # 11. A roll needs a control plane that is ready for it.
    control_plane = seen.control_plane() if ahead[-1].is_roll else None
    if control_plane and control_plane.is_busy:
        return pace.wait_for(progress, "the control plane, which is being updated", now)
    minor = None if seen.is_rollback else ahead[-1].moves.get("Version")
    for problem in preflight.check_control_plane(minor, live, control_plane) if control_plane and minor else ():
        return Fail(str(problem))

    return Start(progress.warn(messages.clamped(ahead[0], goal)), ahead[0])


def started(progress: Progress, step: Step, update: Update, now: float) -> Progress:
    sections = () if step.is_roll else tuple(step.request)
    running = Running(update.id, min(update.created, now), step.kind, str(step), sections)
    return replace(progress, running=running, ahead=progress.ahead[1:], waiting_for="")


def out_of_time(progress: Progress, spent: float, *, is_rollback: bool, hands_over: bool) -> Finish | Fail:
    where = f"{progress.summary} {in_words(spent)} spent."
    if is_rollback:
        # Links that the failed deploy never reached are not called, so nobody can be counted on to go on.
        if progress.ahead and not (progress.running and progress.running.kind in ROLLS):
            return Fail(messages.ROLLBACK_OUT_OF_TIME.format(where=where))
        return Finish(progress.warn(f"{NOT_AWAITED} {progress.summary}"))
    return Finish(progress) if hands_over else Fail(messages.OUT_OF_TIME.format(where=where))


def _with_proven_release(progress: Progress, live: Group, history: UpdateHistory | None) -> Progress:
    pinned = progress.asked.release if progress.asked else None
    release = evidence.proven_release(progress.goal, pinned, live, history)
    if release is None:
        return progress
    progress = replace(progress, reported={**progress.reported, "ReleaseVersion": release})
    return progress if release else progress.warn(messages.NO_PROVEN_RELEASE)


def _alarmed(progress: Progress, seen: Observation, now: float) -> Fail | Wait | None:
    stopping = [each for each in seen.alarms(progress.goal.alarms) if each.stops_a_roll] if progress.is_gated else []
    if not stopping:
        return None
    if all(each.is_missing for each in stopping) and now < min(progress.began + VISIBILITY, seen.time_limit):
        return pace.wait_for(progress, "CloudWatch to show the alarms", now)
    return Fail(messages.alarmed(progress, stopping))


def _after(progress: Progress, running: Running, now: float) -> Progress:
    goal = replace(progress.goal, config=progress.goal.config.without(running.sections))
    done = (*progress.done, running.kind) if running.kind else progress.done
    progress = replace(progress, goal=goal, running=None, done=done, waiting_since=None)
    return _baking(replace(progress, blocked_tries=()), now) if running.kind in ROLLS else progress


def _baking(progress: Progress, now: float) -> Progress:
    seconds = progress.goal.bake_seconds
    resumes_at = now + seconds if seconds else 0
    return replace(progress, owes_bake=False, resumes_at=resumes_at, waiting_for=messages.bake(seconds))


def _is_bake_due(goal: Goal, ahead: list[Step]) -> bool:
    """A roll ahead brings a bake of its own. But a new launch template must pass before the minor moves."""
    if not ahead or not ahead[0].is_roll:
        return not ahead
    return goal.template_is_new and "LaunchTemplateVersion" not in ahead[0].moves


def _before_retry(progress: Progress, update: Update, now: float) -> Progress:
    tries = (*progress.blocked_tries, digest(update.id, 8))
    subject = f"retry {len(tries)} of {progress.goal.drain_retries}, after a blocked drain"
    return replace(progress, running=None, blocked_tries=tries, resumes_at=now + RETRY_PAUSE, waiting_for=subject)


def steps_left(progress: Progress, goal: Goal, live: Group, seen: Observation) -> list[Step]:
    # A roll is never made twice, whatever the group shows. A merged one has carried the launch template too.
    needless = {*progress.done, *([Kind.TEMPLATE] if goal.merged and Kind.VERSION in progress.done else [])}
    wanted = goal.template_version
    is_other = wanted != live.template_version and Kind.TEMPLATE not in needless
    if wanted and is_other and seen.launches_same_nodes(wanted):
        needless.add(Kind.TEMPLATE)
    return steps.between(live, goal, needless)


def _to_start(progress: Progress, left: list[Step]) -> list[Step]:
    return [] if progress.only_reports else [step for step in left if not (step.is_roll and progress.goal.keeps_nodes)]


def _adoption(progress: Progress, ahead: list[Step], live: Group, history: UpdateHistory, now: float) -> Adopt | None:
    """Even a failed update is adopted, since a crash may have lost its id. So each try is counted, and only once.

    A config change that succeeded is not: the group's values tell better whether anything is left.
    """
    matching = [
        update
        for update in history.recent
        if ahead and ahead[0].is_done_by(update) and digest(update.id, 8) not in progress.blocked_tries
        if update.is_running or (update.created >= progress.began and not (update.is_config and update.succeeded))
    ]
    if matching:
        # A config change may be someone else's and only look like ours, so it settles no section.
        step = replace(ahead[0], request={})
        return Adopt(started(progress, step, max(matching, key=lambda update: update.created), now))
    if running := history.running:
        then = running.outcome_for(live)
        later = steps.between(then, evidence.narrowed(progress.goal, then, history), progress.done)
        # Someone else's roll may do our work, and then has to pass in its place.
        owes_bake = progress.owes_bake or (any(step.is_roll for step in ahead) and not running.is_config)
        titles = tuple(map(str, _to_start(progress, later)))
        return Adopt(replace(progress, running=Running(running.id, now), ahead=titles, owes_bake=owes_bake))
    return None


def _refused(progress: Progress, refusal: Refusal, live: Group, seen: Observation, now: float) -> Action:
    goal, step = progress.goal, refusal.step
    if refusal.is_busy and live.status != "DEGRADED":
        return pace.wait_for(progress, "the group, which is busy", now)
    cause = refusal.cause + (f" The group is DEGRADED: {live.health}." if live.status == "DEGRADED" else "")
    only_an_old_release = step.kind is Kind.VERSION and "Version" not in step.moves and goal.release_is_old_news
    if not (seen.is_rollback or only_an_old_release):
        return Fail(f"{cause} EKS refused {step} of {progress.group}.{messages.withdrawn_release(refusal, live)}")
    # EKS does not say which part it refuses, so each is tried alone.
    if step.kind is Kind.VERSION and goal.merged and "LaunchTemplateVersion" in step.moves:
        return next_action(replace(progress, goal=replace(goal, merged=False)), seen, now)
    if step.kind is Kind.CONFIG and len(step.request) > 1:
        return next_action(replace(progress, goal=replace(goal, splits_config=True)), seen, now)
    without = {
        Kind.CONFIG: replace(goal, config=goal.config.without(step.request)),
        Kind.TEMPLATE: replace(goal, template_version=None),
        Kind.VERSION: replace(goal, minor=None, release=None),
    }
    progress = replace(progress, goal=without[step.kind]).warn(f"EKS refused {step.in_detail}: {cause}")
    return next_action(progress, seen, now)


def _finish(progress: Progress, goal: Goal, lacking: list[Step], live: Group, seen: Observation, now: float) -> Action:
    if unseen := [step for step in steps.between(live, replace(goal, merged=False)) if step.kind in progress.done]:
        wait = pace.wait_for(progress, "the group to show its new values", now)
        if now < min((wait.since or 0) + LAG, seen.time_limit):
            return wait
        late = f"After {in_words(LAG)} the group did not show {unseen[0]}, which EKS reports as done."
        progress = progress.warn(late)
    progress = progress.warn(messages.not_started(goal, lacking), messages.kept_minor(goal, live))
    has_rolled = any(kind in ROLLS for kind in progress.done)
    return _finished(progress if has_rolled else progress.warn(messages.half_rolled(seen)))


def _finished(progress: Progress) -> Finish:
    return Finish(replace(progress, is_finished=True))
