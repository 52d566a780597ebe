"""Lambda's Invoke, for clusters' agents: the real handler, run in this process against the model of its cluster."""

import io
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any
from unittest import mock

import urllib3

from cfn_rollout.deploy import agent
from cfn_rollout.runtime.agent import names
from cfn_rollout.runtime.agent.handler import handler
from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.kubernetes.api import Request, status_reply
from cfn_rollout.sandbox.kubernetes.clusters import Clusters
from cfn_rollout.sandbox.services.base import ServiceError, arn
from cfn_rollout.sandbox.services.eks_state import endpoint_of
from cfn_rollout.sandbox.transport.wire import Reply

_LATENCY = 0.01
# Of a type, each resource's physical id and properties.
Declared = Callable[[str], list[tuple[str, Mapping[str, Any]]]]


@dataclass
class Agent:
    variables: Mapping[str, str]
    # By an access entry, or in aws-auth.
    is_known: bool = True


class Agents:
    def __init__(self, clock: Clock, clusters: Clusters, declared: Declared) -> None:
        self._clock, self._clusters, self._declared = clock, clusters, declared
        # Those of no stack here, by function name.
        self.connected: dict[str, Agent] = {}
        # If set, it answers in place of any agent: from the function's name, its alias and the payload.
        self.stand_in: Callable[[str, str, Mapping[str, Any]], Mapping[str, Any]] | None = None
        self.was_missed = False

    def connect(self, cluster: str) -> Agent:
        """As if `connect` had run, and its role had been applied."""
        self._clusters[cluster].api.grant(agent.rbac())
        variables = {
            names.CLUSTER_VARIABLE: cluster,
            names.ENDPOINT_VARIABLE: endpoint_of(cluster),
            names.STS_HOST_VARIABLE: "sts.invalid",
        }
        return self.connected.setdefault(names.function_name(cluster), Agent(variables))

    def invoke(self, request: dict[str, Any]) -> Mapping[str, Any] | Reply:
        payload = {key: value for key, value in request.items() if key != "FunctionName"}
        name, _, alias = request["FunctionName"].partition(":")
        if self.stand_in:
            return self.stand_in(name, alias, payload)
        function_arn = arn("lambda", f"function:{request['FunctionName']}")
        if (found := self.connected.get(name) or self._deployed(name, alias)) is None:
            self.was_missed = True
            raise ServiceError("ResourceNotFoundException", f"Function not found: {function_arn}", 404)

        def send(method: str, url: str, body: str | None = None, **_: object) -> urllib3.HTTPResponse:
            status, headers, content = self._respond(found, method, url, body)
            return urllib3.HTTPResponse(io.BytesIO(content), headers, status)

        with (
            self._clock.shown(),
            mock.patch.dict(os.environ, found.variables),
            mock.patch.object(urllib3.PoolManager, "urlopen", staticmethod(send)),
        ):
            try:
                return handler(payload, SimpleNamespace(invoked_function_arn=function_arn))
            except Exception as error:
                failure = json.dumps({"errorType": type(error).__name__, "errorMessage": str(error)})
                return 200, {"X-Amz-Function-Error": "Unhandled"}, failure.encode()

    def configuration(self, request: dict[str, Any]) -> dict[str, Any] | None:
        functions = (
            each for _, each in self._declared("AWS::Lambda::Function") if each.get("Handler") == agent.HANDLER
        )
        return next((dict(each) for each in functions if each["FunctionName"] == request["FunctionName"]), None)

    def _respond(self, caller: Agent, method: str, url: str, body: str | None) -> Reply:
        self._clock.spend(_LATENCY)
        name = caller.variables[names.CLUSTER_VARIABLE]
        if not url.startswith(endpoint_of(name)):
            raise urllib3.exceptions.ConnectTimeoutError
        cluster = self._clusters[name]
        cluster.model.run_until(self._clock.now())
        if not caller.is_known:
            return status_reply(HTTPStatus.UNAUTHORIZED)
        return cluster.api.respond(Request.read(method, url, body))

    def _deployed(self, name: str, alias: str) -> Agent | None:
        for physical_id, function in self._declared("AWS::Lambda::Function"):
            aliases = (each for _, each in self._declared("AWS::Lambda::Alias") if each["FunctionName"] == physical_id)
            if function.get("FunctionName") == name and alias in ("", *(each["Name"] for each in aliases)):
                entries = [each["PrincipalArn"] for _, each in self._declared("AWS::EKS::AccessEntry")]
                return Agent(function["Environment"]["Variables"], function["Role"] in entries)
        return None
