"""Lets the waiter sleep through an update, which is most of the work of a plan, a rehearsal or a test.

Unless an alarm may fire or there are pods, a poll learns nothing until the update ends, a node comes or goes, or time
is up.
"""

import math
from collections.abc import Callable
from typing import Any

from cfn_rollout.runtime.nodegroup.update.roll import polling
from cfn_rollout.runtime.protocol import waiter
from cfn_rollout.runtime.protocol.deadline import Deadline
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.transport.wire import Call, Reply


def allow(box: Sandbox, *, alarms_may_fire: bool = False) -> None:
    # Why the invocation under way should look again, and when.
    reasons: dict[str, float] = {}

    def note(call: Call, proceed: Callable[[], Reply]) -> Reply:
        now = box.clock.now()
        try:
            reply = proceed()
        except BaseException:
            reasons["fault"] = now
            raise
        if call.operation == "DescribeUpdate":
            group = box.eks.group(f"{call.params['name']}/{call.params['nodegroupName']}")
            if (ends := group.updates[call.params["updateId"]].ends) > now:
                # Where there are pods, they can fail it at any time.
                reasons["update"] = now if call.params["name"] in box.eks.clusters_with_pods else ends
        elif call.operation == "DescribeAutoScalingGroups":
            groups = (box.eks.by_auto_scaling_group.get(name) for name in call.params.values())
            changes = [box.eks.fleet(each).next_change(now) for each in groups if each]
            if change := min(filter(None, [*changes, reasons.get("nodes")]), default=None):
                reasons["nodes"] = change
        elif call.operation == "Invoke" and not box.agents.stand_in:
            reasons["pods"] = now
        elif call.operation == "DescribeAlarms" and alarms_may_fire:
            reasons["alarms"] = now + polling.WITH_ALARMS
        return reply

    def lengthened(result: Any) -> Any:
        moments, now = list(reasons.values()) if reasons.keys() & {"update", "nodes"} else [], box.clock.now()
        reasons.clear()
        if not (moments and waiter.is_payload(result or {}) and result["WaitSeconds"]):
            return result
        deadline = Deadline(result["Memory"]["began"], Event.read(result["Request"]).timeout)
        return {**result, "WaitSeconds": max(result["WaitSeconds"], math.ceil(min(*moments, deadline.work) - now))}

    box.network.interceptors.append(note)
    box.functions.on_result = lengthened
