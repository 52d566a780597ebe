"""Step Functions, as far as the waiter's real definition needs it. moto's waits in real time."""

import json
from dataclasses import dataclass
from typing import Any

from cfn_rollout.deploy import waiter
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.functions import FunctionError, Functions

_LARGEST_PAYLOAD = 256 * 1024
_TRANSITION = 0.03


@dataclass
class Execution:
    input: str
    status: str = "RUNNING"


class StepFunctions:
    def __init__(self, clock: Clock, functions: Functions) -> None:
        self._clock, self._functions = clock, functions
        self._definition = waiter.definition("aws")
        self.executions: dict[str, Execution] = {}

    def start_execution(self, request: dict[str, Any]) -> dict[str, Any]:
        name, text = request["name"], request["input"]
        if len(text.encode()) > _LARGEST_PAYLOAD or len(name) > 80:
            raise ServiceError("ValidationException", "The input or the name is too long.")
        earlier = self.executions.get(name)
        # Only the very same call, while its execution runs, is answered as the first was.
        if earlier and (earlier.input, earlier.status) != (text, "RUNNING"):
            raise ServiceError("ExecutionAlreadyExists", f"Execution Already Exists: '{name}'")
        if not earlier:
            execution = self.executions[name] = Execution(text)
            self._clock.soon(lambda: self._clock.env.process(self._run(execution)))
        execution_arn = f"{request['stateMachineArn'].replace(':stateMachine:', ':execution:')}:{name}"
        return {"executionArn": execution_arn, "startDate": self._clock.now()}

    def _run(self, execution: Execution) -> Process[None]:
        name, data = self._definition["StartAt"], json.loads(execution.input)
        ends = self._clock.now() + self._definition["TimeoutSeconds"]
        while (state := self._definition["States"][name])["Type"] not in ("Succeed", "Fail"):
            if self._clock.now() > ends or len(json.dumps(data)) > _LARGEST_PAYLOAD:
                break
            if state["Type"] == "Choice":
                chosen = [
                    rule["Next"] for rule in state["Choices"] if _at(data, rule["Variable"]) is rule["BooleanEquals"]
                ]
                name = next(iter(chosen), state["Default"])
            elif state["Type"] == "Wait":
                yield self._clock.sleep(_at(data, state["SecondsPath"]))
                name = state["Next"]
            else:
                try:
                    data, name = (yield from self._task(state, data)), state["Next"]
                except FunctionError as error:
                    if "Catch" not in state:
                        break
                    (catcher,) = state["Catch"]
                    data, name = {**data, catcher["ResultPath"][2:]: {"Error": str(error)}}, catcher["Next"]
        execution.status = "SUCCEEDED" if state["Type"] == "Succeed" else "FAILED"

    def _task(self, state: dict[str, Any], data: Any) -> Process[Any]:
        function, payload = (_at(data, state["Parameters"][key]) for key in ("FunctionName.$", "Payload.$"))
        retrier = next(each for each in state["Retry"] if "States.ALL" in each["ErrorEquals"])
        attempt = 0
        while True:
            yield self._clock.sleep(_TRANSITION)
            try:
                result = yield from self._functions.invoke(function, payload)
                return _at({"Payload": result}, state.get("OutputPath", "$"))
            except FunctionError:
                if attempt == retrier["MaxAttempts"]:
                    raise
            yield self._clock.sleep(retrier["IntervalSeconds"] * retrier["BackoffRate"] ** attempt)
            attempt += 1


def _at(data: Any, path: str) -> Any:
    for key in path.split(".")[1:]:
        data = data[key]
    return data
