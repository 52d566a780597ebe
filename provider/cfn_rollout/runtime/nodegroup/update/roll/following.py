"""Starting an update, and following it to its end. Pure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.nodegroup.estimates import RETRY_PAUSE
from cfn_rollout.runtime.nodegroup.update.actions import (
    Action,
    Change,
    Decision,
    Fail,
    Observation,
    Proceed,
    Refusal,
    Wait,
    Writer,
)
from cfn_rollout.runtime.nodegroup.update.gate import phases as gate
from cfn_rollout.runtime.nodegroup.update.gate import watching
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import messages, polling
from cfn_rollout.runtime.nodegroup.update.roll.state import Running
from cfn_rollout.runtime.nodegroup.update.roll.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.update.rollback import setbacks
from cfn_rollout.runtime.nodegroup.updates import Update

# How long EKS may take to show a fresh update, or the values that a finished one set.
LAG = 60


@dataclass(frozen=True)
class Start(Change):
    step: Step
    if_refused: Callable[[Refusal], Decision]

    def perform(self, writer: Writer, now: float) -> Decision:
        progress, step = self.progress, self.step
        # Each retry of a roll, and each step of a replacement, is an update of its own.
        result = writer.start(step, [*progress.roll.blocked_tries, *[progress.replacement.resizes] * bool(step.group)])
        return (
            self.if_refused(result) if isinstance(result, Refusal) else Wait(started(progress, step, result, now), now)
        )


def started(progress: Progress, step: Step, update: Update, now: float) -> Progress:
    sections = tuple(step.request) if step.kind is Kind.CONFIG else ()
    running = Running(update.id, min(update.created, now), step.kind, str(step), sections, group=step.group)
    progress = replace(progress, waiting_for="").with_roll(running=running)
    if step.group:
        return progress.with_replacement(resizes=progress.replacement.resizes + 1)
    return progress.with_roll(ahead=progress.roll.ahead[1:])


def follow_update(progress: Progress, seen: Observation, now: float) -> Action | None:
    if (running := progress.roll.running) is None:
        return None
    update = seen.update(running.update_id, running.group)
    if update.is_running if update else now < running.since + LAG:
        progress = polling.with_nodes(progress, seen, now) if update and not update.is_config else progress
        watched = watching.look(progress, seen, now)
        return polling.wait_for_update(watched, now) if isinstance(watched, Progress) else watched
    ended = replace(progress, waiting_since=None).with_roll(running=None)
    if not running.kind or (running.group and update and update.succeeded):
        return Proceed(ended)
    if update is None or update.failed:
        return _after_failure(progress, running, update, seen, now)
    ended = replace(ended, pods=ended.pods and replace(ended.pods, holding=(), blockers=()))
    ended = ended.with_goal(config=progress.goal.config.without(running.sections))
    ended = ended.with_roll(done=(*progress.roll.done, running.kind))
    return Proceed(
        ended if update.is_config else gate.start_bake(ended.with_roll(blocked_tries=()), update.target, seen, now)
    )


def sit_out_pause(progress: Progress, seen: Observation, now: float) -> Action | None:
    """A bake, or the pause before a retry."""
    if not progress.resumes_at:
        return None
    watched = watching.look(progress, seen, now)
    if not isinstance(watched, Progress):
        return watched
    return polling.wait_to_resume(watched, now) if now < watched.resumes_at else Proceed(replace(watched, resumes_at=0))


def _after_failure(
    progress: Progress, running: Running, update: Update | None, seen: Observation, now: float
) -> Action:
    tries, retries = progress.roll.blocked_tries, progress.goal.drain_retries
    if update and update.is_blocked_drain and len(tries) < retries:
        subject = f"retry {len(tries) + 1} of {retries}, after a blocked drain"
        paused = replace(progress, resumes_at=now + RETRY_PAUSE, waiting_for=subject)
        return Proceed(paused.with_roll(running=None, blocked_tries=(*tries, digest(update.id, 8))))
    return setbacks.give_up(progress, update, seen) or Fail(messages.failure(progress, running, update, seen))
