"""What the stack's events tell of a chain: whether a request is a new try, and what a rollback has to undo. Pure.

`deploy` is always the attempts since the stack's last completed state, newest first.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.progress import Continuation
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.history import CLOCK_SLACK, Attempt


def chain_failed(earlier: Iterable[Attempt], group: GroupName, logical_id: str) -> bool:
    """Whether the newest of these attempts that called a link of the group failed in one, or was rolled back."""
    for attempt in earlier:
        if statuses := _chain_statuses(attempt, group, logical_id):
            return any("FAILED" in status for status in statuses) or bool(history.rollback_began(attempt.events))
    return False


def failing_since(earlier: Iterable[Attempt], group: GroupName, logical_id: str) -> float | None:
    """When the chain's present run of failed attempts began. None if the last one to call a link succeeded.

    A failure elsewhere in the stack counts, since it stops the chain too, perhaps in the middle of a bake.
    """
    since = None
    for attempt in earlier:
        if _chain_statuses(attempt, group, logical_id):
            if not any(not each.logical_id and re.search("FAILED|ROLLBACK", each.status) for each in attempt.events):
                break
            since = attempt.began
    return since


def _chain_statuses(attempt: Attempt, group: GroupName, logical_id: str) -> list[str]:
    own = (each for each in attempt.events if each.physical_id == group.physical_id or each.logical_id == logical_id)
    return [each.status for each in own if not each.status.startswith("DELETE")]


def is_new_try(handed: Continuation, deploy: Sequence[Attempt], logical_id: str, action: str) -> bool:
    """Whether a forward link is to plan anew from a Continuation that an earlier operation made.

    A long roll that succeeded leaves unfinished Continuations behind too, and those must stay dead.
    """
    if handed.operation.is_rollback or not _is_from(deploy, handed.progress.began):
        return False
    # A failure elsewhere in the stack can also stop the chain before it gets to this link.
    since = [attempt for attempt in deploy[1:] if attempt.events[0].at >= handed.progress.began]
    was_never_called = action == "Update" and not any(attempt.of_resource(logical_id) for attempt in since)
    return was_never_called or chain_failed(deploy[1:], handed.progress.group, logical_id)


def is_continued_rollback(handed: Continuation, deploy: Sequence[Attempt]) -> bool:
    """Whether the Continuation is of this deploy's rollback, from before continue-update-rollback."""
    began = handed.progress.began
    continued = history.rollback_began(deploy[0].events) if deploy else None
    return handed.operation.is_rollback and _is_from(deploy, began) and began + CLOCK_SLACK < (continued or 0)


def requests_of(deploy: Sequence[Attempt], logical_id: str, group: GroupName) -> list[Properties]:
    """What each attempt asked of this resource, newest first, as far as its events show."""
    found = []
    for attempt in deploy:
        sent = next((raw for event in attempt.of_resource(logical_id) if (raw := event.properties)), None)
        # Properties that were refused have changed nothing.
        with suppress(Invalid):
            parsed = properties.parse(sent) if sent else None
            if isinstance(parsed, Properties) and parsed.group == group:
                found.append(parsed)
    return found


def snapshot_values(failed: Sequence[Properties], deploy: Sequence[Attempt], logical_id: str) -> dict[str, str]:
    """The group as a guard found it in this deploy, before the chain was first called. Empty if none did."""
    calls = [event.at for attempt in deploy for event in attempt.of_resource(logical_id)]
    for request in reversed(failed):
        snapshot = Snapshot.decode(request.snapshot)
        if snapshot and snapshot.group == request.group and _is_from(deploy, snapshot.taken):
            return snapshot.values if snapshot.taken <= min(calls, default=snapshot.taken) + CLOCK_SLACK else {}
    return {}


def _is_from(deploy: Sequence[Attempt], moment: float) -> bool:
    return bool(deploy) and moment + CLOCK_SLACK >= deploy[-1].began
