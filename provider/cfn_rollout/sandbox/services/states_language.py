"""Runs as much of the States Language as the waiter's real definition needs. moto's waits in real time."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.services.functions import FunctionError, Functions

LARGEST_PAYLOAD = 256 * 1024
_TRANSITION = 0.03
_LONGEST_HISTORY = 25_000
# A state is entered and exited. Each try of a task is scheduled, started and ended.
_EVENTS_PER_STATE, _EVENTS_PER_TRY = 2, 3


@dataclass
class Execution:
    input: str
    status: str = "RUNNING"
    history_events: int = 1
    output: str | None = None
    stopped: float | None = None


class _Ended(Exception):
    """Nothing in a definition can catch this. The message is the execution's status."""


class Run:
    def __init__(self, clock: Clock, functions: Functions, definition: dict[str, Any], execution: Execution) -> None:
        self._clock, self._functions, self._definition, self._execution = clock, functions, definition, execution
        self._ends = clock.now() + definition.get("TimeoutSeconds", math.inf)

    def to_end(self) -> Process[None]:
        name, data = self._definition["StartAt"], json.loads(self._execution.input)
        try:
            while name:
                name, data = yield from self._step(self._definition["States"][name], data)
            self._execution.status, self._execution.output = "SUCCEEDED", json.dumps(data)
        except _Ended as ended:
            self._execution.status = str(ended)
        self._execution.stopped = self._clock.now()

    def _step(self, state: dict[str, Any], data: Any) -> Process[tuple[str | None, Any]]:
        """The next state's name, if there is one, and its input."""
        self._count(_EVENTS_PER_STATE)
        if state["Type"] == "Fail" or len(json.dumps(data)) > LARGEST_PAYLOAD:
            raise _Ended("FAILED")
        if state["Type"] == "Choice":
            chosen = [rule["Next"] for rule in state["Choices"] if _at(data, rule["Variable"]) is rule["BooleanEquals"]]
            return next(iter(chosen), state["Default"]), data
        if state["Type"] == "Wait":
            yield from self._sleep(state["Seconds"] if "Seconds" in state else _at(data, state["SecondsPath"]))
        elif state["Type"] == "Task":
            try:
                result = yield from self._task(state, data)
            except FunctionError as error:
                catchers = state.get("Catch", [])
                if (index := _first_match(catchers, str(error))) is None:
                    raise _Ended("FAILED") from None
                return catchers[index]["Next"], _placed({"Error": str(error)}, data, catchers[index])
            data = _at(_placed({"Payload": result}, data, state), state.get("OutputPath", "$"))
        elif state["Type"] != "Succeed":
            raise NotImplementedError(f"The sandbox has no {state['Type']} state.")
        return state.get("Next"), data

    def _task(self, state: dict[str, Any], data: Any) -> Process[Any]:
        function, payload = (_at(data, state["Parameters"][key]) for key in ("FunctionName.$", "Payload.$"))
        retriers, retries = state.get("Retry", []), Counter[int]()
        while True:
            self._count(_EVENTS_PER_TRY)
            yield from self._sleep(_TRANSITION)
            result, ended = self._functions.invoke_now(function, payload)
            yield from self._sleep(ended - self._clock.now())
            if not isinstance(result, FunctionError):
                return result
            index = _first_match(retriers, str(result))
            if index is None or retries[index] >= retriers[index].get("MaxAttempts", 3):
                raise result
            yield from self._sleep(_retry_delay(retriers[index], retries[index]))
            retries[index] += 1

    def _sleep(self, seconds: float) -> Process[None]:
        left = max(self._ends - self._clock.now(), 0)
        yield self._clock.sleep(min(seconds, left))
        if seconds > left:
            raise _Ended("TIMED_OUT")

    def _count(self, events: int) -> None:
        self._execution.history_events = min(self._execution.history_events + events, _LONGEST_HISTORY)
        if self._execution.history_events == _LONGEST_HISTORY:
            raise _Ended("FAILED")


def _first_match(rules: list[dict[str, Any]], error: str) -> int | None:
    names = {error, "States.ALL", "States.TaskFailed"}
    return next((index for index, rule in enumerate(rules) if names.intersection(rule["ErrorEquals"])), None)


def _retry_delay(retrier: dict[str, Any], earlier_retries: int) -> float:
    longest = retrier.get("MaxDelaySeconds", math.inf)
    try:
        return float(min(retrier.get("IntervalSeconds", 1) * retrier.get("BackoffRate", 2) ** earlier_retries, longest))
    except OverflowError:
        return float(longest)


def _placed(result: Any, data: Any, rule: dict[str, Any]) -> Any:
    path = rule.get("ResultPath", "$")
    if path is None:
        return data
    return result if path == "$" else {**data, path.removeprefix("$."): result}


def _at(data: Any, path: str) -> Any:
    for key in path.split(".")[1:]:
        data = data[key]
    return data
