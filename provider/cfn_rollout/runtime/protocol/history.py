"""What a stack's events tell of its deploys. Pure. Events come newest first, and no more are read than are needed."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

# A response URL's date is in whole seconds, and comes from another clock than the stack's.
CLOCK_SLACK = 2
# How far a search through earlier deploys goes.
MOST_EVENTS = 3000

STARTS = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "IMPORT_IN_PROGRESS", "DELETE_IN_PROGRESS")
SUCCESSES = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE", "DELETE_COMPLETE")
COMPLETED = (
    "CREATE_COMPLETE",
    "UPDATE_COMPLETE",
    "UPDATE_ROLLBACK_COMPLETE",
    "IMPORT_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
)
_DELETE_ENDS = ("DELETE_COMPLETE", "DELETE_FAILED", "DELETE_SKIPPED")
_ROLLBACK_STARTS = ("ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS", "IMPORT_ROLLBACK_IN_PROGRESS")


@dataclass(frozen=True)
class StackEvent:
    at: float
    status: str
    # Empty for an event of the stack itself.
    logical_id: str = ""
    physical_id: str = ""
    properties_json: str = field(default="", repr=False)

    def is_stack(self, statuses: Sequence[str]) -> bool:
        return not self.logical_id and self.status in statuses

    @property
    def properties(self) -> Mapping[str, object] | None:
        try:
            properties = json.loads(self.properties_json)
        except ValueError:
            return None
        return properties if isinstance(properties, dict) else None


@dataclass(frozen=True)
class Attempt:
    """One stack operation, with its rollback if it had one."""

    # Newest first. The last is the operation's start.
    events: Sequence[StackEvent]
    # When the operation before it ended.
    after: float = 0

    @property
    def began(self) -> float:
        return self.events[-1].at

    def began_by(self, operation_id: str) -> bool:
        """Whether the operation is this one or a later one. Its id is the stack's LastUpdatedTime, in milliseconds."""
        moment = _moment_of(operation_id)
        # The slack must not reach back into an operation that ended just before.
        return moment + CLOCK_SLACK >= self.began and (moment > self.after or moment >= self.began)

    def of_resource(self, logical_id: str) -> list[StackEvent]:
        """Oldest first."""
        return [event for event in reversed(self.events) if event.logical_id == logical_id]


def _moment_of(operation_id: str) -> float:
    return int(operation_id) / 1000 if operation_id.isdecimal() else 0


def attempts(events: Iterable[StackEvent]) -> Iterator[Attempt]:
    """Newest first."""
    gathered: list[StackEvent] = []
    for event in events:
        if gathered and gathered[-1].is_stack(STARTS):
            yield Attempt(gathered, event.at)
            gathered = []
        gathered.append(event)
    if gathered and gathered[-1].is_stack(STARTS):
        yield Attempt(gathered)


def current_deploy(events: Iterable[StackEvent]) -> list[Attempt]:
    """The attempts since the stack's last completed state, newest first. There are several after a failure with
    rollback disabled. Empty if the events do not reach back that far.
    """
    gathered: list[StackEvent] = []
    for event in events:
        if event.is_stack(COMPLETED):
            return list(attempts([*gathered, event]))
        gathered.append(event)
        if event.is_stack(["CREATE_IN_PROGRESS"]):
            return list(attempts(gathered))
    return []


def earlier_deploys(events: Iterable[StackEvent]) -> Iterator[list[StackEvent]]:
    """The events of each deploy that has completed. Of each, the first is its end and the last its start."""
    gathered: list[StackEvent] = []
    for event in itertools.dropwhile(lambda each: not each.is_stack(COMPLETED), events):
        if gathered and event.is_stack(COMPLETED):
            yield gathered
            gathered = []
        gathered.append(event)
    if gathered:
        yield gathered


def last_properties(events: Iterable[StackEvent], physical_id: str) -> Mapping[str, object] | None:
    """Those with which a resource last completed."""
    own = (each for each in itertools.islice(events, MOST_EVENTS) if each.physical_id == physical_id)
    return next((each.properties for each in own if each.status.endswith("_COMPLETE")), None)


def let_go(events: Iterable[StackEvent], made_by: Mapping[str, str]) -> set[str]:
    """Of physical ids, each with its operation: those that CloudFormation is done with, Delete or no Delete."""
    last: dict[str, str] = {}
    since = min(map(_moment_of, made_by.values()), default=0) - CLOCK_SLACK
    for event in itertools.islice(events, MOST_EVENTS if made_by else 0):
        if event.physical_id in made_by:
            last.setdefault(event.physical_id, event.status)
        if len(last) == len(made_by) or event.at < since:
            break
    return {physical_id for physical_id, status in last.items() if status in _DELETE_ENDS}


def rollback_began(events: Iterable[StackEvent]) -> float | None:
    """When the latest operation's rollback was started, or last continued."""
    for event in events:
        if event.is_stack((*_ROLLBACK_STARTS, *STARTS)):
            return event.at if event.is_stack(_ROLLBACK_STARTS) else None
    return None


def of_rollback(events: Sequence[StackEvent]) -> Sequence[StackEvent]:
    """Of one attempt's events, those since its rollback first began."""
    return events[: max((index for index, each in enumerate(events) if each.is_stack(_ROLLBACK_STARTS)), default=0)]


def unresolved(events: Iterable[StackEvent]) -> list[StackEvent]:
    """The failures that no new try of their resource has followed. In a rollback that goes on, they were skipped."""
    tried_again: set[str] = set()
    found = []
    for event in events:
        if event.status == "UPDATE_IN_PROGRESS":
            tried_again.add(event.logical_id)
        elif event.status == "UPDATE_FAILED" and event.logical_id not in tried_again:
            found.append(event)
    return found


def last_completed(events: Iterable[StackEvent], logical_id: str) -> Mapping[str, object] | None:
    """A resource's properties when the present deploy began."""
    earlier = (each for deploy in earlier_deploys(itertools.islice(events, MOST_EVENTS)) for each in deploy)
    own = (each for each in earlier if each.logical_id == logical_id and not each.status.startswith("DELETE"))
    return next((each.properties for each in own), None)


def is_second_update(events: Iterable[StackEvent], logical_id: str, signed: float | None) -> bool:
    """Whether the latest operation had ended an Update of this resource before the request was sent.

    An operation updates a resource once, so a second Update is the reverse one, whatever the stack's status says.
    """
    restarted = None
    for event in events:
        if event.is_stack(STARTS):
            return False
        if event.logical_id != logical_id:
            continue
        if event.status.endswith("_IN_PROGRESS"):
            restarted = event.at
        elif event.status in ("UPDATE_FAILED", "UPDATE_COMPLETE"):
            if signed is None:
                return restarted is not None
            return signed + CLOCK_SLACK >= restarted if restarted else signed - CLOCK_SLACK > event.at
    return False


def shows_later_state(events: Sequence[StackEvent], status: str, began: float) -> bool:
    """Whether the events have gone on past an operation that DescribeStacks shows as under way."""
    own = [event for event in events if not event.logical_id and event.at >= began]
    if own and own[0].status == status == "DELETE_IN_PROGRESS":
        # No deploy follows a deletion. DeletionTime is optional, so `began` may be that of the last deploy.
        return False
    if not own or any(event.status in COMPLETED and event.at > began for event in own):
        return bool(own)
    is_its_start = own[0].status in STARTS and own[0].at <= began + CLOCK_SLACK
    return own[0].status != status and not is_its_start


def shows_request(events: Iterable[StackEvent], logical_id: str, since: float) -> bool:
    return any(each.logical_id == logical_id and each.at >= since for each in events)


def ended_since(events: Iterable[StackEvent], moment: float | None) -> bool:
    """Whether the stack has come to rest, and did so no earlier than `moment`."""
    newest = next((event for event in events if not event.logical_id), None)
    if newest is None or newest.status.endswith("_IN_PROGRESS"):
        return False
    return moment is None or newest.at + CLOCK_SLACK >= moment


def is_cancellation(reason: str) -> bool:
    """CloudFormation's words are all that tells a resource that was cancelled from one that failed."""
    return reason.startswith("Resource ") and reason.endswith(" cancelled")
