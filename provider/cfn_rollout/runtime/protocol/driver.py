"""Steps a resource until there is a verdict or a reason to wait. Every fault ends as one of the two."""

import math
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws, codec, watchdog
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.answer import Verdict
from cfn_rollout.runtime.protocol.deadline import USUAL_PAUSE, in_words
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.phase import NotShownYet, Stale
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Resource, Wait
from cfn_rollout.runtime.protocol.waiter import Memory

# After this much work in one invocation, progress is saved in the waiter.
_WORK_SLICE = 30
_PATIENCE_WITH_OUTAGES = 600
# A policy that the same deploy attached can take a while to apply. One that is missing must not hold the stack an hour.
_PATIENCE_WITH_DENIALS = 120

_Step = Callable[[Any], Done | Proceed[Any] | Wait[Any]]


@dataclass(frozen=True)
class Pause:
    memory: Memory
    seconds: int


def failure(context: Context, resource: Resource[Any, Any] | None, reason: str) -> Verdict:
    """A new id on a failed Update would make CloudFormation delete it in place of rolling back."""
    event = context.event
    physical_id = event.physical_id or (resource.identify(event.properties) if resource else None)
    return Verdict("FAILED", physical_id or f"not-created/v1/{event.key[:16]}", reason)


class Driver:
    def __init__(self, resource: Resource[Any, Any], context: Context, memory: Memory, limit: float) -> None:
        self._resource, self._context, self._limit = resource, context, limit
        self._memory = memory
        self._state = codec.load(resource.state_type, memory.state)
        self._request: Request[Any] | None = None

    @property
    def is_watching(self) -> bool:
        return self._resource.is_watching(self._context, self._state)

    def patience_with(self, error: Exception) -> float:
        """For how many seconds it is worth trying again."""
        if aws.is_denied(error):
            return _PATIENCE_WITH_OUTAGES if self.is_watching else _PATIENCE_WITH_DENIALS
        if aws.is_transient(error):
            return math.inf if self.is_watching else _PATIENCE_WITH_OUTAGES
        return 0

    def reconcile(self) -> Verdict | Pause:
        try:
            request = self._request = self._parse()
        except Invalid as refusal:
            problems = refusal
            return self._drive(lambda _: self._refuse(problems))
        return self._drive(lambda state: self._resource.reconcile(request, state))

    def delete(self) -> Verdict | Pause:
        return self._drive(lambda state: self._resource.delete(self._context, state))

    def give_up(self, cause: str) -> Verdict:
        """Nobody will poll. A resource that only watches may still have a better answer than FAILED."""
        if self._context.event.action != "Delete" and self.is_watching:
            with suppress(Invalid, Failed):
                if done := self._resource.expire(self._parse(), self._state):
                    return self._success(replace(done, note=f"{cause} {done.note}"))
        return self._failure(cause)

    def _parse(self) -> Request[Any]:
        event = self._context.event
        properties = self._resource.parse(event.properties)
        try:
            previous = None if event.old_properties is None else self._resource.parse(event.old_properties)
        except Invalid:
            previous = None
        return Request(**vars(self._context), properties=properties, previous=previous)

    def _refuse(self, refusal: Invalid) -> Done:
        """An earlier release may have accepted what this one refuses, and that must not block a rollback."""
        if self._context.event.action == "Update" and self._context.stack.operation().is_rollback:
            return self._resource.answer_unusable_rollback(self._context, f"Nothing was restored: {refusal}")
        raise refusal

    def _drive(self, step: _Step) -> Verdict | Pause:
        try:
            outcome = watchdog.run_until(self._limit, lambda: self._steps(step))
        except Stale as stale:
            # A Delete that did nothing leaves things working; failing it could only block the stack.
            is_delete = self._context.event.action == "Delete"
            return self._success(Done(note=str(stale))) if is_delete else self._failure(str(stale))
        except NotShownYet as lag:
            return self._pause(str(lag), self._context.deadline.began)
        except (Invalid, Failed) as refusal:
            return self._failure(str(refusal))
        except (ClientError, BotoCoreError, watchdog.OutOfTime) as error:
            return self._after_error(error)
        if isinstance(outcome, Done):
            return self._success(outcome)
        self._state, self._memory = outcome.state, replace(self._memory, failing_since=None)
        return self._pause(outcome.note, outcome.since, outcome.longest_pause, outcome.facts)

    def _steps(self, step: _Step) -> Done | Wait[Any]:
        slice_ends = min(time.time() + _WORK_SLICE, self._limit - 1)
        while isinstance(outcome := step(self._state), Proceed):
            self._state, self._memory = outcome.state, replace(self._memory, failing_since=None)
            if slice_ends < time.time() < self._context.deadline.work:
                return Wait(outcome.state, "Work is under way.")
        return outcome

    def _after_error(self, error: Exception) -> Verdict | Pause:
        now, reason = time.time(), aws.describe_error(error)
        since = self._memory.failing_since or now
        patience = self.patience_with(error)
        if aws.is_denied(error):
            reason += " Allow this in the provider's role; see its JobDefinitionNames, ClusterNames and PassRoleArns."
        if now - since >= patience:
            return self._failure(reason + (f" Tried for {in_words(now - since)}." if patience else ""))
        self._memory = replace(self._memory, failing_since=since)
        return self._pause(reason, since)

    def _pause(
        self, note: str, since: float | None, longest: int = USUAL_PAUSE, progress: Mapping[str, object] | None = None
    ) -> Verdict | Pause:
        now, deadline, event = time.time(), self._context.deadline, self._context.event
        if now >= deadline.work:
            return self._expire(note)
        spent, left = round(now - deadline.began), round(deadline.work - now)
        facts = {
            "seconds_spent": spent,
            "seconds_left": left,
            "warnings": " ".join(getattr(self._state, "warnings", ())),
            "progress": progress or {},
        }
        log(note, resource=event.logical_id, stack=event.stack_id, **facts)
        memory = replace(self._memory, operation=self._context.stack.known, state=codec.dump(self._state))
        return Pause(memory, 0 if since is None else deadline.pause(now, since, longest))

    def _expire(self, note: str) -> Verdict:
        try:
            done = self._resource.expire(self._request, self._state) if self._request else None
        except Failed as refusal:
            return self._failure(
                f"{refusal} The last look failed: {note}" if self._memory.failing_since else str(refusal)
            )
        if done:
            return self._success(done)
        return self._failure(f"{note} Time ran out (ServiceTimeout is {self._context.event.timeout} s).")

    def _success(self, done: Done) -> Verdict:
        physical_id = done.physical_id or self._context.event.physical_id or "unknown"
        return Verdict("SUCCESS", physical_id, done.note, dict(done.attributes))

    def _failure(self, reason: str) -> Verdict:
        return failure(self._context, self._resource, reason)


def report_bug(context: Context, error: Exception) -> Verdict:
    # The message of an arbitrary exception may quote users' values, so only its type and place are logged.
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log("Unexpected error", resource=context.event.logical_id, error=type(error).__name__, frames=frames)
    reason = f"Unexpected {type(error).__name__} in cfn-rollout. Please report it, with the provider's log."
    return failure(context, None, reason)
