"""Puts the deployed stack into a sandbox, and deploys the new template over it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from cfn_rollout.live.stack import properties_in
from cfn_rollout.plan import other_types, surroundings
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.rights import Rights
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.resource_types import PARAMETER, STACK
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox import long_pauses
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.request import DeployRequest
from cfn_rollout.sandbox.cloudformation.stack import Stack, StackEvent
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout.sandbox.transport.wire import Call, Reply


def run(box: Sandbox, inputs: Inputs, tags: Mapping[str, str]) -> Rights:
    """Raises TemplateError for a deploy that is refused at once."""
    surroundings.copy_into(box, inputs.account, inputs.deployed)
    exports = (
        {name: export.value for name, export in inputs.account.exports().items()} if inputs.deployed.imports else {}
    )
    box.stacks.append(Stack("other stacks", "other stacks", 0, "CREATE_COMPLETE", exports=exports))
    box.placeholders.is_replaced = other_types.replaces
    # How a roll ends decides nothing here, and its last minutes take the most polls.
    box.eks.wind_down_seconds = lambda _: 0
    long_pauses.allow(box)
    last_deploy = DeployRequest(inputs.old, inputs.stack.tags) if inputs.old and inputs.stack else None
    box.adopt(_stack(box, inputs), last_deploy)
    rights = Rights(box, inputs.providers)

    def watch(call: Call, proceed: Callable[[], Reply]) -> Reply:
        rights.note(call)
        return proceed()

    box.network.interceptors.append(watch)
    box.clock.env.run(box.begin(inputs.name, DeployRequest(inputs.new, tags)))
    box.settle()
    return rights


def _stack(box: Sandbox, inputs: Inputs) -> Stack:
    live = inputs.stack
    if live is None:
        return Stack(inputs.stack_id, inputs.name, box.clock.now())
    stack = Stack(live.id, inputs.name, 0, live.status, tags=live.tags)
    stack.events = [_event(each) for each in reversed(inputs.events)]
    if not any(
        event.type == STACK and event.status in (*history.COMPLETED, *history.STARTS[:1]) for event in stack.events
    ):
        stack.events.insert(0, StackEvent(0, inputs.name, STACK, "CREATE_COMPLETE", physical_id=live.id))
    for name, resource in inputs.deployed.resources.items():
        kind = box.types.get(resource.type, box.placeholders)
        stack.resources[name] = replace(resource, tags=live.tags) if kind.takes_stack_tags else resource
        stack.resource_statuses[name] = inputs.listed[name].status
        if kind is box.placeholders:
            box.placeholders.existing[resource.physical_id] = resource
        elif resource.type.startswith("AWS::CloudWatch::") and resource.physical_id not in inputs.account.alarms:
            box.cloudwatch.alarms[resource.physical_id] = Alarm()
        elif resource.type == PARAMETER:
            box.parameters.values.setdefault(resource.physical_id, text(resource.properties.get("Value", "")))
            box.parameters.owners[resource.physical_id] = live.id
    return stack


def _event(event: Mapping[str, Any]) -> StackEvent:
    return StackEvent(
        at=event["Timestamp"].timestamp(),
        logical_id=event.get("LogicalResourceId", ""),
        type=event.get("ResourceType", ""),
        status=event.get("ResourceStatus", ""),
        physical_id=event.get("PhysicalResourceId", ""),
        properties=properties_in(event),
    )
