"""The verdict on each node group."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

from cfn_rollout.lint.nodegroups import gates
from cfn_rollout.live import drains
from cfn_rollout.plan import capacity, rolls
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.members import GroupResources, by_group
from cfn_rollout.plan.result import GroupPlan, Verdict
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.replacement import tags
from cfn_rollout.runtime.resource_types import STACK
from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.stack import StackEvent
from cfn_rollout.sandbox.drains import drained, tainted_since
from cfn_rollout.templates import native_group

_HOW_TO_REMOVE = "all its nodes are drained at once; name it in another group's Replaces to move them a batch at a time"


def verdicts(
    box: Sandbox, read: Inputs, events: list[StackEvent], in_doubt: Mapping[str, str], doubt_about_all: str | None
) -> dict[str, GroupPlan]:
    deployed = {
        name: (each.physical_id, stringified(each.properties)) for name, each in read.deployed.resources.items()
    }
    reached = {name: (deployed.get(name, ("",))[0], given) for name, given in read.resolved.items()}
    failed_at = next((event.at for event in events if "ROLLBACK" in event.status), math.inf)
    # The cleanup of a replacement does not count, nor what a rollback puts back.
    for event in events:
        if (
            event.at < failed_at
            and event.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
            and event.logical_id in reached
            and event.type != STACK
        ):
            reached[event.logical_id] = event.physical_id, stringified(event.properties or {})
    before, after = by_group(read.old, deployed) if read.old else {}, by_group(read.new, reached)
    were_drained = drains.drained_among([*before, *after, *_named(before), *_named(after)], read.account.groups.get)
    unfinished = [name for name in were_drained if read.account.node_counts[name]]
    found, successors = {}, _successors(before, after, unfinished)
    gentle = {*map(str, were_drained), *tainted_since(box, 0)}
    for name in dict.fromkeys([*after, *before, *successors, *were_drained]):
        live, members = read.account.groups.get(name), after.get(name, GroupResources())
        if live is None:
            if members.native and str(name) in box.eks.group_names:
                found[str(name)] = GroupPlan(
                    Verdict.CREATED,
                    rolls=sum(roll.group == str(name) for roll in box.eks.rolls),
                    nodes=_size(box, name),
                    links=len(members.links),
                    guards=len(members.guards),
                    warnings=[*_born_ahead(box, read, name), *_link_warnings(box, name)],
                )
            continue
        nodes = read.account.node_counts[name]
        is_gone, successor = str(name) not in box.eks.group_names, successors.get(name)
        if successor and str(successor) in box.eks.group_names and (is_gone or _size(box, name) < nodes):
            causes = [
                _replacing(read, each, events)
                for each in before.get(name, GroupResources()).native
                if each in read.new.resources
            ]
            link = next(iter(after[successor].first_links), None)
            is_gentle = str(name) in gentle
            reason = drains.because(link, name, drains=is_gentle)
            how = drains.way_in_words(reason, drains=is_gentle, is_deleted=is_gone)
            replaced = _replaced(box, nodes, name, successor, [*causes, how], events[0].at)
            found[str(name)] = replace(
                replaced,
                drains=is_gentle,
                because=reason,
                is_forced=is_gentle and link is not None and _is_forced(link),
                smaller_instances=capacity.smaller_instances(box, live, nodes, successor, replaced.nodes_after or 0),
            )
            continue
        if is_gone:
            is_sudden = nodes and not any(each in were_drained for each in tags.sources_of(live))
            advice = [_HOW_TO_REMOVE] if is_sudden else []
            found[str(name)] = GroupPlan(Verdict.DELETED, nodes=nodes, nodes_after=0, reasons=advice)
            continue
        if name not in (*after, *before, *were_drained):
            continue
        group = found[str(name)] = rolls.describe(
            box, live, nodes, members, before.get(name, GroupResources()), failed_at
        )
        group.warnings += _link_warnings(box, name)
        group.smaller_instances = capacity.smaller_instances(box, live, nodes, name, group.nodes_after or 0)
        started = min((roll.started for roll in box.eks.rolls if roll.group == str(name)), default=None)
        group.starts_after = None if started is None else round((started - events[0].at) / 60)
        causes = [in_doubt[each] for each in (*members.native, *members.links) if each in in_doubt]
        causes += _doubts_about_group(read, name, members) + ([doubt_about_all] if doubt_about_all else [])
        if causes and not group.rolls:
            group.verdict, group.reasons = Verdict.MAY_ROLL, list(dict.fromkeys(causes))
            group.is_forced = any(map(_is_forced, members.first_links or members.native.values()))
    _note_drains(box, found, [str(name) for name in were_drained])
    return dict(sorted(found.items()))


def _is_forced(given: Mapping[str, object]) -> bool:
    return str(shapes.lookup(given, "ForceUpdateEnabled")).strip().lower() == "true"


def _note_drains(box: Sandbox, groups: Mapping[str, GroupPlan], were_drained: Collection[str]) -> None:
    targets = drained(box)
    for name, group in groups.items():
        group.is_drained, group.drained_into = name in targets, targets.get(name)
        group.is_restored = name in were_drained and name in box.eks.group_names and not group.is_drained


def _size(box: Sandbox, name: GroupName) -> int:
    return (
        int(box.eks.group(str(name)).values["scalingConfig"]["desiredSize"]) if str(name) in box.eks.group_names else 0
    )


def _successors(
    before: Mapping[GroupName, GroupResources],
    after: Mapping[GroupName, GroupResources],
    unfinished: Collection[GroupName],
) -> dict[GroupName, GroupName]:
    """The group that takes each one's place: under the same logical id, or by a Replaces that has work to do."""
    by_id = {each: name for name, members in after.items() for each in members.native}
    found = {
        name: by_id[each]
        for name, members in before.items()
        for each in members.native
        if by_id.get(each, name) != name
    }
    earlier = _named(before)
    return found | {old: new for old, new in _named(after).items() if earlier.get(old) != new or old in unfinished}


def _named(groups: Mapping[GroupName, GroupResources]) -> dict[GroupName, GroupName]:
    """Each group that a Replaces names, and whose that is."""
    links = ((name, link) for name, members in groups.items() for link in members.first_links)
    return {source: name for name, link in links if (source := drains.named_source(link, name.cluster))}


def _replaced(box: Sandbox, nodes: int, old: GroupName, new: GroupName, causes: list[str], began: float) -> GroupPlan:
    born = box.eks.group(str(new)).created
    return GroupPlan(
        Verdict.REPLACED,
        nodes=nodes,
        reasons=[*filter(None, causes)],
        nodes_after=_size(box, old) + _size(box, new),
        replaced_by=str(new),
        starts_after=round(max(born - began, 0) / 60),
    )


def _born_ahead(box: Sandbox, read: Inputs, name: GroupName) -> list[str]:
    rolls = [roll for roll in box.eks.rolls if roll.group == str(name) and "releaseVersion" in roll.request]
    newest = (
        box.eks.default_release(rolls[0].params["Version"], box.eks.group(str(name)).values["amiType"]) if rolls else ""
    )
    is_lowered = rolls and versions.is_below(rolls[0].params["ReleaseVersion"], newest)
    return (
        [f"It is born on the newest release, {newest}, and then rolled down. {gates.pin_at_birth(read.written)}"]
        if is_lowered
        else []
    )


def _doubts_about_group(read: Inputs, name: GroupName, members: GroupResources) -> list[str]:
    live, causes = read.account.groups[name], []
    if live and live.is_busy:
        causes.append(f"the group is {live.status} now")
    releases = [str(link.get("ReleaseVersion")).strip().upper() for link in members.first_links]
    promoted = [read.new.resources[each]["Properties"].get("ReleaseVersion") for each in members.links]
    is_promoted = any(attribute for _, attribute in targets(promoted))
    if "ssm:GetParameter" in read.account.unread and ("LATEST" in releases or is_promoted):
        causes.append("the recommended release could not be read")
    if not read.events and read.stack and is_promoted:
        causes.append("the release that it was last given is not known")
    return causes


def _replacing(read: Inputs, logical_id: str, events: list[StackEvent]) -> str:
    old = stringified(read.deployed.resources[logical_id].properties)
    given = next((each.properties for each in events if each.logical_id == logical_id and each.properties), old)
    changed = [name for name in native_group.CREATE_ONLY if old.get(name) != stringified(given).get(name)]
    return f"{', '.join(changed)} cannot change in place" if changed else ""


def _link_warnings(box: Sandbox, name: GroupName) -> list[str]:
    own = (each for each in reversed(box.custom.exchanges) if each.answer.get("PhysicalResourceId") == name.physical_id)
    return [text for last in islice(own, 1) if (text := last.attributes.get("Warnings"))]


def unrehearsed(read: Inputs, cause: str) -> dict[str, GroupPlan]:
    resources = {name: (read.deployed.ref(name), given) for name, given in read.resolved.items()}
    counts = read.account.node_counts
    return {
        str(name): GroupPlan(Verdict.MAY_ROLL, nodes=counts.get(name), reasons=[cause])
        for name in by_group(read.new, resources)
    }
