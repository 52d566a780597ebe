"""Lets the waiter sleep through the middle of a roll, which is most of the work of a plan or a rehearsal.

Where no roll is made to fail and no alarm to fire, a poll learns nothing until the roll ends or the
request's time is up.
"""

import math
from collections.abc import Callable
from typing import Any

from cfn_rollout.runtime.protocol import waiter
from cfn_rollout.runtime.protocol.deadline import Deadline
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.transport.wire import Call, Reply


def allow(box: Sandbox) -> None:
    handler = box.functions.handler
    # When the rolls end that the invocation under way has looked at.
    ends: list[float] = []

    def note(call: Call, proceed: Callable[[], Reply]) -> Reply:
        reply = proceed()
        if call.operation == "DescribeUpdate":
            group = box.eks.group(f"{call.params['name']}/{call.params['nodegroupName']}")
            update = group.updates[call.params["updateId"]]
            ends.extend([update.ends] if update.is_roll and update.ends > box.clock.now() else [])
        return reply

    def patient(event: Any, context: Any) -> Any:
        ends.clear()
        result, now = handler(event, context), box.clock.now()
        if not (ends and result and waiter.is_payload(result) and result["WaitSeconds"]):
            return result
        payload = waiter.Payload.read(result, now)
        deadline = Deadline(payload.memory.began, Event.read(payload.request).timeout)
        return {**result, "WaitSeconds": max(result["WaitSeconds"], math.ceil(min(*ends, deadline.work) - now))}

    box.network.interceptors.append(note)
    box.functions.handler = patient
