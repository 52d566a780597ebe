"""CloudFormation's read API over the lifecycle's stacks."""

import bisect
import json
from datetime import UTC, datetime
from typing import Any

from cfn_rollout.runtime.values import TemplateError, stringified
from cfn_rollout.sandbox.cloudformation.stack import Stack, StackEvent, StackState
from cfn_rollout.sandbox.services.base import ServiceError, World, page

_PAGE = 100
_DELETED_LISTED_FOR = 90 * 86400


class CloudFormation:
    def __init__(self, world: World, stacks: list[Stack]) -> None:
        self._world, self._stacks = world, stacks
        # So many of the next DescribeStacks replies miss the stack's latest change of status.
        self.stale_replies = 0
        # By stack id, oldest first. An event never changes, and every request reads the latest hundred.
        self._described_events: dict[str, list[dict[str, Any]]] = {}

    def describe_stacks(self, request: dict[str, Any]) -> dict[str, Any]:
        reference, is_stale = request["StackName"], self.stale_replies > 0
        self.stale_replies -= is_stale
        stack = self._newest(reference)
        state = self._visible_state(stack, is_stale)
        if state is None or (state.status == "DELETE_COMPLETE" and reference != stack.id):
            raise _missing(reference)
        described = {
            "StackId": stack.id,
            "StackName": stack.name,
            "StackStatus": state.status,
            "Description": stack.templates.get("Original", {}).get("Description"),
            "CreationTime": _stamp(stack.created),
            "LastUpdatedTime": _stamp(state.updated),
            "DeletionTime": _stamp(state.deleted),
            "DisableRollback": stringified(state.disable_rollback),
            "DeploymentConfig": {"Mode": "EXPRESS" if stack.is_express else "STANDARD"},
            "RootId": stack.root_id,
            "ParentId": stack.parent_id,
            "Tags": [{"Key": key, "Value": value} for key, value in state.tags.items()],
            "Parameters": stack.parameters or None,
            "Outputs": [{"OutputKey": key, "OutputValue": value} for key, value in stack.outputs.items()] or None,
        }
        return {"Stacks": [described]}

    def list_stacks(self, request: dict[str, Any]) -> dict[str, Any]:
        since = self._world.now() - _DELETED_LISTED_FOR
        listed = [each for each in self._stacks if each.status != "DELETE_COMPLETE" or (each.deleted or 0) > since]
        stacks, more = page(listed, lambda stack: stack.id, _PAGE, request.get("NextToken"))
        summaries = [
            {"StackId": each.id, "StackName": each.name, "StackStatus": each.status, "RootId": each.root_id}
            | {"ParentId": each.parent_id}
            for each in stacks
        ]
        return {"StackSummaries": summaries, "NextToken": more.get("nextToken")}

    def describe_stack_resources(self, request: dict[str, Any]) -> dict[str, Any]:
        """By physical id only."""
        wanted = request["PhysicalResourceId"]
        for stack in self._stacks:
            if any(each.physical_id == wanted for each in stack.resources.values()):
                first = self.list_stack_resources({"StackName": stack.id})["StackResourceSummaries"]
                return {"StackResources": [{"StackId": stack.id, "StackName": stack.name, **each} for each in first]}
        raise ServiceError("ValidationError", f"Stack for {wanted} does not exist")

    def describe_stack_events(self, request: dict[str, Any]) -> dict[str, Any]:
        stack = self._find(request["StackName"])
        lag = self._world.behaviour.stack_events_lag_for
        shown = (
            bisect.bisect(stack.events, self._world.now() - lag, key=lambda each: each.at) if lag else len(stack.events)
        )
        end = int(request.get("NextToken", shown))
        described = self._described_events.setdefault(stack.id, [])
        described += [_describe_event(stack, index) for index in range(len(described), end)]
        events = described[max(end - _PAGE, 0) : end][::-1]
        return {"StackEvents": events, "NextToken": end - _PAGE if end > _PAGE else None}

    def describe_stack_resource(self, request: dict[str, Any]) -> dict[str, Any]:
        stack, logical_id = self._find(request["StackName"]), request["LogicalResourceId"]
        shown = (
            {**stack.removed, **stack.resources} if self._world.behaviour.removed_resource_is_shown else stack.resources
        )
        if logical_id not in shown:
            raise ServiceError("ValidationError", f"Resource {logical_id} does not exist for stack {stack.id}")
        return {
            "StackResourceDetail": {
                "PhysicalResourceId": shown[logical_id].physical_id,
                "ResourceStatus": stack.resource_statuses[logical_id],
            }
        }

    def get_template(self, request: dict[str, Any]) -> dict[str, Any]:
        templates = self._find(request["StackName"]).templates
        body = json.dumps(templates[request.get("TemplateStage", "Processed")], default=str, ensure_ascii=False)
        return {"TemplateBody": body.encode("ascii", "replace").decode()}

    def list_stack_resources(self, request: dict[str, Any]) -> dict[str, Any]:
        stack = self._find(request["StackName"])
        names, more = page(list(stack.resources), str, _PAGE, request.get("NextToken"))
        summaries = [
            {
                "LogicalResourceId": name,
                "PhysicalResourceId": stack.resources[name].physical_id,
                "ResourceType": stack.resources[name].type,
                "ResourceStatus": stack.resource_statuses[name],
            }
            for name in names
        ]
        return {"StackResourceSummaries": summaries, "NextToken": more.get("nextToken")}

    def list_exports(self, request: dict[str, Any]) -> dict[str, Any]:
        owners = {name: stack for stack in self._stacks for name in stack.exports}
        names, more = page(list(owners), str, _PAGE, request.get("NextToken"))
        exports = [
            {"Name": name, "Value": owners[name].exports[name], "ExportingStackId": owners[name].id} for name in names
        ]
        return {"Exports": exports, "NextToken": more.get("nextToken")}

    def _visible_state(self, stack: Stack, is_stale: bool) -> StackState | None:
        """None while the stack is not yet to be seen."""
        now, lag, history = self._world.now(), self._world.behaviour.stack_reads_lag_for, stack.history
        if not history or history[-1].status != stack.status:
            # A status that was set by hand counts as the latest change.
            history = [*history, stack.state(history[-1].since if history else stack.created)]
        seen = [state for state in (history[:-1] if is_stale else history) if not lag or state.since <= now - lag]
        if len(seen) == len(history):
            return stack.state(now)
        return seen[-1] if seen else None

    def _find(self, reference: str) -> Stack:
        stack = self._newest(reference)
        if stack.status == "DELETE_COMPLETE" and reference != stack.id:
            raise _missing(reference)
        return stack

    def _newest(self, reference: str) -> Stack:
        for stack in reversed(self._stacks):
            if reference in (stack.id, stack.name):
                return stack
        raise _missing(reference)


def _missing(reference: str) -> ServiceError:
    return ServiceError("ValidationError", f"Stack with id {reference} does not exist")


def _describe_event(stack: Stack, index: int) -> dict[str, Any]:
    event = stack.events[index]
    return {
        "StackId": stack.id,
        "StackName": stack.name,
        "EventId": f"{event.logical_id}-{event.status}-{index}",
        "LogicalResourceId": event.logical_id,
        "PhysicalResourceId": event.physical_id,
        "ResourceType": event.type,
        "ResourceStatus": event.status,
        "ResourceStatusReason": event.reason or None,
        "ResourceProperties": _properties(event),
        "Timestamp": _stamp(event.at),
    }


def _properties(event: StackEvent) -> str | None:
    try:
        return None if event.properties is None else json.dumps(stringified(event.properties))
    except TemplateError:
        # A null among them has no text.
        return None


def _stamp(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
