"""What the stack's events tell of one link and its chain. Pure. No more events are read than a question needs."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.snapshot import GUARD_ID, Snapshot
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.deadline import Deadline
from cfn_rollout.runtime.protocol.event import read_timeout
from cfn_rollout.runtime.protocol.history import CLOCK_SLACK, SUCCESSES, Attempt, StackEvent
from cfn_rollout.runtime.protocol.phase import Operation
from cfn_rollout.runtime.protocol.resource import Context

# A poll may start an update this long after its link was cancelled.
_LATE_START = 10


class Deploys:
    """A deploy is all attempts since the stack's last completed state: several, if rollback is disabled."""

    def __init__(self, events: Iterable[StackEvent], operation: Operation, logical_id: str, group: GroupName) -> None:
        self._events, self.operation, self._logical_id, self._group = events, operation, logical_id, group

    @classmethod
    def of(cls, context: Context, group: GroupName) -> "Deploys":
        operation = context.stack.confirm()
        return cls(context.stack.events(), operation, context.event.logical_id, group)

    @functools.cached_property
    def attempts(self) -> list[Attempt]:
        """Of the present deploy, newest first. Empty if the events cannot be read."""
        return history.current_deploy(self._events)

    @property
    def id(self) -> int:
        """When the deploy began, in milliseconds."""
        if self.attempts and self.attempts[-1].events[-1].status == "DELETE_IN_PROGRESS":
            # A nested stack is deleted in the rollback of the deploy that made it.
            return next((round(each[-1].at * 1000) for each in self._earlier()), 0)
        return round(self.attempts[-1].began * 1000) if self.attempts else int(self.operation.id)

    def includes(self, deploy_id: int) -> bool:
        """Whether that deploy is one of this stack's. True if the events cannot be read."""
        earlier = (round(each[-1].at * 1000) for each in self._earlier())
        return not self.attempts or deploy_id == self.id or deploy_id in takewhile(lambda at: at >= deploy_id, earlier)

    def has_made(self, group: Group) -> bool:
        return group.created * 1000 > self.id

    @property
    def creates_stack(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].events[-1].status == "CREATE_IN_PROGRESS"

    @property
    def is_new_try(self) -> bool:
        return any(self._of_chain(attempt.events) for attempt in self.attempts[1:])

    def requests(self, attempts: Sequence[Attempt]) -> list[Properties]:
        """What each attempt asked of this link, as far as its events show."""
        sent = (
            next(filter(None, (each.properties for each in one.of_resource(self._logical_id))), None)
            for one in attempts
        )
        return [parsed for parsed in map(self._parsed, sent) if parsed]

    def last_completed(self) -> Properties | None:
        """This link's properties when the deploy began."""
        return self._parsed(history.last_completed(self._events, self._logical_id))

    def deployed_first_link(self) -> Properties | None:
        """The properties of the group's first link, whatever its logical id, when the deploy began."""
        events = (each for deploy in self._earlier() for each in deploy if each.physical_id == self._group.physical_id)
        return next(filter(None, (self._parsed(event.properties) for event in events)), None)

    def native_properties(self, group: GroupName) -> Mapping[str, object] | None:
        """Those with which a native group of this stack last completed."""
        return history.last_properties(self._events, str(group))

    def logical_id_of(self, group: GroupName) -> str | None:
        """Of a native group of this stack, as far back as its events reach."""
        own = (each for each in islice(self._events, history.MOST_EVENTS) if each.physical_id == str(group))
        return next((each.logical_id for each in own), None)

    def is_native(self, group: GroupName) -> bool:
        return self.logical_id_of(group) is not None

    def has_called_link(self, *, in_earlier_try: bool = False) -> bool:
        """Whether the present attempt, or else an earlier one of this deploy, has created or updated it."""
        attempts = self.attempts[1:] if in_earlier_try else self.attempts[:1]
        return any(
            not each.status.startswith("DELETE") for one in attempts for each in one.of_resource(self._logical_id)
        )

    def has_answered_in_rollback(self) -> bool:
        events = history.of_rollback(self.attempts[0].events) if self.attempts else []
        return any(each.logical_id == self._logical_id and each.status == "UPDATE_COMPLETE" for each in events)

    def has_skipped(self, groups: Sequence[GroupName]) -> bool:
        """Whether this rollback was continued past a guard or a link of one of these groups."""
        failures = history.unresolved(history.of_rollback(self.attempts[0].events)) if self.attempts else []
        logical_ids = set(filter(None, map(self.logical_id_of, groups))) if failures else set()
        return any(
            GroupName.from_reference(each.physical_id) in groups
            or properties.group_in(each.properties or {}) in groups
            or (each.physical_id == GUARD_ID and (each.properties or {}).get("NodegroupLogicalId", "") in logical_ids)
            or (each.physical_id == GUARD_ID and each.properties is None)
            for each in failures
        )

    def snapshot(self, requests: Sequence[Properties]) -> Snapshot | None:
        """The group as a guard found it in this deploy, before the chain was first called."""
        calls = [event.at for attempt in self.attempts for event in attempt.of_resource(self._logical_id)]
        for request in reversed(requests):
            snapshot = Snapshot.decode(request.snapshot)
            if snapshot and snapshot.group and self.is_since_start(snapshot.taken):
                return snapshot if snapshot.taken <= min(calls, default=snapshot.taken) + CLOCK_SLACK else None
        return None

    def spans(self, attempts: Sequence[Attempt]) -> tuple[tuple[float, ...], ...]:
        """From when to when the chain went forward in each attempt. An update from any other time is not its own."""
        found = []
        for attempt in attempts:
            stops = [each for each in attempt.events[:-1] if not each.logical_id]
            stopped = stops[-1].at if stops else attempt.events[0].at
            if calls := [each.at for each in self._of_chain(attempt.events) if each.at <= stopped]:
                is_at_rest = bool(stops) and stops[-1].status.endswith("_FAILED")
                end = min(max(calls) + _LATE_START, stopped) if is_at_rest else max(calls) + _LATE_START
                found.append((max(min(calls) - CLOCK_SLACK, attempt.began), end))
        return tuple(found)

    def handed_on(self, after: int = 0) -> dict[str, str]:
        """The version fields that the chain last gave its dependants, if that was after the deploy `after`."""
        restored: dict[str, str] = {}
        for deploy in self._earlier():
            if round(deploy[-1].at * 1000) <= after:
                break
            sent = [each.properties or {} for each in self._of_chain(deploy)]
            if sent and deploy[0].status in SUCCESSES:
                handed = next(filter(None, map(Continuation.given_to, sent)), None)
                return (handed.expected_attributes if handed else {}) or restored
            # A rollback reports what there was before its deploy.
            first = next(filter(None, map(self._parsed, reversed(sent))), None)
            if not after and first and (snapshot := Snapshot.decode(first.snapshot)) and snapshot.group == self._group:
                restored = snapshot.before_roll or snapshot.values or restored
        return restored

    def has_succeeded_since(self, deploy_id: int) -> bool:
        """Whether a later deploy has called this link and succeeded. True if the events do not tell."""
        if deploy_id >= self.id:
            return False
        for deploy in self._earlier():
            if deploy[0].status in SUCCESSES and any(each.logical_id == self._logical_id for each in deploy):
                return True
            if round(deploy[-1].at * 1000) <= deploy_id:
                return False
        return True

    def has_stopped(self, handed: Continuation, action: str) -> bool:
        """Whether the work in an earlier operation's Continuation stopped in this deploy, and so is to be tried anew.

        A long roll that succeeded leaves unfinished Continuations behind too, and those must stay dead.
        """
        began = handed.progress.began
        if handed.operation.is_rollback != self.operation.is_rollback or not self.is_since_start(began):
            return False
        if self.operation.is_rollback:
            # continue-update-rollback, or rollback-stack after a lone rollback.
            return began + CLOCK_SLACK < (history.rollback_began(self.attempts[0].events) or 0)
        # A failure elsewhere in the stack can also stop the chain before it gets to this link.
        since = [attempt for attempt in self.attempts[1:] if attempt.events[0].at >= began]
        was_never_called = action == "Update" and not any(attempt.of_resource(self._logical_id) for attempt in since)
        last = next(filter(None, (self._of_chain(attempt.events) for attempt in self.attempts[1:])), [])
        return was_never_called or any("FAILED" in each.status for each in last)

    def link_with_unfinished_rollback(self) -> "tuple[Deploys, Properties] | None":
        """The first link, and what it restores, if this rollback's last link to answer had run out of time."""
        events = self._of_chain(history.of_rollback(self.attempts[0].events)) if self.attempts else []
        others = [each for each in events if each.logical_id != self._logical_id]
        if len(others) < 2 or history.unresolved(others):
            return None
        answered, called = others[:2]
        timeout = read_timeout((called.properties or {}).get("ServiceTimeout"))
        restored = self._parsed(others[-1].properties)
        if restored is None or answered.at + CLOCK_SLACK < Deadline(called.at, timeout).work:
            return None
        return Deploys(self._events, self.operation, others[-1].logical_id, self._group), restored

    def is_since_start(self, moment: float) -> bool:
        first = self.attempts[-1] if self.attempts else None
        return first is not None and moment >= max(first.began - CLOCK_SLACK, int(first.after))

    def _earlier(self) -> Iterator[list[StackEvent]]:
        return history.earlier_deploys(islice(self._events, history.MOST_EVENTS))

    def _of_chain(self, events: Iterable[StackEvent]) -> list[StackEvent]:
        return [
            each
            for each in events
            if each.physical_id == self._group.physical_id or each.logical_id == self._logical_id
            if not each.status.startswith("DELETE")
        ]

    def _parsed(self, sent: Mapping[str, object] | None) -> Properties | None:
        """Properties that were refused, or are about another group, have changed nothing here."""
        with suppress(Invalid):
            parsed = properties.parse(sent) if sent else None
            if isinstance(parsed, Properties) and parsed.group == self._group:
                return parsed
        return None
