"""Checks of a deploy that asks of a node group, or of its cluster, what it cannot do or will do badly."""

from collections.abc import Iterator
from typing import Any

from cfn_rollout.lint import names
from cfn_rollout.lint.difference import Difference, same
from cfn_rollout.lint.nodegroups import gates, limits
from cfn_rollout.lint.nodegroups.giving_way import without_drain
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.resource_types import CLUSTER, CLUSTERS, NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.templates import native_group
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import is_set, literal, whole_number
from cfn_rollout.templates.model import Finding, Resource


@rule("E9140", "A named group or cluster is not replaced")
def named_replacements(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(NODEGROUP, CLUSTER):
        causes = deploy.causes_of_replacement(old, new)
        if causes and deploy.has_same_name(old, new, scope=["ClusterName"]):
            name = names.naming(new.type)[0][0]
            message = (
                f"A change of {', '.join(causes).replace('/', '.')} replaces {new.id}, and CloudFormation cannot "
                f"replace a resource that keeps its name. Give it a new {name} in this deploy{_reset(deploy, new)}, "
                f"or take the change back.{_how_to_replace(deploy, old, new)}"
            )
            yield new.at(*causes[0].split("/")), message


@rule("E9141", "A group keeps its launch template and kind of AMI")
def switched_launch_templates(deploy: Difference) -> Iterator[Finding]:
    for old, new in (*deploy.staying_groups(), *_updates_of_other_groups(deploy)):
        is_native = new.type == NODEGROUP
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
        yield (
            new.at("LaunchTemplate"),
            f"{subject} cannot {cause}. {fix}, or take the change back.{_how_to_replace(deploy, old, new)}",
        )


def changes_launch_template(deploy: Difference, old: Resource, new: Resource) -> bool:
    before, after = deploy.before.launch_template_of(old), deploy.after.launch_template_of(new)
    if before and after and before.id != after.id:
        return before.body.get("Condition") == after.body.get("Condition")
    pairs = ([plain_map(each.get("LaunchTemplate")).get(key) for each in (old, new)] for key in ("Id", "Name"))
    return any(None not in pair and deploy.differs(*pair) for pair in pairs)


def _custom_ami_switch(deploy: Difference, old: Resource, new: Resource) -> str | None:
    before, after = deploy.before.launch_template_of(old), deploy.after.launch_template_of(new)
    if not (before and after and limits.follows(deploy.before, old) and limits.follows(deploy.after, new)):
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
            yield from () if deploy.after.group_of(new) else [(old, new)]


def _how_to_replace(deploy: Difference, old: Resource, new: Resource) -> str:
    why = without_drain(deploy, old, new) if new.type == NODEGROUP else None
    return f" That replacement would not be drained first. {why}" if why else ""


def _reset(deploy: Difference, group: Resource) -> str:
    baseline = deploy.after.baseline_of(group)
    return f" and in the ResetOn of {baseline.id}" if baseline and baseline.id not in deploy.after.origins else ""


@rule("E9142", "A control plane moves one minor")
def skipped_minors(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(*CLUSTERS):
        before, after = limits.minor_of(deploy.before, old), limits.minor_of(deploy.after, new)
        naming = [each.get("Name") or each.nested("Config/name") for each in (old, new)]
        if not (before and after and same(*naming)) or deploy.causes_of_replacement(old, new):
            continue
        if before != after and before != versions.minor_before(after) and after != versions.minor_before(before):
            step = versions.minor_after(before) if versions.is_below(before, after) else versions.minor_before(before)
            message = (
                f"{new.id} goes from Kubernetes {before} to {after}, and a control plane moves one minor at a time. "
                f'Deploy "{step}" first.'
            )
            yield new.at(*limits.version_path(new)), message


@rule("W9155", "A size edit keeps the desired size")
def reset_sizes(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        before, after = (plain_map(each.get("ScalingConfig")) for each in (old, new))
        desired = after.get("DesiredSize")
        edited = [name for name in ("MinSize", "MaxSize") if deploy.differs(before.get(name), after.get(name))]
        # CDK writes MinSize where no DesiredSize is given.
        follows_min = all(same(each.get("DesiredSize"), each.get("MinSize")) for each in (before, after))
        is_unasked = follows_min or same(before.get("DesiredSize"), desired)
        if edited and is_set(desired) and is_unasked and not _is_fixed(before, after):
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


@rule("E9112", "A native node group update is not combined")
def combined_updates(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(NODEGROUP):
        changed = deploy.changed(old, new) - {"ForceUpdateEnabled"}
        rolling, others = sorted(changed & set(native_group.ROLLING)), sorted(changed - set(native_group.ROLLING))
        if rolling and others and not deploy.may_be_replaced(old, new, native_group.CREATE_ONLY):
            adopt = advise(
                deploy.after,
                f", or add Transform: CfnRollout to the template, and Metadata: {{CfnRollout: {{}}}} to {new.id}",
                ", or add `new NodegroupUpdate(this, 'Rollout', { nodegroup })`",
            )
            message = (
                f"{', '.join(rolling)} and {', '.join(others)} change together, which {NODEGROUP} refuses "
                'with "cannot be combined with other updates". '
                f"Deploy them one at a time{'' if deploy.after.baseline_of(new) else adopt}."
            )
            yield new.at(rolling[0]), message


@rule("W9116", "The control plane is upgraded on its own")
def upgrades_beside_rolls(deploy: Difference) -> Iterator[Finding]:
    upgraded = [
        new
        for old, new in deploy.kept(*CLUSTERS)
        if deploy.differs(*(each.nested("/".join(limits.version_path(each))) for each in (old, new)))
    ]
    for old, new in deploy.kept(NODEGROUP, NODEGROUP_UPDATE) if upgraded else ():
        changed = {str(name).lower() for name in deploy.changed(old, new)}
        rolling = [name for name in native_group.ROLLING if name.lower() in changed]
        cluster = limits.cluster_of(deploy.after, new) if rolling else None
        if cluster and cluster in upgraded:
            message = (
                f"The control plane is upgraded in the same deploy as the roll of {new.id}. If the roll fails, the "
                f"rollback can fail too, since it does not take a cluster back. Upgrade {cluster.id} in a deploy of "
                "its own."
            )
            yield new.at(rolling[0]), message


@rule("W9157", "A new follower is born on its canary's release")
def followers_born_ahead(deploy: Difference) -> Iterator[Finding]:
    replaced = [new for old, new in deploy.kept(NODEGROUP) if deploy.causes_of_replacement(old, new)]
    for link in deploy.after.of_type(NODEGROUP_UPDATE):
        group = deploy.after.group_of(link)
        is_follower = deploy.after.used_in(link.get("ReleaseVersion"), NODEGROUP_UPDATE)
        if is_follower and group in (*deploy.added(), *replaced) and group and group.get("ReleaseVersion") is None:
            message = (
                f"{group.id} is born on the newest release, which its canary may not have passed. It is then rolled "
                f"down, and the deploy fails if EKS refuses that. {gates.pin_at_birth(deploy.after)}"
            )
            yield link.at("ReleaseVersion"), message
