"""Custom resources: the request to the function, and what CloudFormation makes of the answer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import simpy

from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack
from cfn_rollout.sandbox.services.base import World
from cfn_rollout.sandbox.services.functions import Functions
from cfn_rollout.sandbox.transport.network import LATENCY
from cfn_rollout.sandbox.transport.wire import Reply

_URL_LIFETIME = 7200
_LONGEST_TIMEOUT = 3600
_ECHOED = ("StackId", "RequestId", "LogicalResourceId")


@dataclass
class Exchange:
    event: dict[str, Any]
    stack_status: str
    sent: float
    signed: float
    answered: simpy.Event
    # Every PUT, with its time. CloudFormation reads only the first.
    answers: list[tuple[float, bytes]] = field(default_factory=list)

    @property
    def answer(self) -> dict[str, Any]:
        return json.loads(self.answers[0][1]) if self.answers else {}

    @property
    def attributes(self) -> dict[str, str]:
        return self.answer.get("Data") or {}


class Custom:
    is_custom, takes_stack_tags = True, False

    def __init__(self, clock: Clock, world: World, functions: Functions) -> None:
        self._clock, self._world, self._functions = clock, world, functions
        self.base_url = ""
        self.exchanges: list[Exchange] = []
        self._by_url: dict[str, Exchange] = {}
        self._last_forward: dict[tuple[str, str], Exchange] = {}

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        return False

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        return self._ask(stack, new, {"RequestType": "Create"})

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        if old.properties.get("ServiceToken") != new.properties.get("ServiceToken"):
            raise ResourceFailed("Modifying service token is not allowed.", changed_nothing=True)
        about = {"PhysicalResourceId": old.physical_id, "OldResourceProperties": stringified(old.properties)}
        return self._ask(stack, new, {"RequestType": "Update", **about})

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        result = yield from self._ask(stack, old, {"RequestType": "Delete", "PhysicalResourceId": old.physical_id})
        if result.physical_id != old.physical_id:
            raise ResourceFailed("Invalid PhysicalResourceId: it must not change in a Delete.")

    def receive(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        """The bucket behind the response URLs. HTTP 200 does not mean that anyone still listens."""
        self._clock.spend(LATENCY)
        exchange, now = self._by_url.get(self.base_url + path), self._clock.now()
        if exchange is None or method != "PUT" or headers.get("Content-Type") or now > exchange.signed + _URL_LIFETIME:
            return 403, {}, b""
        exchange.answers.append((now, body))
        if len(exchange.answers) == 1:
            self._clock.soon(exchange.answered.succeed)
        return 200, {}, b""

    def _ask(self, stack: Stack, resource: Deployed, fields: dict[str, Any]) -> Process[Result]:
        properties = stringified(resource.properties)
        token, timeout = properties.get("ServiceToken"), properties.get("ServiceTimeout", str(_LONGEST_TIMEOUT))
        if not isinstance(token, str) or not token:
            raise ResourceFailed("ServiceToken is a required property.", changed_nothing=True)
        if not str(timeout).isdecimal() or not 1 <= int(timeout) <= _LONGEST_TIMEOUT:
            raise ResourceFailed(f"ServiceTimeout must be between 1 and {_LONGEST_TIMEOUT}.", changed_nothing=True)
        if self._functions.admit(token):
            raise ResourceFailed("Lambda is initializing your function. It will be ready to invoke shortly.")
        event = {**fields, "ServiceToken": token, "StackId": stack.id, "LogicalResourceId": resource.logical_id}
        event |= {"ResourceType": resource.type, "ResourceProperties": properties}
        if "ServiceTimeout" in properties and not self._world.behaviour.timeout_among_properties:
            event["ServiceTimeout"] = properties.pop("ServiceTimeout")
        exchange = self._open(stack, event)
        self._functions.invoke_async(token, exchange.event)
        yield exchange.answered | self._clock.sleep(int(timeout))
        if not exchange.answered.triggered:
            raise ResourceFailed("CloudFormation did not receive a response from your Custom Resource in time.")
        return _read(exchange.answers[0][1], exchange.event)

    def _open(self, stack: Stack, event: dict[str, Any]) -> Exchange:
        now, behaviour, key = self._clock.now(), self._world.behaviour, (stack.id, event["LogicalResourceId"])
        is_forward = stack.status == "UPDATE_IN_PROGRESS" and "ROLLBACK" not in stack.resource_statuses[key[1]]
        last = self._last_forward.get(key) if is_forward and behaviour.retry_reuses_request_id else None
        retried = last if last and event.items() <= last.event.items() else None
        request_id = retried.event["RequestId"] if retried else self._world.new_id()
        signed = retried.signed if retried and not behaviour.retry_signs_url_anew else now
        date = datetime.fromtimestamp(signed, UTC).strftime("%Y%m%dT%H%M%SZ")
        url = f"{self.base_url}/{request_id}?X-Amz-Date={date}&X-Amz-Signature=secret"
        exchange = Exchange(
            {**event, "RequestId": request_id, "ResponseURL": url}, stack.status, now, signed, self._clock.env.event()
        )
        self.exchanges.append(exchange)
        self._by_url[url] = exchange
        if is_forward:
            self._last_forward[key] = exchange
        return exchange


def _read(body: bytes, event: Mapping[str, Any]) -> Result:
    if len(body) > 4096:
        raise ResourceFailed("Response object is too long.")
    answer = json.loads(body)
    physical_id = answer.get("PhysicalResourceId")
    if not isinstance(physical_id, str) or not 0 < len(physical_id.encode()) <= 1024:
        raise ResourceFailed("Invalid PhysicalResourceId")
    if any(answer.get(key) != event[key] for key in _ECHOED):
        raise ResourceFailed("The response is not for this request.")
    if answer.get("Status") != "SUCCESS":
        raise ResourceFailed(answer.get("Reason", ""), physical_id)
    return Result(physical_id, answer.get("Data") or {}, answer.get("Reason", ""))
