"""Hands the handler its stack's events without botocore, which is a third of the work of a large plan.

No interceptor sees those calls, so this is only for a sandbox in which none of them is to fail.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from unittest import mock

from cfn_rollout.runtime.protocol.history import StackEvent
from cfn_rollout.runtime.protocol.stack import Events, as_event
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.transport.network import LATENCY


def handed_over(box: Sandbox) -> AbstractContextManager[object]:
    known: dict[tuple[str, str], StackEvent] = {}

    def read_pages(_client: object, stack_id: str) -> Iterator[list[StackEvent]]:
        request: dict[str, object] = {"StackName": stack_id}
        while request.get("NextToken", True):
            box.clock.spend(LATENCY)
            reply = box.cloudformation.describe_stack_events(request)
            for each in reply["StackEvents"]:
                if (stack_id, each["EventId"]) not in known:
                    described = {key: value for key, value in each.items() if value is not None}
                    described["Timestamp"] = datetime.fromisoformat(each["Timestamp"])
                    known[stack_id, each["EventId"]] = as_event(described, stack_id)
            yield [known[stack_id, each["EventId"]] for each in reply["StackEvents"]]
            request["NextToken"] = reply["NextToken"]

    return mock.patch.object(Events, "read_pages", staticmethod(read_pages))
