"""Reads a stack, its nested stacks and their groups. A second look reads only what is new."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import takewhile
from typing import Any

from cfn_rollout.live import drains
from cfn_rollout.live import stack as live_stack
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.live.stack import LiveStack, properties_in
from cfn_rollout.live.status import groups, operation
from cfn_rollout.live.status.groups import GroupStatus, Sighting
from cfn_rollout.live.status.operation import Activity, Event
from cfn_rollout.live.status.provider_log import ProviderLog
from cfn_rollout.live.wrong_revision import WrongRevision
from cfn_rollout.runtime.handler import RESOURCES
from cfn_rollout.runtime.nodegroup.aws.autoscaling import AutoScaling
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.resource_types import JOB_DEFINITIONS, NODEGROUP_UPDATE, STACK
from cfn_rollout.templates.model import Model


@dataclass
class Status:
    """These fields are the keys of the JSON."""

    stack: str
    status: str
    seconds_spent: int
    nodegroups: dict[str, GroupStatus] = field(default_factory=dict)
    # By the job definition's name.
    wrong_revisions: dict[str, WrongRevision] = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    # Of resources that belong to no group.
    warnings: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        return self.status.endswith("_IN_PROGRESS") and self.status != "REVIEW_IN_PROGRESS"

    @property
    def has_failed(self) -> bool:
        return not (self.status.endswith("_IN_PROGRESS") or self.status in history.SUCCESSES)


class Watcher:
    def __init__(self, account: LiveAccount, stack: LiveStack) -> None:
        self._account, self._id, self._eks = account, stack.id, Eks(account.client("eks"))
        self._cloudformation, self._log = account.client("cloudformation"), ProviderLog(account, stack.id)
        # Of the latest operation, oldest first.
        self._events: list[Event] = []
        self._updates: dict[GroupName, dict[str, Update]] = {}
        self._nested: dict[str, Watcher] = {}
        self._busy: list[GroupName] = []
        # As --resources-to-skip takes them.
        self._failed: list[str] = []
        # The stack as it was last seen, and the physical ids of its job definitions.
        self._jobs: tuple[LiveStack, dict[str, str]] = stack, {}

    def look(self, now: float) -> Status:
        found = self._look(now)
        # A nested stack that looks done still rolls back with its root.
        if found.status.endswith("_COMPLETE"):
            found.wrong_revisions = dict(self._wrong_revisions())
        found.not_checked = [f"{action} could not be called." for action in self._account.unread]
        return found

    def _wrong_revisions(self) -> Iterator[tuple[str, WrongRevision]]:
        yield from self._account.wrong_revisions(*self._jobs).items()
        for watcher in self._nested.values():
            yield from watcher._wrong_revisions()

    def _look(self, now: float, since: float = 0) -> Status:
        """A nested stack's operation counts only if it began after `since`."""
        stack = live_stack.describe(self._cloudformation, self._id)
        assert stack is not None
        events = [each for each in self._read_events(stack) if operation.at(each) >= since]
        began = operation.at(events[0]) if events else now
        found = Status(stack.name, stack.status, 0, causes=operation.causes(events))
        found.seconds_spent = max(
            round((now if found.is_running or not events else operation.at(events[-1])) - began), 0
        )
        resources = live_stack.resources(self._cloudformation, stack)
        lines = self._log.newest_lines(_tokens(events), began)
        activities, self._busy = operation.by_group(resources, events), []
        find = functools.cache(self._group)
        for name in drains.drained_among([*activities, *operation.named_sources(activities)], find):
            activities.setdefault(name, Activity())
        for name, activity in sorted(activities.items(), key=lambda item: str(item[0])):
            seen = self._sight(stack, name, activity, lines, began, find)
            found.nodegroups[str(name)] = groups.status(seen, now)
            if seen.live:
                found.nodegroups[str(name)].read_releases(self._account, seen.live, now)
            found.causes += groups.unreported_failures(name, seen)
        grouped = {name for activity in activities.values() for name in activity.latest}
        notes = {name: line for name, line in lines.items() if name not in grouped and line.get("status") == "SUCCESS"}
        found.warnings = [f"{name}: {line['reason']}" for name, line in notes.items() if line.get("reason")]
        own = operation.to_skip(resources, events)
        self._failed = [f"{stack.name}.{name}" if stack.root else name for name in own]
        for stack_id, inner in self._look_into_nested(resources, events, now, began):
            if inner.causes:
                # The parent's event says only that the nested stack failed.
                found.causes = [cause for cause in found.causes if stack_id not in cause]
            found.nodegroups |= inner.nodegroups
            found.causes += [f"{inner.stack}: {cause}" for cause in inner.causes]
            found.warnings += inner.warnings
        self._jobs = stack, {name: each.physical_id for name, each in resources.items() if each.type in JOB_DEFINITIONS}
        found.next_steps = operation.next_steps(stack, self._busy, self._failed)
        return found

    def _read_events(self, stack: LiveStack) -> list[Event]:
        last, new = self._events[-1]["EventId"] if self._events else None, []
        for event in takewhile(lambda each: each["EventId"] != last, live_stack.events(self._cloudformation, stack)):
            new.append(event)
            # A nested stack's deletion is a part of its root's operation, and what went before it may say why.
            is_part = stack.root and event["ResourceStatus"] == "DELETE_IN_PROGRESS"
            if operation.is_stacks(event) and event["ResourceStatus"] in history.STARTS and not is_part:
                self._events = []
                vars(self).pop("_template", None)
                break
        self._events += reversed(new)
        return self._events

    def _look_into_nested(
        self, resources: Mapping[str, live_stack.StackResource], events: list[Event], now: float, since: float
    ) -> Iterator[tuple[str, Status]]:
        ids = [each.physical_id for each in resources.values() if each.type == STACK]
        # One that failed to be created, or is deleted by now, is only in the events.
        ids += [each.get("PhysicalResourceId", "") for each in events if each.get("ResourceType") == STACK]
        for stack_id in (each for each in dict.fromkeys(ids) if each and each != self._id):
            if stack_id not in self._nested and (stack := live_stack.describe(self._cloudformation, stack_id)):
                self._nested[stack_id] = Watcher(self._account, stack)
            if watcher := self._nested.get(stack_id):
                yield stack_id, watcher._look(now, since)
                self._busy += watcher._busy
                self._failed += watcher._failed

    def _group(self, name: GroupName) -> Group | None:
        live = self._account.optional("eks:DescribeNodegroup", lambda: self._eks.group(name))
        return live and self._account.with_live_size(live)

    def _sight(
        self,
        stack: LiveStack,
        name: GroupName,
        activity: Activity,
        lines: Mapping[str, Mapping[str, Any]],
        since: float,
        find: FindGroup,
    ) -> Sighting:
        optional, scaling = self._account.optional, AutoScaling(self._account.client("autoscaling"))
        live = find(name)
        is_active = live and (live.is_busy or activity.events)
        updates = optional("eks:ListUpdates", lambda: self._read_updates(name)) if is_active else None
        count = optional(
            "autoscaling:DescribeAutoScalingGroups", lambda: scaling.nodes(live.scaling_groups) if live else None
        )
        recent = sorted(
            (each for each in updates or () if each.is_running or each.created >= since), key=lambda each: each.created
        )
        self._busy += [name] if any(each.is_running for each in recent) or (live and live.is_busy) else []
        is_missing = live is None and "eks:DescribeNodegroup" not in self._account.unread
        is_deleted = is_missing and any(each["ResourceStatus"] == "DELETE_COMPLETE" for each in activity.events)
        sources = groups.given_back(activity.working, lines, find, since)
        return Sighting(
            activity, live, recent, count, lines, self._timeouts(activity.working), stack.status, is_deleted, sources
        )

    def _read_updates(self, name: GroupName) -> list[Update]:
        known, token = self._updates.setdefault(name, {}), None
        while True:
            ids, token = self._eks.update_ids(name, token)
            for update_id in (each for each in ids if each not in known or known[each].is_running):
                if update := self._eks.update(name, update_id):
                    known[update_id] = update
            if token is None:
                return list(known.values())

    def _timeouts(self, working: Event | None) -> list[int]:
        if working is None or working["ResourceType"] != NODEGROUP_UPDATE or self._template is None:
            return []
        return self._template.members.timeouts_from(working["LogicalResourceId"])

    @functools.cached_property
    def _template(self) -> Model | None:
        """Only the time to the timeout needs it, and reading it takes the lint extra."""

        def read() -> Model:
            return Model(live_stack.template(self._cloudformation, self._id, "Processed"))

        return self._account.optional("cloudformation:GetTemplate", read) if find_spec("cfnlint") else None


def _tokens(events: list[Event]) -> set[str]:
    ours = (properties_in(each) or {} for each in events if each.get("ResourceType") in RESOURCES)
    return {str(given["ServiceToken"]) for given in ours if ":lambda:" in str(given.get("ServiceToken"))}
