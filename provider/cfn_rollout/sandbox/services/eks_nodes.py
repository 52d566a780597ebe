"""A node group's instances, worked out from the clock when someone asks, so an unwatched roll costs little."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.runtime.nodegroup import estimates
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
    # When it comes into service.
    ready: float = 0


@dataclass(frozen=True)
class NodeSeconds:
    to_start: float = estimates.NODE_START
    to_stop: float = estimates.NODE_STOP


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
    def __init__(
        self,
        key: str,
        values: Mapping[str, Any],
        born: float,
        count: int,
        seconds: NodeSeconds,
        *,
        resets_after_failure: bool,
    ) -> None:
        self._key, self._seconds, self._resets_after_failure = key, seconds, resets_after_failure
        self._serial, self._own_versions = itertools.count(), itertools.count(_FIRST_OWN_VERSION)
        # What the Auto Scaling group launches.
        self.launches = self._pattern(values)
        # Oldest first. During a roll, as they were at its start.
        self._nodes: list[Node] = []
        # Each with the time when it has gone.
        self._leaving: list[tuple[Node, float]] = []
        self._roll: _Roll | None = None
        # Sizes that are yet to take effect, each with its time.
        self._resizes: list[tuple[float, int]] = []
        # By how many the nodes in service change, and when. A roll's spare nodes do not count.
        self._steps: Counter[float] = Counter()
        self.desired = count
        self._fit(born, count, at_once=True)

    def resize(self, at: float, count: int) -> None:
        self._resizes = sorted([*self._resizes, (at, count)], key=lambda each: each[0])

    def set_at_once(self, now: float, count: int) -> None:
        """As if it had been that size for a while."""
        self.desired = count
        if self._roll is None:
            self._fit(now, count, at_once=True)

    def catch_up(self, now: float, most: float) -> None:
        """No more than `most` nodes can be launched."""
        free_since = 0.0
        if roll := self._roll:
            if now < (free_since := roll.schedule.started + roll.schedule.lasts):
                return
            replaced = roll.schedule.replaced(len(self._nodes), math.inf)
            self._nodes, self._roll = self._nodes[replaced:] + roll.new_nodes[:replaced], None
            if roll.schedule.error and self._resets_after_failure:
                self.launches = roll.launched_before
        while self._resizes and self._resizes[0][0] <= now:
            at, self.desired = self._resizes.pop(0)
            self._fit(max(at, free_since), self._reachable(most))
        self._fit(now, self._reachable(most))
        self._leaving = [(node, gone) for node, gone in self._leaving if gone > now]

    def start_roll(self, values: Mapping[str, Any], schedule: Schedule) -> None:
        before, self.launches = self.launches, self._pattern(values)
        count = len(self._nodes)
        self._roll = _Roll(schedule, self._launch(count + min(schedule.at_once, count)), before)

    def instances(self, now: float) -> list[Node]:
        nodes = [replace(node, state="Pending") if node.ready > now else node for node in self._nodes]
        leaving = [replace(node, state="Terminating") for node, gone in self._leaving if gone > now]
        if self._roll is None:
            return nodes + leaving
        schedule, count = self._roll.schedule, len(nodes)
        replaced, extra = schedule.replaced(count, now), self._roll.new_nodes[count:]
        if replaced == count:
            extra = [replace(node, state="Terminating") for node in extra]
        elif now - schedule.started < schedule.replacing_for / (count + _LEAD_BATCHES):
            extra = [replace(node, state="Pending") for node in extra]
        return nodes[replaced:] + self._roll.new_nodes[:replaced] + extra + leaving

    @property
    def missing(self) -> int:
        return 0 if self._roll else self.desired - len(self._nodes)

    def next_change(self, now: float) -> float | None:
        """When a node next comes into service, or has gone."""
        moments = (*(node.ready for node in self._nodes), *(gone for _, gone in self._leaving))
        return min((each for each in moments if each > now), default=None)

    def in_service(self) -> list[tuple[float, int]]:
        """The number of nodes in service, at each change."""
        moments = [at for at in sorted(self._steps) if self._steps[at] or at == min(self._steps)]
        return list(zip(moments, itertools.accumulate(self._steps[at] for at in moments), strict=True))

    def _reachable(self, most: float) -> int:
        return int(min(self.desired, max(most, len(self._nodes))))

    def _fit(self, at: float, count: int, *, at_once: bool = False) -> None:
        """A node is out of service from the moment when it is taken. Those that are not ready yet go first."""
        if (lacking := count - len(self._nodes)) >= 0:
            ready = at if at_once else at + self._seconds.to_start
            self._nodes += [replace(node, ready=ready) for node in self._launch(lacking)]
            self._steps.update({ready: lacking} if lacking or not self._steps else {})
            return
        in_order = sorted(self._nodes, key=lambda node: node.ready <= at)
        taken, self._nodes = in_order[:-lacking], sorted(in_order[-lacking:], key=lambda node: node.ready)
        self._steps.subtract(max(node.ready, at) for node in taken)
        self._leaving += [] if at_once else [(node, at + self._seconds.to_stop) for node in taken]

    def _pattern(self, values: Mapping[str, Any]) -> Node:
        template_version = values.get("launchTemplate", {}).get("version")
        return Node("", next(self._own_versions), template_version, values["releaseVersion"], values["version"])

    def _launch(self, count: int) -> list[Node]:
        names = (scrambled(f"{self._key} {next(self._serial)}") for _ in range(count))
        return [replace(self.launches, instance_id=f"i-0{name[:16]}") for name in names]
