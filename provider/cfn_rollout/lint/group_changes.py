"""Checks of a deploy that asks of a node group, or of its cluster, what it cannot do or will do badly."""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.lint import group_limits, names
from cfn_rollout.lint.difference import Difference, same
from cfn_rollout.lint.own_types import group_of, is_set
from cfn_rollout.runtime.handler import NODEGROUP_BASELINE, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource

_FIELDS = {
    "Version": ("Version",),
    "ReleaseVersion": ("ReleaseVersion",),
    "LaunchTemplateVersion": ("LaunchTemplate", "Version"),
}


def named_replacements(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(native_group.TYPE, group_limits.CLUSTER):
        causes = deploy.causes_of_replacement(old, new)
        if causes and deploy.has_same_name(old, new, scope=["ClusterName"]):
            name = names.naming(new.type)[0][0]
            message = (
                f"A change of {', '.join(causes).replace('/', '.')} replaces {new.id}, and CloudFormation cannot "
                f"replace a resource that keeps its name. Give it a new {name} in this deploy{_reset(deploy, new)}, "
                "or take the change back."
            )
            yield new.at(*causes[0].split("/")), message


def switched_launch_templates(deploy: Difference) -> Iterator[Finding]:
    for old, new in (*deploy.staying_groups(), *_updates_of_other_groups(deploy)):
        is_native = new.type == native_group.TYPE
        if is_native and old.get("LaunchTemplate") is None and plain_map(new.get("LaunchTemplate")):
            cause = "gain a launch template"
        elif changes_launch_template(deploy, old, new):
            cause = "change to another launch template"
        elif direction := _custom_ami_switch(deploy, old, new):
            cause = f"switch {direction} a custom AMI, which is what an ImageId in its launch template means"
        else:
            continue
        fix = (
            f"Give it a new NodegroupName in this deploy{_reset(deploy, new)}, so that it is replaced"
            if is_native
            else "Make a new group"
        )
        subject = new.id if is_native else f"The group of {new.id}"
        yield new.at("LaunchTemplate"), f"{subject} cannot {cause}. {fix}, or take the change back."


def changes_launch_template(deploy: Difference, old: Resource, new: Resource) -> bool:
    before, after = deploy.before.launch_template_of(old), deploy.after.launch_template_of(new)
    if before and after and before.id != after.id:
        return before.body.get("Condition") == after.body.get("Condition")
    pairs = ([plain_map(each.get("LaunchTemplate")).get(key) for each in (old, new)] for key in ("Id", "Name"))
    return any(None not in pair and deploy.differs(*pair) for pair in pairs)


def _custom_ami_switch(deploy: Difference, old: Resource, new: Resource) -> str | None:
    before, after = deploy.before.launch_template_of(old), deploy.after.launch_template_of(new)
    if not (before and after and group_limits.follows(deploy.before, old) and group_limits.follows(deploy.after, new)):
        return None
    data = [plain_map(each.get("LaunchTemplateData")) for each in (before, after)]
    had, has = (each.get("ImageId") for each in data)
    if not all(data):
        return None
    return "to" if had is None and is_set(has) else "away from" if has is None and is_set(had) else None


def _updates_of_other_groups(deploy: Difference) -> Iterator[tuple[Resource, Resource]]:
    for old, new in deploy.kept(NODEGROUP_UPDATE):
        is_same_group = not deploy.may_be_replaced(old, new, ("NodegroupName", "ClusterName"))
        if (
            is_same_group
            and not {name for name, _ in targets(new.get("NodegroupName"))} & deploy.after.resources.keys()
        ):
            yield from () if group_of(deploy.after, new) else [(old, new)]


def _reset(deploy: Difference, group: Resource) -> str:
    baseline = baseline_of(deploy.after, group)
    return f" and in the ResetOn of {baseline.id}" if baseline and baseline.id not in deploy.after.origins else ""


def baseline_of(model: Model, group: Resource) -> Resource | None:
    used = {name for name, _ in targets(group.properties)}
    baselines = model.of_type(NODEGROUP_BASELINE)
    return next((each for each in baselines if each.id in used or each.get("NodegroupLogicalId") == group.id), None)


def skipped_minors(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(*group_limits.CLUSTERS):
        before, after = group_limits.minor_of(deploy.before, old), group_limits.minor_of(deploy.after, new)
        naming = [each.get("Name") or each.nested("Config/name") for each in (old, new)]
        if not (before and after and same(*naming)) or deploy.causes_of_replacement(old, new):
            continue
        if before != after and before != versions.minor_before(after) and after != versions.minor_before(before):
            step = versions.minor_after(before) if versions.is_below(before, after) else versions.minor_before(before)
            message = (
                f"{new.id} goes from Kubernetes {before} to {after}, and a control plane moves one minor at a time. "
                f'Deploy "{step}" first.'
            )
            yield new.at(*group_limits.version_path(new)), message


def changed_baseline_fields(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        before, after = baseline_of(deploy.before, old), baseline_of(deploy.after, new)
        if not (before and after and before.id == after.id) or "ResetOn" in deploy.changed(before, after):
            continue
        for name, place in _FIELDS.items():
            if before.get(name) is None and is_set(after.get(name)):
                verb, fix = "gains", "Leave it out"
            elif after.get(name) is None and is_set(before.get(name)):
                verb, fix = "loses", "Keep it as it is deployed"
            else:
                continue
            where = _where_to_set(deploy.after, after, place)
            message = f"{new.id} {verb} {'.'.join(place)}, which its baseline refuses. {fix} {where}."
            yield new.at(*place) if after.id in deploy.after.origins else after.at(name), message


def fields_gained_with_baseline(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        baseline = baseline_of(deploy.after, new)
        if baseline is None or baseline_of(deploy.before, old):
            continue
        had = {name for name, _, value in native_group.version_fields(old.properties) if value is not None}
        for name, place, value in native_group.version_fields(new.properties):
            # A launch template that is new, or that only a deploy can tell, is another matter.
            is_known = len(place) == 1 or plain_map(old.get("LaunchTemplate"))
            if name not in had and is_known and deploy.after.target(value, NODEGROUP_BASELINE):
                message = (
                    f"{new.id} is deployed without {'.'.join(place)}. Adding it makes the native resource send a "
                    "version update of its own, which can roll the nodes and is refused beside any other change. "
                    f"Leave it out {_where_to_set(deploy.after, baseline, place)}."
                )
                yield new.at(*place), message


def _where_to_set(model: Model, baseline: Resource, place: tuple[str, ...]) -> str:
    whole = "the whole LaunchTemplate" if len(place) > 1 else "the value that you want"
    if baseline.id in model.origins:
        return f"under Properties, and give {whole} under Metadata.{KEY}"
    return f"on the group and on {baseline.id}, and give {whole} on the {NODEGROUP_UPDATE} alone"


def reset_sizes(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        before, after = (plain_map(each.get("ScalingConfig")) for each in (old, new))
        desired = after.get("DesiredSize")
        edited = [name for name in ("MinSize", "MaxSize") if deploy.differs(before.get(name), after.get(name))]
        if edited and is_set(desired) and same(before.get("DesiredSize"), desired) and not _is_fixed(before, after):
            message = (
                f"The edit of {' and '.join(edited)} also resets {new.id} to its DesiredSize of "
                f"{literal(desired) or 'the template'}. If an autoscaler has raised that, nodes go without regard for "
                "disruption budgets. Set DesiredSize to the group's present size, within the new bounds."
            )
            yield new.at("ScalingConfig", "DesiredSize"), message


def _is_fixed(*configs: Any) -> bool:
    """Then no autoscaler has moved the size, or the new bounds leave only one."""
    bounds = ([whole_number(each.get(name)) for name in ("MinSize", "MaxSize")] for each in configs)
    return any(low is not None and low == high for low, high in bounds)
