"""Bakes. They change nothing on AWS, so they are read from the state that the handler gives its waiter."""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.runtime import records
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update import messages
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.clock import START

# The poll that ends a bake reads the alarms once more.
_LAST_POLL = 3


class Bakes:
    def __init__(self, box: Sandbox) -> None:
        self._box, self._handler = box, box.functions.handler
        # The length of each, by its group and the time at which it is to end.
        self._seconds: dict[tuple[GroupName, float], int] = {}
        box.functions.handler = self._watch

    def _watch(self, event: Any, context: Any) -> Any:
        result = self._handler(event, context)
        state = (result or {}).get("Memory", {}).get("state") or {}
        if state.get("resumes_at"):
            progress = records.load(Progress, state)
            if progress.waiting_for == messages.bake(progress.goal.bake_seconds):
                self._seconds[progress.group, progress.resumes_at] = progress.goal.bake_seconds
        return result

    def report(self) -> Iterator[dict[str, Any]]:
        for (group, due), seconds in self._seconds.items():
            stops = [
                event.at
                for stack in self._box.stacks
                for event in stack.events
                if due - seconds <= event.at <= due + _LAST_POLL
                if "ROLLBACK" in event.status or ("FAILED" in event.status and event.physical_id == group.physical_id)
            ]
            times = {"started": round(due - seconds - START), "ended": round(min(stops, default=due) - START)}
            yield {"nodegroup": str(group), **times, "passed": not stops}
