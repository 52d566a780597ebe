"""The rolls that a rehearsed deploy made of one group: why, for how long, and what they undo."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.plan.members import GroupResources, Properties
from cfn_rollout.plan.result import GroupPlan, Verdict
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain import guards, timing
from cfn_rollout.runtime.chain.members import timeout_in
from cfn_rollout.runtime.nodegroup import config, versions
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import tags
from cfn_rollout.runtime.problems import Problems
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.made_up import is_made_up
from cfn_rollout.sandbox.cloudformation.types.base import as_request
from cfn_rollout.sandbox.services.eks_state import Update

_MOST_FIELDS = 8


def describe(
    box: Sandbox, live: Group, nodes: int, members: GroupResources, before: GroupResources, failed_at: float
) -> GroupPlan:
    """`before` is the deployed stack's. Updates that start after `failed_at` are the rollback's."""
    updates = [update for update in box.eks.updates if update.group == str(live.name)]
    forward = [update for update in updates if update.started < failed_at]
    rolls = [update for update in updates if update.is_roll]
    bake = max((_number(link, "BakeMinutes", 0) for link in members.first_links), default=0) * 60
    needed = sum(update.ends - update.started + bake for update in forward if update.is_roll)
    back = sum(roll.ends - roll.started for roll in rolls if roll.started >= failed_at)
    was, after = config.flatten(live.described), config.flatten(box.eks.group(str(live.name)).values)
    found = GroupPlan(
        Verdict.ROLLS if rolls else Verdict.STAYS,
        rolls=len(rolls),
        nodes=nodes,
        minutes=math.ceil((needed + back) / 60),
        reasons=list(_reasons(box, live, rolls, failed_at)),
        release_after=box.eks.group(str(live.name)).values.get("releaseVersion"),
        is_forced=any(roll.request.get("force") for roll in rolls),
        links=len(members.links),
        guards=len(members.guards),
        warnings=list(_undone_changes(box, live, forward, before)),
        nodes_after=nodes if after.get(config.DESIRED) == was.get(config.DESIRED) else after[config.DESIRED],
        evicting_taints=[
            key.rpartition(" ")[2]
            for key in after
            if key.startswith("taints NO_EXECUTE ") and after[key] != was.get(key)
        ],
        differences=list(_drift(box, live, members)) if failed_at == math.inf else [],
    )
    if rolls and members.links:
        found.hours_needed = timing.hours_for(needed)
        found.links_suffice = _seconds(members.links) > needed
        longest = max(roll.ends - roll.started for roll in rolls)
        found.guards_suffice = _seconds(members.guards) > longest
        shared = _seconds({name: each for name, each in before.guards.items() if name in members.guards})
        if before.links and len(before.guards) != len(members.guards) and shared < longest:
            found.warnings.append(
                guards.too_few_shared(len(before.guards), len(members.guards), shared, nodes, longest)
            )
    return found


def _seconds(resources: Mapping[str, Properties]) -> float:
    return timing.working_seconds(map(timeout_in, resources.values()))


def _number(given: Properties, name: str, default: int) -> int:
    value = str(shapes.lookup(given, name))
    return int(value) if value.isdecimal() else default


def _reasons(box: Sandbox, live: Group, rolls: Sequence[Update], failed_at: float) -> Iterator[str]:
    now = live.attributes
    for roll in rolls:
        target = {**now, **{name: value for name, value in roll.params.items() if name in now}}
        parts = []
        if target["Version"] != now["Version"]:
            parts.append(f"Kubernetes {now['Version']} to {target['Version']}")
        if target["ReleaseVersion"] != now["ReleaseVersion"]:
            # Without a release in the request EKS chooses one, and the sandbox's choice is made up.
            to = target["ReleaseVersion"] if "releaseVersion" in roll.request else "the newest"
            parts.append(f"release {now['ReleaseVersion']} to {to}")
        if (old := now["LaunchTemplateVersion"]) != (new := target["LaunchTemplateVersion"]):
            parts.append(f"launch template version {old} to {new} ({_differences(box, live, old, new)})")
        what = ", ".join(parts) or "an update to the values that the group has already"
        yield f"and back, in the rollback: {what}" if roll.started >= failed_at else what
        now = target


def _differences(box: Sandbox, live: Group, *numbers: str) -> str:
    """Names only: the values may be user data."""
    template = box.launch_templates.find(live.template_id)
    old, new = (box.launch_templates.version(template, number) for number in numbers)
    names = sorted(set(_differing(old.data, new.data, "")))
    names += ["VersionDescription"] if (old.description or "") != (new.description or "") else []
    more = f" and {len(names) - _MOST_FIELDS} more" if len(names) > _MOST_FIELDS else ""
    return ", ".join(names[:_MOST_FIELDS]) + more if names else "no field differs"


def _differing(old: object, new: object, path: str) -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in old.keys() | new.keys():
            yield from _differing(old.get(key), new.get(key), f"{path}.{key}" if path else str(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differing(*pair, path)
    elif str(old) != str(new):
        yield path


def _undone_changes(box: Sandbox, live: Group, updates: Sequence[Update], before: GroupResources) -> Iterator[str]:
    declared = _declared(box, live, before)
    # A drain's bounds and size were not set by hand.
    was = {**config.flatten(tags.with_own_bounds(live).described), **live.attributes}
    after = dict(was)
    for update in updates:
        if update.is_roll:
            after |= update.params
        else:
            after = {key: value for key, value in after.items() if config.section_of(key) not in update.values}
            after |= config.flatten(update.values)
    if after.get(config.DESIRED) != was.get(config.DESIRED) and not tags.is_tainted(live):
        sizes = f"from {was[config.DESIRED]}, where an autoscaler may have put it, to {after[config.DESIRED]}"
        yield f"It resets the group's size {sizes}."
    for key, value in declared.items():
        if key != config.DESIRED and value != was.get(key) != after.get(key):
            name = config.name_of(key) if " " in key else key
            values = "" if " " in key else f": the group has {was[key]}, and the deployed stack says {value}"
            yield f"It undoes a change of {name} that was made by hand{values}."


def _drift(box: Sandbox, live: Group, members: GroupResources) -> Iterator[str]:
    """What the deploy leaves unlike the template. The size is the autoscaler's, and a label's value may be secret."""
    ends_as = tags.with_own_bounds(Group.read(live.name, box.eks.group(str(live.name)).values))
    has, declared = {**config.flatten(ends_as.described), **ends_as.attributes}, _declared(box, ends_as, members)
    # A group from elsewhere has its own labels and taints.
    extra = {key: None for key in has if members.native and config.section_of(key) in config.COLLECTIONS}
    for key, value in {**extra, **declared}.items():
        if (
            key in (config.DESIRED, tags.TAINT_ENTRY)
            or has.get(key) == value
            or is_made_up(value)
            or (ends_as.has_custom_ami and key in ("Version", "ReleaseVersion"))
        ):
            continue
        name = config.name_of(key) if " " in key else key
        if value is None or key not in has:
            yield f"{name} is only {'on the group' if value is None else 'in the template'}"
        elif config.section_of(key) in config.COLLECTIONS:
            yield f"{name} has another value"
        else:
            yield f"{name} is {has[key]}, and the template says {value}"


def _declared(box: Sandbox, live: Group, before: GroupResources) -> dict[str, Any]:
    """What the deployed stack asks of the group, where that is a definite value."""
    declared: dict[str, Any] = {}
    for given in (*before.native.values(), *before.first_links):
        declared |= config.flatten(as_request(given, "eks", "CreateNodegroupRequest"))
    for given in before.first_links or before.native.values():
        wanted = as_request(given, "eks", "UpdateNodegroupVersionRequest")
        number = wanted.get("launchTemplate", {}).get("version", "")
        is_same = not number.isdecimal() or _has_same_data(box, live, number)
        values = {
            "Version": versions.read_minor(wanted.get("version"), (), Problems()),
            "ReleaseVersion": versions.read_release(wanted.get("releaseVersion")),
            "LaunchTemplateVersion": None if is_same else number,
        }
        declared |= {name: value for name, value in values.items() if value not in (None, versions.LATEST_RELEASE)}
    return declared


def _has_same_data(box: Sandbox, live: Group, number: str) -> bool:
    template = box.launch_templates.find(live.template_id)
    pair = [template and box.launch_templates.version(template, each) for each in (number, live.template_version or "")]
    return not all(pair) or bool(pair[0].data == pair[1].data)
