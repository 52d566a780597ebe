"""A node group's instances, worked out from the clock when someone asks, so an unwatched roll costs little."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.sandbox.services.base import scrambled

# Before its first drain, a roll spends as long as two batches take on launching the extra nodes.
_LEAD_BATCHES = 2
# Far from the numbers of the user's launch template, so that a mix-up shows.
_FIRST_OWN_VERSION = 101
_NO_NODE_JOINS = ("NodeCreationFailure", "Ec2LaunchTemplateInvalid", "Ec2LaunchTemplateNotFound")


@dataclass(frozen=True)
class Node:
    instance_id: str
    # Of EKS's own launch template.
    own_version: int
    # Of the user's launch template, if the group has one.
    template_version: str | None
    release: str
    minor: str
    state: str = "InService"


@dataclass(frozen=True)
class Schedule:
    started: float
    # Seconds until the last old node has gone, if nothing fails.
    replacing_for: float
    # Seconds until the roll succeeds or fails.
    lasts: float
    at_once: int
    error: str | None

    def replaced(self, count: int, now: float) -> int:
        if self.error and self.error.startswith(_NO_NODE_JOINS):
            return 0
        batches, elapsed = math.ceil(count / self.at_once), now - self.started
        if not self.error and elapsed >= self.replacing_for:
            return count
        slots = min(elapsed, self.lasts) * (batches + _LEAD_BATCHES)
        # A batch that is due at the very moment of a failure is the one that failed.
        done = math.ceil(slots / self.replacing_for) - 1 - _LEAD_BATCHES if self.replacing_for else batches
        # A blocked drain means that an old node is left.
        most = batches - 1 if self.error == "PodEvictionFailure" else batches
        return min(max(min(done, most), 0) * self.at_once, count)


@dataclass(frozen=True)
class _Roll:
    schedule: Schedule
    # One for each old node, and then the extra ones.
    new_nodes: list[Node]
    launched_before: Node


class Fleet:
    def __init__(self, key: str, values: Mapping[str, Any], *, resets_after_failure: bool) -> None:
        self._key, self._resets_after_failure = key, resets_after_failure
        self._serial, self._own_versions = itertools.count(), itertools.count(_FIRST_OWN_VERSION)
        # What the Auto Scaling group launches.
        self.launches = self._pattern(values)
        # Oldest first. During a roll, as they were at its start.
        self._nodes: list[Node] = []
        self._roll: _Roll | None = None

    def catch_up(self, now: float, count: int) -> None:
        if roll := self._roll:
            if now < roll.schedule.started + roll.schedule.lasts:
                return
            replaced = roll.schedule.replaced(len(self._nodes), math.inf)
            self._nodes, self._roll = self._nodes[replaced:] + roll.new_nodes[:replaced], None
            if roll.schedule.error and self._resets_after_failure:
                self.launches = roll.launched_before
        surplus = len(self._nodes) - count
        self._nodes = self._nodes[surplus:] if surplus >= 0 else self._nodes + self._launch(-surplus)

    def start_roll(self, values: Mapping[str, Any], schedule: Schedule) -> None:
        before, self.launches = self.launches, self._pattern(values)
        count = len(self._nodes)
        self._roll = _Roll(schedule, self._launch(count + min(schedule.at_once, count)), before)

    def instances(self, now: float) -> list[Node]:
        if self._roll is None:
            return list(self._nodes)
        schedule, count = self._roll.schedule, len(self._nodes)
        replaced, extra = schedule.replaced(count, now), self._roll.new_nodes[count:]
        if replaced == count:
            extra = [replace(node, state="Terminating") for node in extra]
        elif now - schedule.started < schedule.replacing_for / (count + _LEAD_BATCHES):
            extra = [replace(node, state="Pending") for node in extra]
        return self._nodes[replaced:] + self._roll.new_nodes[:replaced] + extra

    def _pattern(self, values: Mapping[str, Any]) -> Node:
        template_version = values.get("launchTemplate", {}).get("version")
        return Node("", next(self._own_versions), template_version, values["releaseVersion"], values["version"])

    def _launch(self, count: int) -> list[Node]:
        names = (scrambled(f"{self._key} {next(self._serial)}") for _ in range(count))
        return [replace(self.launches, instance_id=f"i-0{name[:16]}") for name in names]
