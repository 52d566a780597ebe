"""One run of the function: a request from CloudFormation, or a poll from the waiter."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from cfn_rollout.runtime import aws, codec, watchdog
from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.runtime.protocol import answer, url_secrets, waiter
from cfn_rollout.runtime.protocol.answer import Delivery, Verdict
from cfn_rollout.runtime.protocol.deadline import Deadline
from cfn_rollout.runtime.protocol.driver import Driver, Pause, failure, report_bug
from cfn_rollout.runtime.protocol.event import Event, without_url
from cfn_rollout.runtime.protocol.resource import Context, Resource
from cfn_rollout.runtime.protocol.stack import StackWatch
from cfn_rollout.runtime.protocol.waiter import Memory, Payload

Registry = Mapping[str, Callable[[], Resource[Any, Any]]]

# Of the function's own time, this much is kept for starting the waiter and answering.
_RESERVE = 40
_LONGEST_HANDOVER = 15
_LONGEST_DELIVERY = 20
_SHORTEST_DELIVERY = 2
# In a VPC without its endpoint, Secrets Manager never replies.
_LONGEST_SECRET_CALL = 5
# Giving up on this one shows the URL, which is worse than a late start.
_LONGEST_SECRET_STORING = 20
_SHORTEST_SECRET_CALL = 1
_LAMBDA_RETRY_DELAYS = (60, 120)
_RETRY_SLACK = 60


class LambdaContext(Protocol):
    @property
    def invoked_function_arn(self) -> str: ...

    def get_remaining_time_in_millis(self) -> int: ...


class RunAgain(Exception):
    """Raised out of the function, so that Lambda or the waiter runs it again."""


class Invocation:
    def __init__(self, raw: Mapping[str, Any], function: LambdaContext, registry: Registry) -> None:
        now = self._began = time.time()
        self.is_poll = waiter.is_payload(raw)
        event = Event.read(raw["Request"] if self.is_poll else raw)
        first = Payload(raw, Memory(began=min(now, event.signed_at or now)))
        self.payload = Payload.read(raw, now) if self.is_poll else first
        self._function, self._registry = function, registry
        self._resource: Resource[Any, Any] | None = None
        self._driver: Driver | None = None
        self._url_secret = event.url_secret
        self._has_tried_to_start = False
        stack = StackWatch(aws.client("cloudformation"), event, self.payload.memory.operation)
        deadline = Deadline(self.payload.memory.began, event.timeout)
        self._context = Context(event, stack, deadline, self.is_poll, function.invoked_function_arn)
        # What the function returns: the waiter's next input.
        self.result: Mapping[str, Any] = waiter.FINISHED
        self.must_run_again = False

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
        remaining = self._remaining()
        limit = min(time.time() + max(remaining - _RESERVE, remaining / 2), context.deadline.last_look)
        self._driver = Driver(self._resource, context, self.payload.memory, limit)
        if cause := self.payload.breakdown:
            return self._driver.give_up(f"The waiter gave up: {cause}. See the provider's log, then deploy again.")
        return drive(self._driver)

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
        driver, began = self._driver, time.time()
        assert driver is not None
        error = self._hand_over(driver, pause)
        if error is None:
            return None
        if time.time() - began < driver.patience_with(error) and self._lambda_will_retry_in_time(driver):
            self.must_run_again = True
            return None
        return driver.give_up(f"The waiter could not be started: {aws.describe_error(error)} Deploy again.")

    def send(self, verdict: Verdict) -> None:
        if self._deliver(verdict) is not Delivery.UNREACHABLE or time.time() >= self._context.deadline.hard:
            self._delete_url_secret()
            return
        # The waiter keeps trying, with this very verdict. Its catch path cannot wait, but it does retry.
        again = Pause(replace(self.payload.memory, verdict=verdict), seconds=2)
        self.must_run_again = self.payload.breakdown is not None or self._start_waiter(again) is not None

    def _deliver(self, verdict: Verdict) -> Delivery:
        event = self._context.event
        if event.url_secret:
            try:
                event = replace(event, response_url=url_secrets.read(event.url_secret, event, self._secret_limit()))
            except url_secrets.Gone:
                return Delivery.REFUSED
            except url_secrets.Unreadable:
                return Delivery.UNREACHABLE
        limit = max(self._soon(_LONGEST_DELIVERY, share=1), time.time() + _SHORTEST_DELIVERY)
        return answer.deliver(event, verdict, limit)

    def _delete_url_secret(self) -> None:
        if self._url_secret:
            # Not bound by CloudFormation's deadline: nothing waits for this.
            url_secrets.delete(self._url_secret, self._context.event, time.time() + _LONGEST_SECRET_CALL)

    def _hand_over(self, driver: Driver, pause: Pause) -> Exception | None:
        """Without a waiter there is no other way to wait, so this is the one place where the function sleeps."""
        began = time.time()
        while error := self._start_waiter(pause):
            now = time.time()
            delay = max(self._context.deadline.pause(now, began), 1)
            is_patient = now - began < driver.patience_with(error)
            if not is_patient or now + delay >= min(now + self._remaining() - _RESERVE, self._context.deadline.work):
                break
            time.sleep(delay)
        return error

    def _start_waiter(self, pause: Pause) -> Exception | None:
        if self.is_poll:
            self.result = self._next_payload(pause)
            return None
        is_first_try, self._has_tried_to_start = not self._has_tried_to_start, True
        if is_first_try:
            self._withhold_url()
        payload, limit = self._next_payload(pause), self._soon(_LONGEST_HANDOVER, share=0.5)
        name = self._context.event.key
        if self._resource and not self._resource.needs_lock:
            name += "-" + codec.digest(pause.memory.state, 16)
        try:
            is_ours = watchdog.run_until(limit, lambda: waiter.start(aws.client("stepfunctions"), name, payload))
        except Exception as error:
            return error
        # After a try that seemed to fail, the execution that holds the name may be ours, and need the secret.
        if is_first_try and not is_ours:
            self._delete_url_secret()
        return None

    def _withhold_url(self) -> None:
        self._url_secret = url_secrets.store(self._context.event, self._secret_limit(_LONGEST_SECRET_STORING))
        if self._url_secret:
            self.payload = replace(self.payload, request=without_url(self.payload.request, self._url_secret))

    def _next_payload(self, pause: Pause) -> dict[str, Any]:
        return replace(self.payload, memory=pause.memory).write(self._function.invoked_function_arn, pause.seconds)

    def _secret_limit(self, longest: int = _LONGEST_SECRET_CALL) -> float:
        return max(self._soon(longest, share=0.2), time.time() + _SHORTEST_SECRET_CALL)

    def _lambda_will_retry_in_time(self, driver: Driver) -> bool:
        """An invocation is not told which try it is. But the third and last cannot begin this early.

        Beside a running roll, the earlier tries are taken to have lasted as long as this one. If they did not, the
        request times out unanswered, where FAILED would have begun a rollback that has to wait for that roll anyway.
        """
        signed = self._context.event.signed_at
        each_try = time.time() - self._began if driver.is_watching else 0
        last_try = sum(each_try + delay for delay in _LAMBDA_RETRY_DELAYS)
        is_early = signed is not None and self._began - signed < last_try - _RETRY_SLACK
        return is_early and time.time() + max(_LAMBDA_RETRY_DELAYS) + _RETRY_SLACK < self._context.deadline.work

    def _remaining(self) -> float:
        return self._function.get_remaining_time_in_millis() / 1000

    def _soon(self, longest: float, share: float) -> float:
        """A time limit that takes at most `share` of what both CloudFormation and Lambda have left."""
        now = time.time()
        return now + min(longest, min(self._context.deadline.hard - now, self._remaining()) * share)
