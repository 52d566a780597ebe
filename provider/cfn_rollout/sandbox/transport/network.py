"""Stands where botocore's HTTP client does, and forwards nothing. So no credentials can lead to a real account."""

import functools
import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from unittest import mock

from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.httpsession import URLLib3Session

from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE
from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.services.base import REGION, ServiceError, arn
from cfn_rollout.sandbox.services.eventbridge import EventBridge
from cfn_rollout.sandbox.transport import event_cache, wire
from cfn_rollout.sandbox.transport.wire import Call, Reply

# Sees a call, and may raise a ServiceError in place of letting it proceed, or anything after it.
Interceptor = Callable[[Call, Callable[[], Reply]], Reply]

LATENCY = 0.03
DUMMY_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
}
_BY_MOTO = ("ecr", "events", "s3", "scheduler", "sts")


class _Body(io.BytesIO):
    def stream(self) -> Iterator[bytes]:
        yield self.read()


class Network:
    def __init__(self, clock: Clock, services: Mapping[str, object]) -> None:
        self._clock, self.services = clock, dict(services)
        self.interceptors: list[Interceptor] = []
        self.calls: list[Call] = []

    @contextmanager
    def connected(self) -> Iterator[None]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "MOTO_"))}
        environment |= DUMMY_ENVIRONMENT
        environment[ARN_VARIABLE] = arn("states", "stateMachine:cfn-rollout-waiter")
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch.object(URLLib3Session, "send", self._send),
            event_cache.installed(),
        ):
            yield

    def _send(self, request: AWSPreparedRequest) -> AWSResponse:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        call = wire.read(request.method, request.url, dict(request.headers), body if isinstance(body, bytes) else b"")
        self.calls.append(call)
        self._clock.spend(LATENCY)
        proceed = functools.partial(self._serve, call, request)
        for interceptor in self.interceptors:
            proceed = functools.partial(interceptor, call, proceed)
        try:
            status, headers, content = proceed()
        except ServiceError as error:
            status, headers, content = wire.write_error(call, error)
        return AWSResponse(request.url, status, headers, _Body(content))  # type: ignore[arg-type]

    def _serve(self, call: Call, request: AWSPreparedRequest) -> Reply:
        service = self.services.get(call.api)
        if call.api not in _BY_MOTO:
            return wire.write(call, call.on(service))
        from moto.core.botocore_stubber import BotocoreStubber

        if isinstance(service, EventBridge):
            service.copy_from_stacks()
        reply = BotocoreStubber().process_request(request)
        if reply is None:
            raise ServiceError("UnknownEndpoint", "The sandbox serves only AWS's own endpoints.")
        status, headers, content = reply
        return status, dict(headers), content.encode() if isinstance(content, str) else content
