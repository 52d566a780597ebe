"""State machines, their versions and executions. moto's executions forget the definition that they started with.

A waiter really runs. An execution of any other machine stays RUNNING until it is stopped.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.deploy import waiter
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.services.base import ServiceError, arn, page
from cfn_rollout.sandbox.services.functions import Functions
from cfn_rollout.sandbox.services.states_language import LARGEST_PAYLOAD, Execution, Run

_PAGE = 100
_FAR_FUTURE = 10**11


@dataclass(frozen=True)
class Machine:
    definition: str
    updated: float
    type: str = "STANDARD"
    status: str = "ACTIVE"

    @classmethod
    def declared(cls, properties: Mapping[str, Any], updated: float) -> "Machine":
        written = text(properties.get("DefinitionString") or json.dumps(properties.get("Definition", {})))
        values = properties.get("DefinitionSubstitutions", {})
        definition = re.sub(r"\$\{(\w+)\}", lambda match: text(values.get(match[1], match[0])), written)
        return cls(definition, updated, properties.get("StateMachineType", "STANDARD"))


@dataclass(frozen=True)
class _Started:
    arn: str
    machine_arn: str
    version_arn: str | None
    at: float
    machine: Machine
    execution: Execution


class StepFunctions:
    def __init__(
        self, clock: Clock, functions: Functions, deployed: Callable[[str | None], Mapping[str, Machine]]
    ) -> None:
        """`deployed` gives the machines of stacks by ARN: the one that is asked for, or all."""
        self._clock, self._functions, self._deployed = clock, functions, deployed
        # Those made through the API, and all versions.
        self.machines: dict[str, Machine] = {}
        # Of waiters, by name.
        self.executions: dict[str, Execution] = {}
        self._started: dict[str, _Started] = {}
        # Seconds until ListExecutions shows an execution.
        self.listing_lag = 0

    def create_state_machine(self, request: dict[str, Any]) -> dict[str, Any]:
        machine_arn = arn("states", f"stateMachine:{request['name']}")
        self.machines[machine_arn] = Machine(request["definition"], self._clock.now(), request.get("type", "STANDARD"))
        return {"stateMachineArn": machine_arn, "creationDate": self._clock.now()}

    def update_state_machine(self, request: dict[str, Any]) -> dict[str, Any]:
        machine_arn, now = request["stateMachineArn"], self._clock.now()
        self.machines[machine_arn] = replace(self._machine(machine_arn), definition=request["definition"], updated=now)
        return {"updateDate": now}

    def delete_state_machine(self, request: dict[str, Any]) -> dict[str, Any]:
        gone = request["stateMachineArn"]
        self.machines = {key: each for key, each in self.machines.items() if gone not in (key, _machine_of(key))}
        return {}

    def publish_state_machine_version(self, request: dict[str, Any]) -> dict[str, Any]:
        machine_arn = request["stateMachineArn"]
        version_arn = f"{machine_arn}:{len(self._versions(machine_arn)) + 1}"
        self.machines[version_arn] = self._machine(machine_arn)
        return {"stateMachineVersionArn": version_arn, "creationDate": self._clock.now()}

    def list_state_machines(self, request: dict[str, Any]) -> dict[str, Any]:
        arns = {*self._deployed(None), *(key for key in self.machines if key == _machine_of(key))}
        return _paged("stateMachines", "stateMachineArn", arns, request)

    def list_state_machine_versions(self, request: dict[str, Any]) -> dict[str, Any]:
        versions = self._versions(request["stateMachineArn"])
        return _paged("stateMachineVersions", "stateMachineVersionArn", versions, request)

    def describe_state_machine(self, request: dict[str, Any]) -> dict[str, Any]:
        machine = self._machine(request["stateMachineArn"])
        return {**request, "definition": machine.definition, "type": machine.type, "status": machine.status}

    def start_execution(self, request: dict[str, Any]) -> dict[str, Any]:
        given, name, data = request["stateMachineArn"], request["name"], request.get("input", "{}")
        if len(data.encode()) > LARGEST_PAYLOAD or len(name) > 80:
            raise ServiceError("ValidationException", "The input or the name is too long.")
        machine_arn, now = _machine_of(given), self._clock.now()
        execution_arn = f"{machine_arn.replace(':stateMachine:', ':execution:')}:{name}"
        earlier = self._started.get(execution_arn)
        # Only the very same call, while its execution runs, is answered as the first was.
        if earlier and (earlier.execution.input, earlier.execution.status) != (data, "RUNNING"):
            raise ServiceError("ExecutionAlreadyExists", f"Execution Already Exists: '{name}'")
        if not earlier:
            # A rehearsal deploys no provider, and so no waiter.
            machine = self._find(given) or Machine(json.dumps(waiter.definition("aws")), now)
            execution, version_arn = Execution(data), given if given != machine_arn else None
            self._started[execution_arn] = _Started(execution_arn, machine_arn, version_arn, now, machine, execution)
            if '"FunctionName.$"' in machine.definition:
                self.executions[name] = execution
                run = Run(self._clock, self._functions, json.loads(machine.definition), execution)
                self._clock.soon(lambda: self._clock.env.process(run.to_end()))
        return {"executionArn": execution_arn, "startDate": now}

    def stop_execution(self, request: dict[str, Any]) -> dict[str, Any]:
        execution = self._execution(request).execution
        execution.status, execution.stopped = "ABORTED", self._clock.now()
        return {"stopDate": execution.stopped}

    def list_executions(self, request: dict[str, Any]) -> dict[str, Any]:
        machine_arn, status = request["stateMachineArn"], request.get("statusFilter")
        if self._machine(machine_arn).type == "EXPRESS":
            raise ServiceError("StateMachineTypeNotSupported", "This operation does not support EXPRESS machines.")
        shown = [
            each
            for each in self._started.values()
            if each.machine_arn == machine_arn and status in (None, each.execution.status)
            if each.at + self.listing_lag <= self._clock.now()
        ]
        size, token = request.get("maxResults", _PAGE), request.get("nextToken")
        listed, more = page(shown, lambda each: f"{_FAR_FUTURE - each.at:016.3f}{each.arn}", size, token)
        return {"executions": [{"executionArn": each.arn, "status": each.execution.status} for each in listed], **more}

    def describe_execution(self, request: dict[str, Any]) -> dict[str, Any]:
        started = self._execution(request)
        fields = {key: getattr(started.execution, key) for key in ("input", "status", "output")}
        fields |= {"stateMachineArn": started.machine_arn, "stateMachineVersionArn": started.version_arn}
        fields |= {"stopDate": started.execution.stopped}
        return {**request, "startDate": started.at, **{key: value for key, value in fields.items() if value}}

    def describe_state_machine_for_execution(self, request: dict[str, Any]) -> dict[str, Any]:
        machine = self._execution(request).machine
        return {"definition": machine.definition, "updateDate": machine.updated}

    def _find(self, machine_arn: str) -> Machine | None:
        return self.machines.get(machine_arn) or self._deployed(machine_arn).get(machine_arn)

    def _machine(self, machine_arn: str) -> Machine:
        if machine := self._find(machine_arn):
            return machine
        raise ServiceError("StateMachineDoesNotExist", f"State Machine Does Not Exist: '{machine_arn}'")

    def _versions(self, machine_arn: str) -> list[str]:
        return [key for key in self.machines if key.startswith(f"{machine_arn}:")]

    def _execution(self, request: dict[str, Any]) -> _Started:
        if started := self._started.get(request["executionArn"]):
            return started
        raise ServiceError("ExecutionDoesNotExist", f"Execution Does Not Exist: '{request['executionArn']}'")


def _machine_of(version_arn: str) -> str:
    return ":".join(version_arn.split(":")[:7])


def _paged(member: str, key: str, arns: Iterable[str], request: dict[str, Any]) -> dict[str, Any]:
    listed, more = page(list(arns), str, request.get("maxResults", _PAGE), request.get("nextToken"))
    return {member: [{key: each} for each in listed], **more}
