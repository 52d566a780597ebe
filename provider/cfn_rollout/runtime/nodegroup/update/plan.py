"""The whole policy of a node group's update: from where the work stands and what EKS shows, the next action. Pure.

`next_action` reads top to bottom, as docs/architecture.md tells it.
"""

from dataclasses import dataclass, replace
from typing import Protocol

from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.nodes import NodeCount
from cfn_rollout.runtime.nodegroup.update import config, evidence, preflight, steps
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import NOT_AWAITED, Progress, Running
from cfn_rollout.runtime.nodegroup.update.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import in_words

# How long EKS may take to show a fresh update, or the values that a finished one set.
LAG = 60


@dataclass(frozen=True)
class Refusal:
    """EKS would not start a step."""

    step: Step
    cause: str
    is_busy: bool = False


class Observation(Protocol):
    """What is known at one moment. Each method may cost a call, so the plan asks only for what it needs."""

    is_rollback: bool
    # Only the waiter holds the lock, and so may start an update.
    holds_lock: bool
    # When this request must stop waiting.
    time_limit: float
    # EKS's reply to the last Start, if it refused.
    refusal: Refusal | None

    def group(self) -> Group | None: ...

    def update(self, update_id: str) -> Update | None: ...

    def history(self) -> UpdateHistory | None: ...

    def control_plane(self) -> ControlPlane | None: ...

    def launches_same_nodes(self, template_version: str) -> bool: ...

    def nodes(self) -> NodeCount | None: ...


@dataclass(frozen=True)
class Start:
    progress: Progress
    step: Step


@dataclass(frozen=True)
class Adopt:
    """Follow an update that is there already. `progress.running` names it."""

    progress: Progress


@dataclass(frozen=True)
class Wait:
    progress: Progress
    # The longer ago, the later the next poll. None polls as soon as the waiter runs.
    since: float | None = None


@dataclass(frozen=True)
class Finish:
    """Answer SUCCESS. Unless `progress.is_finished`, the rest is left to the next link."""

    progress: Progress


@dataclass(frozen=True)
class Fail:
    reason: str


Action = Start | Adopt | Wait | Finish | Fail


def next_action(progress: Progress, seen: Observation, now: float) -> Action:
    if progress.is_finished:
        return Finish(progress)

    # 1. An update that we follow must end first.
    if running := progress.running:
        update = seen.update(running.update_id)
        if update.is_running if update else now < running.since + LAG:
            return Wait(progress, running.since)
        if running.kind and not (update and update.succeeded):
            return Fail(_failure(progress, running, update, seen))
        progress = _after(progress, running)

    # 2. The group must be there.
    live = seen.group()
    if live is None or live.is_gone:
        reason = missing(progress.group, live)
        return _finished(progress.warn(reason)) if seen.is_rollback else Fail(reason)
    progress = replace(progress, live=live.attributes)

    # 3. What is left to do. A rollback undoes only what its deploy did.
    history = seen.history() if seen.is_rollback else None
    goal = evidence.narrowed(progress.goal, live, history)
    if progress.goal.undone and history is None:
        progress = progress.warn(evidence.UNREADABLE)
    left = _steps_left(progress, goal, live, seen)
    ahead = [] if progress.only_reports else left
    progress = replace(progress, ahead=tuple(map(str, ahead)))

    # 4. Another update may be running, or may have done the next step's work. The group's status can lag.
    if live.is_busy or (ahead and seen.holds_lock):
        history = seen.history()
    if history and (adoption := _adoption(progress, ahead, live, history, now)):
        return adoption
    if live.is_busy:
        return _waiting(progress, f"the group, which is {live.status}", now)

    # 5. With nothing to start, say what the group lacks.
    if not ahead:
        return _finish(progress, goal, left, live, seen, now)

    # 6. EKS may just have refused the next step.
    if seen.refusal and seen.refusal.step == ahead[0]:
        return _refused(progress, seen.refusal, live, seen, now)

    # 7. Only the waiter starts an update, and only in time.
    if not seen.holds_lock or now >= seen.time_limit:
        return Wait(replace(progress, waiting_for=""))

    # 8. A roll needs a control plane that is ready for it.
    control_plane = seen.control_plane() if ahead[-1].kind is not Kind.CONFIG else None
    if control_plane and control_plane.is_busy:
        return _waiting(progress, "the control plane, which is being updated", now)
    minor = None if seen.is_rollback else ahead[-1].moves.get("Version")
    for problem in preflight.check_control_plane(minor, live, control_plane) if control_plane and minor else ():
        return Fail(str(problem))

    return Start(progress.warn(_clamp_warning(ahead[0], goal)), ahead[0])


def started(progress: Progress, step: Step, update: Update, now: float) -> Progress:
    sections = tuple(step.request) if step.kind is Kind.CONFIG else ()
    running = Running(update.id, min(update.created, now), step.kind, str(step), sections)
    return replace(progress, running=running, ahead=progress.ahead[1:], waiting_for="")


def out_of_time(progress: Progress, spent: float, *, is_rollback: bool, hands_over: bool) -> Finish | Fail:
    where = f"{progress.standing} {in_words(spent)} spent."
    if is_rollback:
        # Links that the failed deploy never reached are not called, so nobody can be counted on to go on.
        rolls_back = progress.running and progress.running.kind in (Kind.TEMPLATE, Kind.VERSION)
        if progress.ahead and not rolls_back:
            advice = (
                "Wait until the group is idle, then run continue-update-rollback. Guards give a rollback more time."
            )
            return Fail(f"The rollback ran out of time before its last step could start. {where} {advice}")
        return Finish(progress.warn(f"{NOT_AWAITED} {progress.standing}"))
    if hands_over:
        return Finish(progress)
    advice = (
        "EKS cannot cancel an update, so one that is running goes on. To allow more time, add links "
        "(OnDeadline: CONTINUE here, then a resource with Continues), or raise timeout in CDK. "
        "A higher UpdateConfig.MaxUnavailable makes rolls shorter."
    )
    return Fail(f"Time ran out. {where} {advice}")


def missing(name: GroupName, live: Group | None) -> str:
    if live:
        return f"Node group {name} is {live.status}, so it cannot be updated."
    return f"There is no node group {name.name} in a cluster named {name.cluster}, in this account and region."


def _failure(progress: Progress, running: Running, update: Update | None, seen: Observation) -> str:
    if update is None:
        return f"EKS no longer shows update {running.update_id} of {progress.group}. Was the group deleted?"
    cause = update.errors or f"EKS reports the status {update.status}"
    nodes = None if update.is_config else seen.nodes()
    replaced = f" {nodes}, and stay so." if nodes and nodes.is_mixed else ""
    again = "run continue-update-rollback" if seen.is_rollback else "deploy again"
    ended = f"This ended {running.title} of {progress.group} (update {update.id})"
    return f"{cause}. {ended}.{replaced} It was not retried: fix the cause, then {again}."


def _after(progress: Progress, running: Running) -> Progress:
    goal = replace(progress.goal, config=progress.goal.config.without(running.sections))
    done = (*progress.done, running.kind) if running.kind else progress.done
    return replace(progress, goal=goal, running=None, done=done, waiting_since=None)


def _steps_left(progress: Progress, goal: Goal, live: Group, seen: Observation) -> list[Step]:
    # A roll is never made twice, whatever the group shows. A merged one has carried the launch template too.
    needless = {*progress.done, *([Kind.TEMPLATE] if goal.merged and Kind.VERSION in progress.done else [])}
    wanted = goal.template_version
    if (
        wanted
        and wanted != live.template_version
        and Kind.TEMPLATE not in needless
        and seen.launches_same_nodes(wanted)
    ):
        needless.add(Kind.TEMPLATE)
    return steps.between(live, goal, needless)


def _adoption(progress: Progress, ahead: list[Step], live: Group, history: UpdateHistory, now: float) -> Adopt | None:
    """Even a failed update is adopted, since a crash may have lost its id.

    A config change that succeeded is not: the group's values tell better whether anything is left.
    """
    matching = [
        update
        for update in history.recent
        if ahead and ahead[0].is_done_by(update)
        if update.is_running or (update.created >= progress.began and not (update.is_config and update.succeeded))
    ]
    if matching:
        # A config change may be someone else's and only look like ours, so it settles no section.
        step = replace(ahead[0], request={})
        return Adopt(started(progress, step, max(matching, key=lambda update: update.created), now))
    if running := history.running:
        then = running.outcome_for(live)
        later = steps.between(then, evidence.narrowed(progress.goal, then, history), progress.done)
        titles = () if progress.only_reports else tuple(map(str, later))
        return Adopt(replace(progress, running=Running(running.id, now), ahead=titles))
    return None


def _refused(progress: Progress, refusal: Refusal, live: Group, seen: Observation, now: float) -> Action:
    goal, step = progress.goal, refusal.step
    if refusal.is_busy and live.status != "DEGRADED":
        return _waiting(progress, "the group, which is busy", now)
    cause = refusal.cause + (f" The group is DEGRADED: {live.health}." if live.status == "DEGRADED" else "")
    only_an_old_release = step.kind is Kind.VERSION and "Version" not in step.moves and goal.release_is_old_news
    if not (seen.is_rollback or only_an_old_release):
        return Fail(f"{cause} EKS refused {step} of {progress.group}.{_way_past_withdrawn_release(refusal, live)}")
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


def _way_past_withdrawn_release(refusal: Refusal, live: Group) -> str:
    if refusal.step.request.get("releaseVersion") != live.release or "release" not in refusal.cause.lower():
        return ""
    return (
        f" A launch template roll keeps the group's release, and AWS may have withdrawn {live.release}. "
        "Set a newer ReleaseVersion, with RollStrategy: SINGLE_ROLL."
    )


def _clamp_warning(step: Step, goal: Goal) -> str | None:
    bounds = [key for key in (config.MIN, config.MAX, config.MAX_UNAVAILABLE) if key in step.moves]
    clamped = [
        f"{config.name_of(key)} to {step.moves[key]}" for key in bounds if step.moves[key] != goal.config.want.get(key)
    ]
    return f"To fit the other sizes, the rollback set {' and '.join(clamped)}." if clamped else None


def _finish(progress: Progress, goal: Goal, lacking: list[Step], live: Group, seen: Observation, now: float) -> Action:
    if unseen := [step for step in steps.between(live, replace(goal, merged=False)) if step.kind in progress.done]:
        wait = _waiting(progress, "the group to show its new values", now)
        if now < min((wait.since or 0) + LAG, seen.time_limit):
            return wait
        progress = progress.warn(
            f"After {in_words(LAG)} the group did not show {unseen[0]}, which EKS reports as done."
        )
    if lacking:
        what = "; ".join(step.in_detail for step in lacking)
        progress = progress.warn(f"Nothing was started. To make it start, change Triggers. The group lacks {what}.")
    if steps.keeps_minor(goal, live):
        kept = f"The group stays on Kubernetes {live.minor} and its release: it is not taken back to {goal.minor}."
        progress = progress.warn(kept)
    has_rolled = bool({Kind.TEMPLATE, Kind.VERSION} & set(progress.done))
    return _finished(progress if has_rolled else progress.warn(_half_rolled(seen)))


def _half_rolled(seen: Observation) -> str | None:
    """After a failed roll the group shows its old values, but nodes that were replaced stay replaced."""
    nodes = None if seen.is_rollback else seen.nodes()
    history = seen.history() if seen.is_rollback or (nodes and nodes.is_mixed) else None
    if not (history and history.rolls and (last := history.rolls[-1]).failed):
        return None
    nodes = seen.nodes()
    if nodes and not nodes.new:
        return None
    replaced = nodes if nodes and nodes.is_mixed else "some nodes may be on the new version"
    return f"The group's last roll failed (update {last.id}), and {replaced}. They stay so until a roll succeeds."


def _finished(progress: Progress) -> Finish:
    return Finish(replace(progress, is_finished=True))


def _waiting(progress: Progress, subject: str, now: float) -> Wait:
    since = (progress.waiting_since if progress.waiting_for == subject else None) or now
    return Wait(replace(progress, waiting_for=subject, waiting_since=since), since)
