"""CloudFormation's read API over the lifecycle's stacks."""

from datetime import UTC, datetime
from typing import Any

from cfn_rollout.sandbox.cloudformation.stack import Stack
from cfn_rollout.sandbox.services.base import ServiceError

_PAGE = 100


class CloudFormation:
    def __init__(self, stacks: list[Stack]) -> None:
        self._stacks = stacks

    def describe_stacks(self, request: dict[str, Any]) -> dict[str, Any]:
        stack = self._find(request["StackName"])
        described = {
            "StackId": stack.id,
            "StackName": stack.name,
            "StackStatus": stack.status,
            "CreationTime": _stamp(stack.created),
            "LastUpdatedTime": _stamp(stack.updated),
            "DeletionTime": _stamp(stack.deleted),
            "RootId": stack.root_id,
            "Tags": [{"Key": key, "Value": value} for key, value in stack.tags.items()],
        }
        return {"Stacks": [described]}

    def describe_stack_events(self, request: dict[str, Any]) -> dict[str, Any]:
        stack = self._find(request["StackName"])
        end = int(request.get("NextToken", len(stack.events)))
        events = [
            {
                "StackId": stack.id,
                "EventId": f"{event.logical_id}-{event.status}-{event.at}",
                "LogicalResourceId": event.logical_id,
                "PhysicalResourceId": event.physical_id,
                "ResourceStatus": event.status,
                "ResourceStatusReason": event.reason or None,
                "Timestamp": _stamp(event.at),
            }
            for event in reversed(stack.events[max(end - _PAGE, 0) : end])
        ]
        return {"StackEvents": events, "NextToken": end - _PAGE if end > _PAGE else None}

    def describe_stack_resource(self, request: dict[str, Any]) -> dict[str, Any]:
        stack, logical_id = self._find(request["StackName"]), request["LogicalResourceId"]
        if logical_id not in stack.resources:
            raise ServiceError("ValidationError", f"Resource {logical_id} does not exist for stack {stack.id}")
        status = next(event.status for event in reversed(stack.events) if event.logical_id == logical_id)
        return {
            "StackResourceDetail": {
                "PhysicalResourceId": stack.resources[logical_id].physical_id,
                "ResourceStatus": status,
            }
        }

    def _find(self, reference: str) -> Stack:
        for stack in self._stacks:
            if reference == stack.id or (reference == stack.name and stack.status != "DELETE_COMPLETE"):
                return stack
        raise ServiceError("ValidationError", f"Stack with id {reference} does not exist")


def _stamp(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
