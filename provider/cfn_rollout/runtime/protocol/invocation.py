"""One run of the function: a request from CloudFormation, or a poll from the waiter."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from cfn_rollout.runtime import aws, records, watchdog
from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.runtime.protocol import answer, waiter
from cfn_rollout.runtime.protocol.answer import Delivery, Verdict
from cfn_rollout.runtime.protocol.deadline import Deadline
from cfn_rollout.runtime.protocol.driver import Driver, Pause, failure, report_bug
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.runtime.protocol.phase import StackWatch
from cfn_rollout.runtime.protocol.resource import Context, Resource
from cfn_rollout.runtime.protocol.waiter import Memory, Payload

Registry = Mapping[str, Callable[[], Resource[Any, Any]]]

# Of the function's own time, this much is kept for starting the waiter and answering.
_RESERVE = 40
_LONGEST_HANDOVER = 15
_LONGEST_DELIVERY = 20
_SHORTEST_DELIVERY = 2


class LambdaContext(Protocol):
    @property
    def invoked_function_arn(self) -> str: ...

    def get_remaining_time_in_millis(self) -> int: ...


class AnswerUndelivered(Exception):
    """Raised out of the function, so that Lambda or the waiter runs it again."""


class Invocation:
    def __init__(self, raw: Mapping[str, Any], function: LambdaContext, registry: Registry) -> None:
        now = time.time()
        self.is_poll = waiter.is_payload(raw)
        event = Event.read(raw["Request"] if self.is_poll else raw)
        first = Payload(raw, Memory(began=min(now, event.signed_at or now)))
        self.payload = Payload.read(raw, now) if self.is_poll else first
        self._function, self._registry = function, registry
        self._resource: Resource[Any, Any] | None = None
        stack = StackWatch(aws.client("cloudformation"), event, self.payload.memory.operation)
        self._context = Context(event, stack, Deadline(self.payload.memory.began, event.timeout), self.is_poll)
        # What the function returns: the waiter's next input.
        self.result: Mapping[str, Any] = waiter.FINISHED
        self.undelivered = False

    def reconcile(self) -> Verdict | Pause:
        return self._decide(Driver.reconcile)

    def delete(self) -> Verdict | Pause:
        return self._decide(Driver.delete)

    def _decide(self, drive: Callable[[Driver], Verdict | Pause]) -> Verdict | Pause:
        context, event = self._context, self._context.event
        if self.payload.memory.verdict:
            return self.payload.memory.verdict
        if event.resource_type not in self._registry:
            return self._unknown_type()
        self._resource = self._registry[event.resource_type]()
        if self.payload.breakdown:
            reason = f"The waiter gave up: {self.payload.breakdown}. See the provider's log, then deploy again."
            return failure(context, self._resource, reason)
        remaining = self._function.get_remaining_time_in_millis() / 1000
        limit = min(time.time() + max(remaining - _RESERVE, remaining / 2), context.deadline.last_look)
        return drive(Driver(self._resource, context, self.payload.memory, limit))

    def _unknown_type(self) -> Verdict:
        event = self._context.event
        if event.action == "Delete":
            return Verdict("SUCCESS", event.physical_id or "unknown")
        hint = did_you_mean(event.resource_type, self._registry) or f" It serves {', '.join(self._registry)}."
        return failure(self._context, None, f"This provider has no type {event.resource_type}.{hint}")

    def bug(self, error: Exception) -> Verdict:
        return report_bug(self._context, error)

    def pause(self, pause: Pause) -> Verdict | None:
        """Hand the request to the waiter. If that cannot be done, the verdict to send."""
        payload = replace(self.payload, memory=pause.memory).write(self._function.invoked_function_arn, pause.seconds)
        if self.is_poll:
            self.result = payload
            return None
        limit = self._soon(_LONGEST_HANDOVER, share=0.5)
        name = self._context.event.key
        if self._resource and not self._resource.needs_lock:
            name += "-" + records.digest(pause.memory.state, 16)
        try:
            watchdog.run_until(limit, lambda: waiter.start(aws.client("stepfunctions"), name, payload))
        except Exception as error:
            reason = f"The waiter could not be started: {aws.describe_error(error)} Deploy again."
            return failure(self._context, self._resource, reason)
        return None

    def send(self, verdict: Verdict) -> None:
        limit = max(self._soon(_LONGEST_DELIVERY, share=1), time.time() + _SHORTEST_DELIVERY)
        delivery = answer.deliver(self._context.event, verdict, limit)
        if delivery is not Delivery.UNREACHABLE or time.time() >= self._context.deadline.hard:
            return
        # The waiter keeps trying, with this very verdict. Its catch path cannot wait, but it does retry.
        again = Pause(replace(self.payload.memory, verdict=verdict), seconds=2)
        self.undelivered = self.payload.breakdown is not None or self.pause(again) is not None

    def _soon(self, longest: float, share: float) -> float:
        """A time limit that takes at most `share` of what both CloudFormation and Lambda have left."""
        now = time.time()
        left = min(self._context.deadline.hard - now, self._function.get_remaining_time_in_millis() / 1000)
        return now + min(longest, left * share)
