"""Takes a group toward its goal, one EKS update at a time."""

import time
from dataclasses import replace

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import updates
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update import preflight
from cfn_rollout.runtime.nodegroup.update import steps as plan
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.progress import Progress, Running
from cfn_rollout.runtime.nodegroup.update.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.protocol.resource import Context, Failed, Proceed, Wait
from cfn_rollout.runtime.records import digest

# How long EKS may take to show a fresh update, or the values that a finished one set.
_LAG = 60
_REFUSALS = ("InvalidParameterException", "InvalidRequestException")

Move = Proceed[Progress] | Wait[Progress]


def standing(progress: Progress) -> str:
    """Where the work stands, in words."""
    running = progress.running
    if running is None:
        now = f"Waiting for {progress.waiting_for or 'the next step to start'}."
    elif running.kind is None:
        now = f"Waiting for update {running.update_id}, which was running already."
    else:
        number = len(progress.done) + 1
        total = number + len(progress.ahead)
        now = f"Step {number} of {total}, {running.title}, is running as update {running.update_id}."
    ahead = f" Still to start: {'; '.join(progress.ahead)}." if progress.ahead else ""
    return f"{progress.group}: {now}{ahead}"


def missing(name: GroupName, live: Group | None) -> str:
    if live:
        return f"Node group {name} is {live.status}, so it cannot be updated."
    return f"There is no node group {name.name} in a cluster named {name.cluster}, in this account and region."


class Executor:
    def __init__(self, eks: Eks, observer: Lookups, context: Context) -> None:
        self._eks, self._observer, self._context = eks, observer, context

    def advance(self, progress: Progress, live: Group | None = None) -> Move:
        """`live` is the group, if the caller has just read it."""
        if progress.running:
            return self._follow(progress, progress.running)
        live = live or self._eks.group(progress.group)
        if live is None or live.is_gone:
            if not self._is_rollback:
                raise Failed(missing(progress.group, live))
            return Proceed(replace(progress, is_finished=True).warn(missing(progress.group, live)))
        move = self._next(replace(progress, live=live.attributes), live)
        return replace(move, state=(move.state or progress).warn(*self._observer.warnings))

    @property
    def _is_rollback(self) -> bool:
        return self._context.stack.operation().is_rollback

    def _follow(self, progress: Progress, running: Running) -> Move:
        update = self._eks.update(progress.group, running.update_id)
        if update.is_running if update else time.time() < running.since + _LAG:
            return Wait(progress, standing(progress), running.since)
        after = replace(progress, running=None, waiting_since=None)
        if running.kind is None:
            return Proceed(after)
        if update is None:
            raise Failed(f"EKS no longer shows update {running.update_id} of {progress.group}. Was the group deleted?")
        if not update.succeeded:
            cause = update.errors or f"EKS reports the status {update.status}"
            again = "run continue-update-rollback" if self._is_rollback else "deploy again"
            failed = f"This ended {running.title} of {progress.group} (update {update.id})"
            raise Failed(f"{cause}. {failed}. It was not retried: fix the cause, then {again}.")
        return Proceed(replace(after, done=(*progress.done, running.kind)))

    def _next(self, progress: Progress, live: Group) -> Move:
        steps = self._steps(progress, live)
        progress = replace(progress, ahead=tuple(map(str, steps)))
        # Status can lag, and in a rollback the cancelled deploy may have started a roll a moment ago.
        if live.is_busy or self._is_rollback or (steps and self._context.holds_lock):
            survey = self._eks.survey(progress.group, progress.began, progress.past_updates)
            progress = replace(progress, past_updates=survey.past)
            if not survey.is_complete:
                return Proceed(progress)
            if steps and (update := updates.to_adopt(steps[0], survey.recent)):
                return Proceed(_started(progress, steps, update, adopted=True))
            if survey.running:
                ahead = plan.steps(progress.goal, survey.running.outcome_for(live), progress.done)
                running = Running(survey.running.id, time.time())
                return Proceed(replace(progress, running=running, ahead=tuple(map(str, ahead))))
        if live.is_busy:
            return _waiting(progress, f"the group, which is {live.status}")
        if not steps:
            return self._finish(progress, live)
        return self._await_control_plane(progress, live, steps) or self._start(progress, live, steps)

    def _steps(self, progress: Progress, live: Group) -> list[Step]:
        needless = set(progress.done)
        wanted = plan.template_target(progress.goal, live)
        differs = wanted != live.template_version and Kind.TEMPLATE not in needless
        if wanted and differs and self._observer.launches_same_nodes(live, wanted):
            needless.add(Kind.TEMPLATE)
        steps = plan.steps(progress.goal, live, needless)
        # Our own version roll has carried the launch template, even if the group does not show it yet.
        return [] if progress.goal.merged and Kind.VERSION in needless else steps

    def _await_control_plane(self, progress: Progress, live: Group, steps: list[Step]) -> Move | None:
        if not self._context.holds_lock or steps[-1].kind is Kind.CONFIG:
            return None
        control_plane = self._observer.control_plane(progress.group)
        if control_plane and control_plane.is_busy:
            return _waiting(progress, "the control plane, which is being updated")
        minor = None if self._is_rollback else steps[-1].moves.get("Version")
        if control_plane and minor and (problems := list(preflight.check_control_plane(minor, live, control_plane))):
            raise Invalid(problems)
        return None

    def _start(self, progress: Progress, live: Group, steps: list[Step]) -> Move:
        context, step = self._context, steps[0]
        if not context.holds_lock or time.time() >= context.deadline.work:
            progress = replace(progress, waiting_for="")
            return Wait(progress, standing(progress))
        context.stack.confirm(afresh=True)
        try:
            update = self._eks.start(progress.group, step, token=digest([context.event.key, step.request], 64))
        except ClientError as error:
            code = aws.error_code(error)
            if code == "ResourceInUseException" and live.status != "DEGRADED":
                return _waiting(progress, "the group, which is busy")
            if (
                code == "ResourceInUseException"
                and self._eks.survey(progress.group, time.time(), progress.past_updates).running
            ):
                return Proceed(progress)
            if code not in (*_REFUSALS, "ResourceInUseException"):
                raise
            health = f" The group is DEGRADED: {live.health}." if live.status == "DEGRADED" else ""
            return self._refused(progress, step, aws.describe_error(error) + health)
        progress = _started(progress, steps, update, adopted=False)
        return Wait(progress, standing(progress), time.time())

    def _refused(self, progress: Progress, step: Step, cause: str) -> Move:
        goal = progress.goal
        only_an_old_release = step.kind is Kind.VERSION and "Version" not in step.moves and goal.release_is_old_news
        if not (self._is_rollback or only_an_old_release):
            raise Failed(f"{cause} EKS refused {step} of {progress.group}.")
        if step.kind is Kind.VERSION and goal.merged and "LaunchTemplateVersion" in step.moves:
            # EKS does not say which half it refuses. Each is tried alone.
            return Proceed(replace(progress, goal=replace(goal, merged=False)))
        without = {
            Kind.CONFIG: replace(goal, config=DesiredConfig()),
            Kind.TEMPLATE: replace(goal, template_version=None),
            Kind.VERSION: replace(goal, minor=None, release=None),
        }
        return Proceed(replace(progress, goal=without[step.kind]).warn(f"EKS refused {step}: {cause}"))

    def _finish(self, progress: Progress, live: Group) -> Move:
        unseen = [step for step in plan.steps(replace(progress.goal, merged=False), live) if step.kind in progress.done]
        if unseen:
            wait = _waiting(progress, "the group to show its new values")
            if time.time() < min((wait.since or 0) + _LAG, self._context.deadline.work):
                return wait
            progress = progress.warn(
                f"After {in_words(_LAG)} the group did not show {unseen[0]}, which EKS reports as done."
            )
        return Proceed(replace(progress, is_finished=True).warn(plan.held_warning(progress.goal, live)))


def _started(progress: Progress, steps: list[Step], update: Update, adopted: bool) -> Progress:
    step, *ahead = steps
    # An adopted config change may be someone else's and only look like ours, so the desired outlives it.
    goal = progress.goal if adopted and step.kind is Kind.CONFIG else replace(progress.goal, config=DesiredConfig())
    running = Running(update.id, min(update.created, time.time()), step.kind, str(step))
    return replace(progress, goal=goal, running=running, ahead=tuple(map(str, ahead)), waiting_for="")


def _waiting(progress: Progress, subject: str) -> Wait[Progress]:
    since = progress.waiting_since if progress.waiting_for == subject else None
    progress = replace(progress, waiting_for=subject, waiting_since=since or time.time())
    return Wait(progress, standing(progress), progress.waiting_since)
