"""Bakes. They change nothing on AWS, so they are read from the provider's log."""

import json
from collections.abc import Iterator
from typing import Any

from cfn_rollout.live.status.provider_log import progress_in
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START

# The poll that ends a bake reads the alarms once more.
_LAST_POLL = 3


def report(box: Sandbox) -> Iterator[dict[str, Any]]:
    lines = (progress_in(json.loads(each)) for each in box.functions.log.getvalue().splitlines())
    for name, began, due in dict.fromkeys((each.nodegroup, each.bake_began, each.bake_ends) for each in lines):
        if not (began and due):
            continue
        link = GroupName(*name.split("/")).physical_id
        stops = [
            event.at
            for stack in box.stacks
            for event in stack.events
            if began <= event.at <= due + _LAST_POLL
            if "ROLLBACK" in event.status or ("FAILED" in event.status and event.physical_id == link)
        ]
        times = {"started": round(began - START), "ended": round(min(stops, default=due) - START)}
        yield {"nodegroup": name, **times, "passed": not stops}
