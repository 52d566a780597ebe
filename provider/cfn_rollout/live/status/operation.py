"""What a stack's events tell of its latest operation. Pure."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from cfn_rollout.live import drains
from cfn_rollout.live.stack import LiveStack, StackResource, properties_in
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.protocol.history import is_cancellation
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE, STACK

Event = Mapping[str, Any]

_TYPES = (NODEGROUP, NODEGROUP_UPDATE, NODEGROUP_GUARD, NODEGROUP_BASELINE)


@dataclass
class Activity:
    """The events of the resources that concern one group, oldest first."""

    events: list[Event] = field(default_factory=list)
    # Those that links have handed on in this operation.
    warnings: list[str] = field(default_factory=list)

    @property
    def latest(self) -> dict[str, Event]:
        return {event["LogicalResourceId"]: event for event in self.events}

    @property
    def working(self) -> Event | None:
        return next((each for each in self.latest.values() if each["ResourceStatus"].endswith("_IN_PROGRESS")), None)


def at(event: Event) -> float:
    return float(event["Timestamp"].timestamp())


def is_stacks(event: Event) -> bool:
    return bool(event.get("PhysicalResourceId") == event["StackId"])


def by_group(resources: Mapping[str, StackResource], events: Sequence[Event]) -> dict[GroupName, Activity]:
    """`events` are the operation's, oldest first."""
    named = {
        name: group
        for name, resource in resources.items()
        if resource.type in (NODEGROUP, NODEGROUP_UPDATE) and (group := GroupName.from_reference(resource.physical_id))
    }
    found = {group: Activity() for group in named.values()}
    for event in (each for each in events if each.get("ResourceType") in _TYPES):
        name, given = event["LogicalResourceId"], properties_in(event) or {}
        handed = Continuation.given_to(given)
        group = (
            (handed and handed.progress.group)
            or named.get(str(shapes.lookup(given, "NodegroupLogicalId")))
            or properties.group_in(given)
            or named.get(name)
        )
        if group:
            named[name] = group
            activity = found.setdefault(group, Activity())
            activity.events.append(event)
            # A rollback may send a link the Continuation of an earlier deploy.
            if handed and handed.progress.began >= at(events[0]) - 2:
                activity.warnings += handed.progress.warnings
    return found


def named_sources(activities: Mapping[GroupName, Activity]) -> list[GroupName]:
    """By Replaces. 0.3.0 wrote no tag on a target."""
    links = ((name, properties_in(event) or {}) for name, each in activities.items() for event in each.latest.values())
    return [source for name, given in links if (source := drains.named_source(given, name.cluster))]


def to_skip(resources: Mapping[str, StackResource], events: Sequence[Event]) -> list[str]:
    """Those that stopped the latest rollback. One that failed before it, or was cancelled, has yet to go back."""
    failed = [name for name, each in resources.items() if each.status == "UPDATE_FAILED" and each.type != STACK]
    latest = takewhile(
        lambda each: not (is_stacks(each) and each["ResourceStatus"].endswith("ROLLBACK_IN_PROGRESS")), reversed(events)
    )
    stopped = {each["LogicalResourceId"] for each in latest if _is_cause(each)}
    return [name for name in failed if name in stopped]


def causes(events: Sequence[Event]) -> list[str]:
    """The first failure of the deploy, and the first of its latest rollback. The rest follow from those."""
    phases: list[list[Event]] = [[]]
    for event in events:
        if is_stacks(event) and event["ResourceStatus"].endswith("ROLLBACK_IN_PROGRESS"):
            phases[0].append(event)
            phases[1:] = [[]]
        else:
            phases[-1].append(event)
    first = (next(filter(_is_cause, phase), None) for phase in phases)
    return [f"{event['LogicalResourceId']}: {event['ResourceStatusReason']}" for event in first if event]


def _is_cause(event: Event) -> bool:
    status, reason = event["ResourceStatus"], event.get("ResourceStatusReason", "")
    is_failure = status.endswith("FAILED") or (is_stacks(event) and status.endswith("ROLLBACK_IN_PROGRESS"))
    return is_failure and bool(reason) and not is_cancellation(reason) and reason != "Initiated by parent stack"


def next_steps(found: LiveStack, busy: Sequence[GroupName], failed: Sequence[str]) -> list[str]:
    """`busy` are the groups that EKS is updating, and `failed` the resources left failed."""
    stack, status = found.root or found.name, found.status
    named = f"--stack-name {shlex.quote(stack)}"
    if status == "UPDATE_ROLLBACK_FAILED":
        resume = f"aws cloudformation continue-update-rollback {named}"
        waits = [
            f"Wait for EKS: aws eks wait nodegroup-active --cluster-name {each.cluster} --nodegroup-name {each.name}"
            for each in busy
        ]
        skip = [f"Or leave what failed as it is: {resume} --resources-to-skip {' '.join(failed)}"] if failed else []
        return [*waits, f"{'Then' if busy else 'Fix the cause, then'} run: {resume}", *skip]
    if status in ("UPDATE_FAILED", "CREATE_FAILED"):
        undo = f"aws cloudformation rollback-stack {named}"
        if found.is_express:
            undo = (
                "deploy the last good template"
                if status == "UPDATE_FAILED"
                else f"aws cloudformation delete-stack {named}"
            )
        return ["Fix the cause and deploy again, which makes one new try.", f"Or undo it: {undo}"]
    if status in ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "DELETE_FAILED"):
        return [f"Fix the cause, then run: aws cloudformation delete-stack {named}"]
    if status == "UPDATE_ROLLBACK_COMPLETE":
        return [
            f"Fix the cause, then see what the next deploy does: cfn-rollout plan TEMPLATE --stack {shlex.quote(stack)}"
        ]
    return []
