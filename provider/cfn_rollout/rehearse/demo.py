"""Three deploys that go wrong with the native types, and right with ours. Then a fleet's patch, and a budget."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cfn_rollout.rehearse import bakes, pods
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.protocol.deadline import in_words
from cfn_rollout.runtime.resource_types import JOB_DEFINITION, NODEGROUP
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.types.custom import Exchange
from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.eks_state import Cluster
from cfn_rollout.templates.reading import read_template

STORIES = Path(__file__).parent / "stories"
NEW_NODES = {"ImageId": "ami-0bbbbbbbbbbbbbbbb", "Tier": "green"}
_ADOPTED = "Transform: CfnRollout and Metadata: {CfnRollout: {}}"
_PATCHED = {"Release": "1.33.9-20270101"}
_SLOW_ROLL = 3 * 3600
# Into the canary's bake.
_ALARM_AFTER = 600


@dataclass(frozen=True)
class StoryResult:
    types: str
    lines: list[str]
    # Whether the user got what they wanted, and whether that was to be expected.
    went_well: bool
    as_expected: bool


def stories() -> Iterator[str | StoryResult]:
    """Each story's title, then its tellings."""
    yield "A. A job's image goes from 0.0.0 to 0.0.1. A workflow that holds revision 1 has yet to submit its job."
    yield _tell(_job, "job-native", JOB_DEFINITION, failure="is not in ACTIVE status")
    yield _tell(_job, "job-rollout", "Custom::JobDefinitionRevision")
    yield "B. One deploy gives 20 slow-draining Spot nodes a new AMI and label."
    yield _tell(_nodes, "nodes-native", NODEGROUP, failure="cannot be combined with other updates")
    yield _tell(_nodes, "nodes-rollout", _ADOPTED)
    yield "C. An autoscaler has taken a group from 3 nodes to 14. A deploy raises its MaxSize."
    yield _tell(_sizes, "sizes-native", NODEGROUP, failure="14 nodes, and then 3")
    yield _tell(_sizes, "sizes-rollout", _ADOPTED)
    yield "D. AWS publishes a new AMI. A canary gets it first, and two more groups only if no alarm fires."
    yield _tell(_canary, "canary", "ReleaseVersion: LATEST, Alarms and BakeMinutes")
    yield "E. A group is patched. Its database has one replica, and a disruption budget that needs that one."
    yield _tell(_budget, "pods-native", NODEGROUP, failure="Reached max retries")
    yield _tell(_budget, "pods-rollout", "WatchPods: true")


def _tell(
    story: Callable[[Sandbox, Path], tuple[list[str], bool]], name: str, types: str, failure: str = ""
) -> StoryResult:
    with Sandbox() as box:
        lines, went_well = story(box, STORIES / f"{name}.yaml")
    failed_as_known = not went_well and any(failure in line for line in lines)
    return StoryResult(types, lines, went_well, failed_as_known if failure else went_well)


def _job(box: Sandbox, path: Path) -> tuple[list[str], bool]:
    template = read_template(path)
    held = box.deploy(template).resources["Job"].physical_id
    status = box.deploy(template, parameters={"ImageTag": "0.0.1"}).status
    revisions = box.batch.revisions["report"]
    states = ", ".join(f"revision {each.number} is {'ACTIVE' if each.active else 'INACTIVE'}" for each in revisions)
    lines = [f"{status}: {states}."]
    try:
        late, by_name = box.batch.resolve(held), box.batch.resolve("report")
    except ServiceError as error:
        return [*lines, f"The job is refused: {str(error).replace(held, 'report:1')}."], False
    lines.append(f"The job is accepted and runs {late.image}. One submitted by name runs {by_name.image}.")
    return lines, (late.image, by_name.image) == ("report:0.0.0", "report:0.0.1")


def _nodes(box: Sandbox, path: Path) -> tuple[list[str], bool]:
    template = read_template(path)
    box.eks.clusters["prod"] = Cluster("1.33")
    box.eks.roll_seconds = lambda _: _SLOW_ROLL
    box.deploy(template)
    began = box.clock.now()
    stack = box.deploy(template, parameters=NEW_NODES)
    moments = [(change.at, f"EKS: {change.action} {change.subject}, {change.detail}") for change in box.world.changes]
    failed = [each for each in stack.events if each.at > began and each.reason and each.logical_id != stack.name]
    moments += [(each.at, f"{each.logical_id}: {each.reason}") for each in failed]
    links = [each for each in box.custom.exchanges if each.sent > began and "Continuation" in each.attributes]
    moments += [(each.answers[0][0], _answer(each)) for each in links]
    lines = [f"{in_words(at - began):>10}  {what}" for at, what in sorted(moments)]
    group, rolls = box.eks.group("prod/spot").values, len(box.eks.rolls)
    ami, tier = group["releaseVersion"], group["labels"]["tier"]
    lines.append(f"{stack.status}: {rolls} roll{'s' * (rolls != 1)}, nodes on {ami} with tier={tier}.")
    return lines, (stack.status, rolls, ami, tier) == ("UPDATE_COMPLETE", 1, NEW_NODES["ImageId"], NEW_NODES["Tier"])


def _sizes(box: Sandbox, path: Path) -> tuple[list[str], bool]:
    template = read_template(path)
    box.eks.clusters["prod"] = Cluster("1.33")
    box.deploy(template)
    before = box.eks.autoscale("prod/web", 14, at_once=True)
    status = box.deploy(template, parameters={"MaxSize": "30"}).status
    after = len(box.eks.nodes("prod/web"))
    return [f"{status}: {before} nodes, and then {after}."], (status, after) == ("UPDATE_COMPLETE", before)


def _canary(box: Sandbox, path: Path) -> tuple[list[str], bool]:
    template = read_template(path)
    box.eks.clusters["prod"] = Cluster("1.33")
    # The end of a roll is polled closely, and five long ones would slow the demo down.
    box.eks.wind_down_seconds = lambda _: 60
    box.deploy(template)
    box.world.newer_releases += 1
    box.cloudwatch.all_fire = lambda: bool(box.eks.rolls) and box.clock.now() >= box.eks.rolls[0].ends + _ALARM_AFTER
    stack = box.deploy(template, parameters={"Patch": "2027-01"})
    alarms = ", ".join(box.cloudwatch.alarms)
    touched = sorted({roll.group for roll in box.eks.rolls})
    lines = [f"{stack.status}: the alarm {alarms} fires during the bake. Only {', '.join(touched)} was touched."]
    was_stopped = stack.status == "UPDATE_ROLLBACK_COMPLETE" and touched == ["prod/canary"]

    box.cloudwatch.all_fire, earlier = lambda: False, len(box.eks.rolls)
    status = box.deploy(template, parameters={"Patch": "2027-01"}).status
    rolled = [roll.group for roll in box.eks.rolls[earlier:]]
    baked = sum(bake["ended"] - bake["started"] for bake in bakes.report(box) if bake["passed"])
    releases = {box.eks.group(name).values["releaseVersion"] for name in box.eks.group_names}
    lines.append(
        f"{status} once it is quiet: {', '.join(rolled[:1])} bakes for {in_words(baked)}, "
        f"then {' and '.join(rolled[1:])} get {', '.join(sorted(releases))}."
    )
    was_promoted = status == "UPDATE_COMPLETE" and rolled[:1] == touched and set(rolled) == set(box.eks.group_names)
    return lines, was_stopped and was_promoted and baked > 0 and len(releases) == 1


def _budget(box: Sandbox, path: Path) -> tuple[list[str], bool]:
    template, (database, budget) = read_template(path), json.loads((STORIES / "ledger.json").read_bytes())
    box.eks.clusters["prod"] = Cluster("1.33")
    box.eks.wind_down_seconds = lambda _: 60
    box.deploy(template)
    box.agents.connect("prod")
    box.kubernetes["prod"].apply(database, budget)
    box.wait(60)
    began, stack = box.clock.now(), box.deploy(template, parameters=_PATCHED)
    failure = next(each for each in stack.events if each.at >= began and each.status == "UPDATE_FAILED")
    lines = [f"UPDATE_FAILED after {in_words(failure.at - began)}: {failure.reason}"]
    if box.eks.rolls:
        return lines, False
    box.kubernetes["prod"].apply({**database, "spec": {**database["spec"], "replicas": 2}})
    box.wait(60)
    status, fewest = box.deploy(template, parameters=_PATCHED).status, min(count for _, count in pods.ready(box))
    lines.append(f"{status} with a second replica. Ready replicas never fell below {fewest}.")
    return lines, (status, fewest) == ("UPDATE_COMPLETE", 1)


def _answer(link: Exchange) -> str:
    is_finished = Continuation.decode(link.attributes["Continuation"]).progress.is_finished
    outcome = "the group is up to date" if is_finished else "the roll is still running, and the next link takes over"
    return f"{link.event['LogicalResourceId']} answers: {outcome}."
