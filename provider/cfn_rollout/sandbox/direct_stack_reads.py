"""Hands the handler its stack and that stack's events without botocore, which is much of the work of a large plan.

No interceptor sees those calls, so this is only for a sandbox in which none of them is to fail.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any
from unittest import mock

from botocore.client import BaseClient

from cfn_rollout.runtime.protocol.history import StackEvent
from cfn_rollout.runtime.protocol.stack import Events, as_event
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.transport.network import LATENCY

_TIMES = ("Timestamp", "CreationTime", "LastUpdatedTime", "DeletionTime")


@contextmanager
def handed_over(box: Sandbox) -> Iterator[None]:
    known: dict[tuple[str, str], StackEvent] = {}
    through_botocore = BaseClient._make_api_call  # type: ignore[attr-defined]

    def read_pages(_client: object, stack_id: str) -> Iterator[list[StackEvent]]:
        request: dict[str, object] = {"StackName": stack_id}
        while request.get("NextToken", True):
            box.clock.spend(LATENCY)
            reply = box.cloudformation.describe_stack_events(request)
            for each in reply["StackEvents"]:
                if (stack_id, each["EventId"]) not in known:
                    known[stack_id, each["EventId"]] = as_event(_as_parsed(each), stack_id)
            yield [known[stack_id, each["EventId"]] for each in reply["StackEvents"]]
            request["NextToken"] = reply["NextToken"]

    def call(client: BaseClient, operation: str, request: dict[str, Any]) -> Any:
        if operation == "DescribeStacks":
            # An error takes the long way, so that it has botocore's form.
            with suppress(ServiceError):
                box.clock.spend(LATENCY)
                return {"Stacks": [_as_parsed(each) for each in box.cloudformation.describe_stacks(request)["Stacks"]]}
        return through_botocore(client, operation, request)

    with (
        mock.patch.object(Events, "read_pages", staticmethod(read_pages)),
        mock.patch.object(BaseClient, "_make_api_call", call),
    ):
        yield


def _as_parsed(sent: Mapping[str, Any]) -> dict[str, Any]:
    parsed = {
        key: datetime.fromisoformat(each) if key in _TIMES else each for key, each in sent.items() if each is not None
    }
    return parsed | ({"DisableRollback": sent["DisableRollback"] == "true"} if "DisableRollback" in sent else {})
