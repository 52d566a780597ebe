"""The calls that we make to CloudFormation, to learn which operation sent a request and whether it still runs."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.runtime.protocol.history import CLOCK_SLACK, StackEvent
from cfn_rollout.runtime.protocol.phase import NotShownYet, Operation, Phase, Stale, can_send, phase_of

if TYPE_CHECKING:
    from types_boto3_cloudformation import CloudFormationClient
    from types_boto3_cloudformation.type_defs import StackTypeDef

_MOST_EVENT_PAGES = 100
_LONGEST_EVENT_LAG = 10


def as_event(described: Mapping[str, Any], stack_id: str) -> StackEvent:
    return StackEvent(
        at=described["Timestamp"].timestamp(),
        status=described.get("ResourceStatus", ""),
        logical_id="" if described.get("PhysicalResourceId") == stack_id else described["LogicalResourceId"],
        physical_id=described.get("PhysicalResourceId", ""),
        properties_json=described.get("ResourceProperties", ""),
    )


class Events:
    """A stack's events, newest first. Each page is read when it is first needed. A denial leaves them empty."""

    def __init__(self, client: "CloudFormationClient", stack_id: str) -> None:
        self._pages: list[list[StackEvent]] = []
        self._unread = islice(self.read_pages(client, stack_id), _MOST_EVENT_PAGES)

    def __iter__(self) -> Iterator[StackEvent]:
        return (event for page in self._each_page() for event in page)

    def back_to(self, moment: float | None) -> list[StackEvent]:
        """The first page, and as many more as reach back to `moment`."""
        found: list[StackEvent] = []
        for page in self._each_page():
            found += page
            if moment is None or not page or page[-1].at < moment + CLOCK_SLACK:
                break
        return found

    def _each_page(self) -> Iterator[list[StackEvent]]:
        for number in range(_MOST_EVENT_PAGES):
            if number == len(self._pages):
                self._pages += islice(self._unread, 1)
            if number == len(self._pages):
                return
            yield self._pages[number]

    @staticmethod
    def read_pages(client: "CloudFormationClient", stack_id: str) -> Iterator[list[StackEvent]]:
        try:
            for page in client.get_paginator("describe_stack_events").paginate(StackName=stack_id):
                yield [as_event(each, stack_id) for each in page["StackEvents"] if "LogicalResourceId" in each]
        except ClientError as error:
            if not aws.is_denied(error):
                raise


@dataclass(frozen=True)
class _Sighting:
    operation: Operation
    status: str
    began: float
    tags: Mapping[str, str]
    # The stack whose events tell when the rollback began.
    leader: str


class StackWatch:
    """The stack that sent one request, as seen during one invocation."""

    def __init__(self, client: "CloudFormationClient", event: Event, known: Operation | None) -> None:
        self._client, self._event = client, event
        self._sighting: _Sighting | None = None
        self._events: dict[str, Events] = {}
        self.known = known

    def operation(self) -> Operation:
        """The operation that sent the request. Free once any poll has read it."""
        return self.known or self.confirm()

    def confirm(self, *, afresh: bool = False) -> Operation:
        """Call before a change. Raises Stale unless the stack is still in the operation that sent the request."""
        seen = self._look(afresh)
        known = self.known or self._sender(seen)
        if known is None or not self._is_running(known, seen):
            raise Stale(seen.status)
        self.known = known
        return known

    def tags(self) -> Mapping[str, str]:
        return self._look().tags

    def events(self, stack_id: str | None = None) -> Events:
        stack_id = stack_id or self._event.stack_id
        return self._events.setdefault(stack_id, Events(self._client, stack_id))

    def was_undone_by(self, moment: float) -> bool:
        """Whether the request's deploy had begun to roll back at `moment`."""
        seen = self._look(afresh=True)
        is_undone = seen.leader != self._event.stack_id or "ROLLBACK" in seen.status or seen.status.startswith("DELETE")
        if not is_undone:
            return False
        if seen.operation.id != self.operation().id:
            # LastUpdatedTime may have moved with the rollback.
            latest = next(history.attempts(self.events()), None)
            if latest is None or not latest.began_by(self.operation().id):
                return False
        return (history.rollback_began(self.events(seen.leader)) or 0) <= moment + CLOCK_SLACK

    def deployed_id(self, logical_id: str) -> str | None:
        """The physical id of another resource of the stack, if it is deployed."""
        try:
            reply = self._client.describe_stack_resource(StackName=self._event.stack_id, LogicalResourceId=logical_id)
        except ClientError as error:
            if aws.error_code(error) == "ValidationError":
                return None
            raise
        detail = reply["StackResourceDetail"]
        return None if detail["ResourceStatus"] == "DELETE_COMPLETE" else detail.get("PhysicalResourceId") or None

    def keeps(self, logical_id: str, physical_id: str) -> bool:
        """In an update's cleanup: whether that resource stays. One that awaits its deletion may still be shown."""
        return self.deployed_id(logical_id) == physical_id and self.declares(logical_id)

    def declares(self, logical_id: str) -> bool:
        body = self._client.get_template(StackName=self._event.stack_id, TemplateStage="Processed")["TemplateBody"]
        if isinstance(body, Mapping):
            return logical_id in body.get("Resources", {})
        # botocore parses only JSON, and the zip has no parser for YAML.
        return bool(re.search(rf"""(?:^|[{{,])\s*["']?{re.escape(logical_id)}["']?\s*:""", str(body), re.MULTILINE))

    def _sender(self, seen: _Sighting) -> Operation | None:
        event, signed = self._event, self._event.signed_at
        if signed is not None:
            # A late forward Update looks just like the reverse one, but it is older than the rollback.
            rollback_began = history.rollback_began(self.events(seen.leader)) if seen.operation.is_rollback else None
            if signed + CLOCK_SLACK < max(seen.began, rollback_began or 0):
                return None
        may_be_lone = event.action == "Update" and seen.status in ("UPDATE_IN_PROGRESS", "UPDATE_FAILED")
        if may_be_lone and history.is_second_update(self.events().back_to(signed), event.logical_id, signed):
            return replace(seen.operation, phase=Phase.ROLLBACK, is_of_one_resource=True)
        return seen.operation

    def _is_running(self, known: Operation, seen: _Sighting) -> bool:
        if known.is_of_one_resource and seen.status in ("UPDATE_IN_PROGRESS", "UPDATE_FAILED"):
            return seen.operation.id == known.id
        return seen.operation == known and can_send(self._event.action, Phase(known.phase), seen.status)

    def _look(self, afresh: bool = False) -> _Sighting:
        if self._sighting is None or afresh:
            self._events.clear()
            stack = self._describe(self._event.stack_id)
            root_id, status = stack.get("RootId"), stack["StackStatus"]
            root_status = self._describe(root_id)["StackStatus"] if root_id else None
            root_leads = "ROLLBACK" in (root_status or "") and "ROLLBACK" not in status
            self._sighting = _Sighting(
                operation=Operation(str(round(_last_updated(stack) * 1000)), phase_of(status, root_status)),
                status=status,
                began=_began(stack),
                tags={tag["Key"]: tag["Value"] for tag in stack.get("Tags", [])},
                leader=root_id if root_id and root_leads else self._event.stack_id,
            )
        return self._sighting

    def _describe(self, stack_id: str) -> "StackTypeDef":
        """Raises NotShownYet for a reply that is older than the request, or than the stack's own events."""
        try:
            stack = self._client.describe_stacks(StackName=stack_id)["Stacks"][0]
        except ClientError as error:
            if aws.error_code(error) == "ValidationError" and "does not exist" in str(error):
                raise NotShownYet("no such stack") from error
            raise
        if self._is_behind(stack_id, stack):
            raise NotShownYet(stack["StackStatus"])
        if stack_id == self._event.stack_id and self._events_lag(stack):
            raise NotShownYet(f"{stack['StackStatus']}, but its events do not")
        return stack

    def _is_behind(self, stack_id: str, stack: "StackTypeDef") -> bool:
        status, signed = stack["StackStatus"], self._event.signed_at
        if phase_of(status) is Phase.IDLE:
            events = self.events(stack_id).back_to(None)
            return not history.ended_since(events, signed) if events else False
        if self._event.action == "Create" and self.known is None and status in history.STARTS:
            # Only a deploy sends a Create, so there is nothing to mistake it for.
            return False
        return history.shows_later_state(self.events(stack_id).back_to(None), status, _began(stack))

    def _events_lag(self, stack: "StackTypeDef") -> bool:
        """Late events would make a reverse Update pass for a forward one, or the other way round.

        They are current once they show this request. After a while they are taken as they are.
        """
        signed = self._event.signed_at
        if self.known or signed is None or time.time() > signed + _LONGEST_EVENT_LAG:
            return False
        # A lone reverse Update can follow the forward one within a second.
        since = signed if stack.get("DisableRollback") else signed - CLOCK_SLACK
        events = takewhile(lambda each: each.at >= since, self.events())
        return bool(self.events().back_to(None)) and not history.shows_request(events, self._event.logical_id, since)


def _last_updated(stack: "StackTypeDef") -> float:
    return (stack.get("LastUpdatedTime") or stack["CreationTime"]).timestamp()


def _began(stack: "StackTypeDef") -> float:
    deleted = stack.get("DeletionTime") if stack["StackStatus"] == "DELETE_IN_PROGRESS" else None
    return max(_last_updated(stack), deleted.timestamp() if deleted else 0)
