"""Lambda, for one function: the real handler, run in this process."""

import io
import json
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from cfn_rollout.deploy import template
from cfn_rollout.runtime.handler import handler
from cfn_rollout.sandbox.clock import Clock, OutOfTime, Process

_RETRY_DELAYS = (60, 120)
_QUEUE_DELAY = 0.05
_LONGEST_BACKOFF = 300
_OLDEST_EVENT = 6 * 3600
# Until an idle function goes Inactive. Outside a VPC, AWS says only that it takes weeks.
_IDLE_DAYS_IN_VPC, _IDLE_DAYS = 14, 28
_WAKING_SECONDS = 90


class Crash(BaseException):
    """The process dies. No handler can catch that."""


class FunctionError(Exception):
    """The invocation failed. The message is the error's type."""


class Throttled(FunctionError):
    """The function never ran."""


class NotReady(FunctionError):
    """The function was Inactive, and has not woken yet. The call is refused, and not queued."""


@dataclass(frozen=True)
class Function:
    updated: float
    is_in_vpc: bool


@dataclass(frozen=True)
class _Context:
    invoked_function_arn: str
    ends: float
    clock: Clock
    aws_request_id = "00000000-0000-0000-0000-000000000000"
    function_name = "cfn-rollout"

    def get_remaining_time_in_millis(self) -> int:
        return int((self.ends - self.clock.now()) * 1000)


@dataclass(frozen=True)
class Written:
    """The part of the log that one invocation wrote."""

    function: str
    at: float
    start: int
    end: int


class Functions:
    def __init__(self, clock: Clock, deployed: Callable[[str], Function | None]) -> None:
        """`deployed` gives the function of an ARN, if a stack has it. Any other never goes Inactive."""
        self._clock, self._deployed = clock, deployed
        self._last_called: dict[str, float] = {}
        self._wakes: dict[str, float] = {}
        self.handler: Callable[[Any, Any], Any] = handler
        # Sees what each invocation returns, or None if it failed, and may change it.
        self.on_result: Callable[[Any], Any] = lambda result: result
        # Runs whenever the function is called, even in vain.
        self.on_call: Callable[[], None] = lambda: None
        self.log = io.StringIO()
        self.written: list[Written] = []
        self.invocations = 0
        # The function and the payload of each invocation under way, innermost last.
        self.running: list[tuple[str, Mapping[str, Any]]] = []
        # How long each asynchronous delivery of an event waits: more than one entry makes duplicates.
        self.deliveries: Callable[[Mapping[str, Any]], list[float]] = lambda _: [_QUEUE_DELAY]
        self._throttled_until = 0.0

    def throttle(self, seconds: float) -> None:
        """Refuse every invocation from now on, for this long."""
        self._throttled_until = self._clock.now() + seconds

    def admit(self, function: str) -> NotReady | None:
        """Counts as a call. The first to an Inactive function begins to wake it."""
        now = self._clock.now()
        if deployed := self._deployed(function):
            idle = now - max(deployed.updated, self._last_called.get(function, 0))
            if idle > (_IDLE_DAYS_IN_VPC if deployed.is_in_vpc else _IDLE_DAYS) * 86400:
                self._wakes[function] = now + _WAKING_SECONDS
        self._last_called[function] = now
        return NotReady("Lambda.ResourceNotReadyException") if now < self._wakes.get(function, 0) else None

    def invoke_now(self, function: str, payload: Mapping[str, Any]) -> tuple[Any, float]:
        """The result, or a FunctionError, and the time at which the invocation ended."""
        self.on_call()
        if refusal := self.admit(function):
            return refusal, self._clock.now()
        if self._clock.now() < self._throttled_until:
            return Throttled("Lambda.TooManyRequestsException"), self._clock.now()
        self.invocations += 1
        start = self.log.tell()
        self.running.append((function, payload))
        with self._clock.shown(), redirect_stdout(self.log):
            context = _Context(function, self._clock.now() + template.TIMEOUT, self._clock)
            try:
                with self._clock.limited(context.ends):
                    result = json.loads(json.dumps(self.handler(json.loads(json.dumps(payload)), context)))
            except OutOfTime:
                result = FunctionError("Sandbox.Timedout")
            except (Exception, Crash) as error:
                result = FunctionError(type(error).__name__)
            finally:
                self.running.pop()
                self.written.append(Written(function, self._clock.now(), start, self.log.tell()))
            seen = self.on_result(None if isinstance(result, FunctionError) else result)
            return seen or result, self._clock.now()

    def invoke(self, function: str, payload: Mapping[str, Any]) -> Process[Any]:
        result, ended = self.invoke_now(function, payload)
        yield self._clock.sleep(ended - self._clock.now())
        if isinstance(result, FunctionError):
            raise result
        return result

    def invoke_async(self, function: str, event: Mapping[str, Any], after: float = 0) -> None:
        for delay in self.deliveries(event):
            self._clock.env.process(self._deliver(function, event, after + delay))

    def _deliver(self, function: str, event: Mapping[str, Any], first_delay: float) -> Process[None]:
        expires = self._clock.now() + first_delay + _OLDEST_EVENT
        delay, backoff, retry_delays = first_delay, 1, list(_RETRY_DELAYS)
        while self._clock.now() + delay <= expires:
            yield self._clock.sleep(delay)
            try:
                yield from self.invoke(function, event)
            except Throttled:
                delay, backoff = backoff, min(backoff * 2, _LONGEST_BACKOFF)
            except FunctionError:
                if not retry_delays:
                    return
                delay = retry_delays.pop(0)
            else:
                return
