"""What the stack is doing. Requests do not say, yet a Delete in cleanup and one in a rollback mean opposite things."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.protocol.event import Event

if TYPE_CHECKING:
    from types_boto3_cloudformation import CloudFormationClient
    from types_boto3_cloudformation.type_defs import StackTypeDef

# The URL's date is in whole seconds, and comes from another clock than the stack's.
_CLOCK_SLACK = 2
_EVENT_PAGES = 20
_ROLLBACK_STARTS = ("ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS", "IMPORT_ROLLBACK_IN_PROGRESS")


class Phase(StrEnum):
    FORWARD = "forward"
    ROLLBACK = "rollback"
    DELETION = "deletion"
    IDLE = "idle"


@dataclass(frozen=True)
class Operation:
    """One direction of one deploy."""

    id: str
    phase: str

    @property
    def is_rollback(self) -> bool:
        return self.phase == Phase.ROLLBACK


class Stale(Exception):
    def __init__(self, status: str) -> None:
        super().__init__(
            f"This request belongs to a stack operation that is over or was cancelled (the stack is {status}), "
            "so nothing more was started. If the change is still wanted, deploy again."
        )


def phase_of(status: str, root_status: str | None = None) -> Phase:
    """A nested stack is also deleted when its parent cleans up or rolls back, and only the root shows which."""
    if not status.endswith("_IN_PROGRESS") or status == "REVIEW_IN_PROGRESS":
        return Phase.IDLE
    root = phase_of(root_status) if root_status else Phase.IDLE
    if "ROLLBACK" in status or root is Phase.ROLLBACK:
        return Phase.ROLLBACK
    if root is not Phase.IDLE:
        return root
    return Phase.DELETION if status == "DELETE_IN_PROGRESS" else Phase.FORWARD


def can_send(action: str, phase: Phase, status: str) -> bool:
    """Whether a stack in this state sends such a request at all."""
    if phase is Phase.IDLE:
        return False
    if action == "Delete":
        return True
    if "CLEANUP" in status or status == "DELETE_IN_PROGRESS":
        return False
    return phase is Phase.FORWARD or (phase is Phase.ROLLBACK and action == "Update")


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
        self.known = known

    def operation(self) -> Operation:
        """The operation that sent the request. Free once any poll has read it."""
        return self.known or self.confirm()

    def confirm(self, *, afresh: bool = False) -> Operation:
        """Call before a change. Raises Stale unless the stack is still in the operation that sent the request."""
        seen = self._look(afresh)
        if self.known is None and self._sent_the_request(seen):
            self.known = seen.operation
        if seen.operation != self.known or not can_send(self._event.action, Phase(seen.operation.phase), seen.status):
            raise Stale(seen.status)
        return seen.operation

    def tags(self) -> Mapping[str, str]:
        return self._look().tags

    def was_undone_by(self, moment: float) -> bool:
        """Whether the request's deploy had begun to roll back at `moment`."""
        seen = self._look(afresh=True)
        undone = seen.operation.is_rollback or "ROLLBACK" in seen.status or seen.status.startswith("DELETE")
        if not undone or seen.operation.id != self.operation().id:
            return False
        return (self._rollback_began(seen.leader) or 0) <= moment + _CLOCK_SLACK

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

    def _sent_the_request(self, seen: _Sighting) -> bool:
        signed = self._event.signed_at
        if signed is None:
            return True
        # A late forward Update looks just like the reverse one, but it is older than the rollback.
        rollback_began = self._rollback_began(seen.leader) if seen.operation.is_rollback else None
        return signed + _CLOCK_SLACK >= max(seen.began, rollback_began or 0)

    def _look(self, afresh: bool = False) -> _Sighting:
        if self._sighting is None or afresh:
            stack = self._describe(self._event.stack_id)
            root_id, status = stack.get("RootId"), stack["StackStatus"]
            root_status = self._describe(root_id)["StackStatus"] if root_id else None
            started = stack.get("LastUpdatedTime") or stack["CreationTime"]
            deleted: datetime = stack.get("DeletionTime", started) if status == "DELETE_IN_PROGRESS" else started
            self._sighting = _Sighting(
                operation=Operation(str(round(started.timestamp() * 1000)), phase_of(status, root_status)),
                status=status,
                began=max(started, deleted).timestamp(),
                tags={tag["Key"]: tag["Value"] for tag in stack.get("Tags", [])},
                leader=root_id if root_id and "ROLLBACK" not in status else self._event.stack_id,
            )
        return self._sighting

    def _describe(self, stack_id: str) -> "StackTypeDef":
        return self._client.describe_stacks(StackName=stack_id)["Stacks"][0]

    def _rollback_began(self, stack_id: str) -> float | None:
        pages = self._client.get_paginator("describe_stack_events").paginate(StackName=stack_id)
        for page in islice(pages, _EVENT_PAGES):
            for event in page["StackEvents"]:
                if event.get("PhysicalResourceId") == stack_id and event.get("ResourceStatus") in _ROLLBACK_STARTS:
                    return event["Timestamp"].timestamp()
        return None
