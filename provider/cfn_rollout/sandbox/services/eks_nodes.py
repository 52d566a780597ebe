"""A node group's instances, worked out from the clock when someone asks, so an unwatched roll costs little."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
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
    # When it can take pods.
    joins: float = 0
    zone: str = ""


@dataclass(frozen=True)
class NodeSeconds:
    to_start: float = estimates.NODE_START
    to_stop: float = estimates.NODE_STOP
    to_join: float = 45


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


@dataclass
class _Roll:
    schedule: Schedule
    # One for each old node, and then the extra ones.
    new_nodes: list[Node]
    launched_before: Node
    # How many of the old nodes have been drained.
    drained: int

    def replaced(self, count: int, now: float) -> int:
        return min(self.schedule.replaced(count, now), self.drained)


class Fleet:
    def __init__(
        self,
        key: str,
        values: Mapping[str, Any],
        born: float,
        count: int,
        seconds: NodeSeconds,
        zones: Sequence[str],
        *,
        resets_after_failure: bool,
    ) -> None:
        self._key, self._seconds, self._resets_after_failure = key, seconds, resets_after_failure
        self._zones = zones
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
            replaced = roll.replaced(len(self._nodes), math.inf)
            self._nodes, self._roll = self._nodes[replaced:] + roll.new_nodes[:replaced], None
            if roll.schedule.error and self._resets_after_failure:
                self.launches = roll.launched_before
        while self._resizes and self._resizes[0][0] <= now:
            at, self.desired = self._resizes.pop(0)
            self._fit(max(at, free_since), self._reachable(most))
        self._fit(now, self._reachable(most))
        self._leaving = [(node, gone) for node, gone in self._leaving if gone > now]

    def start_roll(self, values: Mapping[str, Any], schedule: Schedule, *, awaits_drains: bool) -> None:
        before, self.launches = self.launches, self._pattern(values)
        count = len(self._nodes)
        new_nodes = self._launch(count + min(schedule.at_once, count), beside=())
        self._roll = _Roll(schedule, new_nodes, before, 0 if awaits_drains else count)

    @property
    def has_nodes_to_drain(self) -> bool:
        return self._roll is not None and self._roll.drained < len(self._nodes)

    def draining(self, now: float) -> list[Node]:
        """The batch that the roll is to replace next, from the start of its turn."""
        assert self._roll is not None
        schedule, count = self._roll.schedule, len(self._nodes)
        turn = schedule.replacing_for / (math.ceil(count / schedule.at_once) + _LEAD_BATCHES)
        return self._nodes[self._roll.drained : schedule.replaced(count, now + turn)][: schedule.at_once]

    def let_go(self, count: int) -> None:
        assert self._roll is not None
        self._roll.drained += count

    def end_roll(self, at: float, error: str | None) -> None:
        assert self._roll is not None
        self._roll.schedule = replace(self._roll.schedule, lasts=at - self._roll.schedule.started, error=error)

    def is_being_replaced(self, node: Node, now: float) -> bool:
        """A roll cordons all old nodes, once its extra ones are there."""
        return self._roll is not None and node.own_version != self.launches.own_version and not self._is_launching(now)

    def instances(self, now: float) -> list[Node]:
        nodes = [replace(node, state="Pending") if node.ready > now else node for node in self._nodes]
        leaving = [replace(node, state="Terminating") for node, gone in self._leaving if gone > now]
        if self._roll is None:
            return nodes + leaving
        count = len(nodes)
        replaced, new_nodes = self._roll.replaced(count, now), self._roll.new_nodes
        # The youngest are the extra ones, so those that leave at the end have no pods yet.
        extra = new_nodes[replaced : replaced + len(new_nodes) - count]
        if replaced == count:
            extra = [replace(node, state="Terminating") for node in extra]
        elif self._is_launching(now):
            extra = [replace(node, state="Pending") for node in extra]
        return nodes[replaced:] + new_nodes[:replaced] + extra + leaving

    @property
    def missing(self) -> int:
        return 0 if self._roll else self.desired - len(self._nodes)

    @property
    def rests_from(self) -> float:
        moments = (*(node.joins for node in self._nodes), *(gone for _, gone in self._leaving))
        return max((*moments, *(at for at, _ in self._resizes)), default=0)

    def next_change(self, now: float) -> float | None:
        """When a node next comes into service, or has gone."""
        moments = (*(node.ready for node in self._nodes), *(gone for _, gone in self._leaving))
        return min((each for each in moments if each > now), default=None)

    def in_service(self) -> list[tuple[float, int]]:
        """The number of nodes in service, at each change."""
        moments = [at for at in sorted(self._steps) if self._steps[at] or at == min(self._steps)]
        return list(zip(moments, itertools.accumulate(self._steps[at] for at in moments), strict=True))

    def _is_launching(self, now: float) -> bool:
        assert self._roll is not None
        schedule = self._roll.schedule
        return now - schedule.started < schedule.replacing_for / (len(self._nodes) + _LEAD_BATCHES)

    def _reachable(self, most: float) -> int:
        return int(min(self.desired, max(most, len(self._nodes))))

    def _fit(self, at: float, count: int, *, at_once: bool = False) -> None:
        """A node is out of service from the moment when it is taken. Those that are not ready yet go first."""
        if (lacking := count - len(self._nodes)) >= 0:
            ready = at if at_once else at + self._seconds.to_start
            joins = at if at_once else ready + self._seconds.to_join
            self._nodes += [replace(node, ready=ready, joins=joins) for node in self._launch(lacking, self._nodes)]
            self._steps.update({ready: lacking} if lacking or not self._steps else {})
            return
        in_order = sorted(self._nodes, key=lambda node: node.ready <= at)
        taken, self._nodes = in_order[:-lacking], sorted(in_order[-lacking:], key=lambda node: node.ready)
        self._steps.subtract(max(node.ready, at) for node in taken)
        self._leaving += [] if at_once else [(node, at + self._seconds.to_stop) for node in taken]

    def _pattern(self, values: Mapping[str, Any]) -> Node:
        template_version = values.get("launchTemplate", {}).get("version")
        return Node("", next(self._own_versions), template_version, values["releaseVersion"], values["version"])

    def _launch(self, count: int, beside: Sequence[Node]) -> list[Node]:
        """Each into the zone that has the fewest."""
        in_zone, nodes = Counter(node.zone for node in beside if count), []
        for _ in range(count):
            name, zone = scrambled(f"{self._key} {next(self._serial)}"), min(self._zones, key=in_zone.__getitem__)
            in_zone[zone] += 1
            nodes.append(replace(self.launches, instance_id=f"i-0{name[:16]}", zone=zone))
        return nodes
