"""Where one group stands, from its resources' events, its updates, its nodes and the provider's log. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.live.releases import Releases
from cfn_rollout.live.status.operation import Activity, Event, at
from cfn_rollout.live.status.provider_log import progress_in
from cfn_rollout.runtime.agent.questions import Blocker
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.nodegroup.aws.autoscaling import NodeCount
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.progress_line import ProgressLine
from cfn_rollout.runtime.nodegroup.replacement import planning, tags
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.update.roll.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.update.rollback.messages import TO_FINISH
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_GUARD, NODEGROUP_UPDATE


@dataclass
class GroupStatus(Releases):
    """These fields are the keys of the JSON."""

    step: str
    nodes_replaced: int | None = None
    nodes: int | None = None
    # Of a drain: the group that is being emptied, and how many of its `nodes` have moved.
    draining: str | None = None
    nodes_moved: int | None = None
    # With WatchPods: its pods are evicted, so a node that has moved is empty, and still there.
    is_evicting: bool = False
    # With WatchPods: the pods and budgets that hold the roll or the drain up.
    blockers: list[Blocker] = field(default_factory=list)
    # The size that Auto Scaling aims for.
    size: int | None = None
    is_drained: bool = False
    drained_into: str | None = None
    # On the way back: the groups that get their nodes again.
    giving_back_to: list[str] = field(default_factory=list)
    seconds_spent: int | None = None
    # Of the running roll, estimated.
    seconds_left: int | None = None
    # Until the last link gives up.
    seconds_to_timeout: int | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sighting:
    activity: Activity
    live: Group | None
    # Since the operation began, oldest first.
    updates: Sequence[Update]
    count: NodeCount | None
    # The newest line of each of the group's resources.
    lines: Mapping[str, Mapping[str, Any]]
    # The working link's ServiceTimeout, and those of the links after it.
    timeouts: Sequence[int]
    stack_status: str
    # EKS says that there is no such group, and once there was.
    is_deleted: bool = False
    # Those that a guard or a Delete is giving nodes back to.
    sources: Sequence[GroupName] = ()


def status(seen: Sighting, now: float) -> GroupStatus:
    working = seen.activity.working
    running = next((update for update in seen.updates if update.is_running), None)
    line = _line(working, seen.lines)
    found = GroupStatus(_step(seen, working, running, line), warnings=_warnings(seen))
    rolls = [update for update in seen.updates if not update.is_config]
    if seen.live:
        found.nodes_replaced, found.nodes = _nodes(seen.live, seen.count, rolls, line)
        found.size, found.is_drained = seen.live.sizes.get("desiredSize"), tags.is_drained(seen.live)
        found.drained_into = str(target) if (target := tags.target_of(seen.live)) else None
    found.blockers, found.is_evicting = list(line.blockers), line.is_evicting
    found.giving_back_to = [str(each) for each in seen.sources]
    if line.old_nodegroup:
        found.draining, found.nodes_moved = line.old_nodegroup, line.nodes_moved or 0
        found.nodes_replaced, found.nodes = None, line.total_nodes
    if acting := [each for each in seen.activity.events if each["ResourceType"] in (NODEGROUP_UPDATE, NODEGROUP)]:
        found.seconds_spent = max(round((now if working or running else at(acting[-1])) - at(acting[0])), 0)
    if seen.live and running and not running.is_config:
        found.seconds_left = _estimate(seen.live, found, now - running.created)
    if working and seen.timeouts and "ROLLBACK" not in seen.stack_status:
        found.seconds_to_timeout = max(round(timing.working_seconds(seen.timeouts) - (now - at(working))), 0)
    return found


def _line(working: Event | None, lines: Mapping[str, Mapping[str, Any]]) -> ProgressLine:
    return progress_in(lines.get(working["LogicalResourceId"], {})) if working else ProgressLine()


def given_back(
    working: Event | None, lines: Mapping[str, Mapping[str, Any]], find: FindGroup, since: float
) -> list[GroupName]:
    """The sources that a guard or a Delete is working on. A guard undoes only the drains of its own deploy."""
    target = GroupName.from_reference(_line(working, lines).nodegroup)
    if working is None or target is None:
        return []
    tagged = [(source.name, tag) for source, tag in planning.tagged_sources(target, find) if tag.is_for(target)]
    if working["ResourceType"] == NODEGROUP_GUARD:
        return [name for name, tag in tagged if tag.deploy // 1000 >= int(since)]
    return [name for name, _ in tagged] if working["ResourceStatus"] == "DELETE_IN_PROGRESS" else []


def unreported_failures(name: GroupName, seen: Sighting) -> list[str]:
    """A rollback's roll can outlast its link, and then no stack event tells how it ended."""
    last = next((update for update in reversed(seen.updates) if not update.is_config), None)
    reasons = (event.get("ResourceStatusReason", "") for event in seen.activity.events)
    if (
        last is None
        or not last.failed
        or "ROLLBACK" not in seen.stack_status
        or any(last.id in each for each in reasons)
    ):
        return []
    cause = f"{name}: its last roll failed, so its nodes may be on mixed versions (update {last.id}). {last.errors}."
    is_roll_back = seen.live is not None and any(each.succeeded and not each.is_config for each in seen.updates)
    return [f"{cause} So its rollback is not over. {TO_FINISH}" if is_roll_back else cause]


def _step(seen: Sighting, working: Event | None, running: Update | None, line: ProgressLine) -> str:
    if running and running.is_config:
        return "changing its config"
    if running:
        before = seen.live.attributes if seen.live else {}
        moves = {name: value for name, value in running.params.items() if before.get(name, value) != value}
        return str(Step(Kind.VERSION, {}, moves)).replace("the roll", "rolling", 1) if moves else "rolling"
    if working:
        return (
            f"waiting for {line.waiting_for}"
            if line.waiting_for
            else f"{working['LogicalResourceId']} is {working['ResourceStatus']}"
        )
    if seen.is_deleted:
        return "deleted"
    if seen.live and seen.live.is_busy:
        return f"the group is {seen.live.status}"
    rolls = [update for update in seen.updates if not update.is_config]
    if rolls and rolls[-1].failed:
        return "its roll failed"
    if any(event["ResourceStatus"].endswith("FAILED") for event in seen.activity.events):
        return "failed" if seen.stack_status.endswith("FAILED") else "rolled back"
    if any(event["ResourceType"] == NODEGROUP_UPDATE for event in seen.activity.events) or seen.updates:
        return "rolled back" if "ROLLBACK" in seen.stack_status and len(rolls) > 1 else "done"
    return "not started" if seen.stack_status in ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS") else "unchanged"


def _nodes(live: Group, count: NodeCount | None, rolls: Sequence[Update], line: ProgressLine) -> tuple[int | None, int]:
    size = int(live.described.get("scalingConfig", {}).get("desiredSize", 0))
    if count is None:
        return None, size
    present = count.old + count.new
    if not (rolls and rolls[-1].is_running):
        return count.new if count.is_mixed or (rolls and rolls[-1].succeeded) else 0, present
    # A roll adds spare nodes. The provider has counted from its start.
    total = max(line.total_nodes or min(size, present), count.old)
    return total - count.old, total


def _estimate(live: Group, found: GroupStatus, elapsed: float) -> int:
    total, pace = found.nodes or 0, live.described.get("updateConfig", {})
    batches = estimates.batches(total, pace.get("maxUnavailable"), pace.get("maxUnavailablePercentage"))
    return round(estimates.seconds_left(batches, batches * (found.nodes_replaced or 0) / max(total, 1), elapsed))


def _warnings(seen: Sighting) -> list[str]:
    found = [*seen.activity.warnings]
    for name, event in seen.activity.latest.items():
        line = seen.lines.get(name, {})
        # Only links say anything when all is well.
        is_note = line.get("status") == "SUCCESS" and event["ResourceType"] != NODEGROUP_UPDATE
        found.append(str(line.get("reason" if is_note else "warnings") or ""))
    distinct = list(dict.fromkeys(filter(None, found)))
    return [each for each in distinct if not any(each != other and each in other for other in distinct)]
