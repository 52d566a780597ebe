"""Checks of deploys that leave a cluster with fewer nodes."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups import limits
from cfn_rollout.lint.nodegroups.drains import drain_advice, drains
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import whole_number
from cfn_rollout.templates.model import Finding, Resource


def _replaced(deploy: Difference) -> Iterator[tuple[Resource, Resource, list[str]]]:
    """Each adopted group that is sure to be replaced, with its first link and the causes."""
    for old, new in deploy.kept(NODEGROUP):
        causes, link = deploy.causes_of_replacement(old, new), deploy.after.first_link_of(new)
        if causes and link and not deploy.has_same_name(old, new, scope=["ClusterName"]):
            yield new, link, causes


@rule("W9158", "A replaced group is drained first")
def undrained_replacements(deploy: Difference) -> Iterator[Finding]:
    all_at_once = "CloudFormation then drains all of the old group's nodes at once."
    for group, link, causes in _replaced(deploy):
        if not drains(link):
            yield (
                group.at(causes[0]),
                f"A change of {', '.join(causes)} replaces {group.id}. {all_at_once} {drain_advice(deploy.after)}",
            )
    added = {
        each: deploy.after.first_link_of(deploy.after.resources[each])
        for each in (one.id for one in deploy.added() if one.type == NODEGROUP)
    }
    gone = deploy.removed(NODEGROUP)
    for name, its_link in added.items() if gone else ():
        if its_link and its_link.get("Replaces") is None and len(added) == len(gone):
            place = advise(
                deploy.after, "Replaces, among the settings of the new one", "replaces to its NodegroupUpdate"
            )
            message = (
                f"{name} is added while {', '.join(each.id for each in gone)} is removed. {all_at_once} If {name} "
                f"takes its place, give the old group's name as {place}."
            )
            yield ("Resources", name), message


@rule("W9159", "A replacement is born on the minor that is asked for")
def born_on_another_minor(deploy: Difference) -> Iterator[Finding]:
    for group, link, _ in _replaced(deploy):
        asked, cluster = limits.minor_of(deploy.after, link), limits.cluster_of(deploy.after, group)
        minor = limits.minor_of(deploy.after, cluster) if cluster else None
        if asked and asked != minor and group.get("Version") is None:
            fix = advise(
                deploy.after,
                f'Write Version: "{asked}" among its Properties',
                f"Set version to '{asked}' on its CfnNodegroup",
            )
            message = (
                f"The group that replaces {group.id} is born on {minor or 'the minor of its control plane'}, and does "
                f"not go back to {asked}. {fix} in this deploy."
            )
            yield link.at("Version"), message


@rule("W9160", "A group that leaves keeps its size")
def sizes_on_leaving(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.staying_groups():
        sizes = plain_map(new.get("ScalingConfig"))
        least, most = (whole_number(sizes.get(name)) for name in ("MinSize", "MaxSize"))
        is_leaving = deploy.before.holds_sizes(old) and not deploy.after.holds_sizes(new)
        if is_leaving and "DesiredSize" in sizes and (least is None or least != most):
            message = (
                f"The sizes of {new.id} are no longer held. If they were edited since it was adopted, this deploy "
                "resets it to its DesiredSize, whatever an autoscaler has set. "
            ) + advise(
                deploy.after,
                "Drop DesiredSize from the template.",
                "Call `addPropertyDeletionOverride('ScalingConfig.DesiredSize')` on its CfnNodegroup.",
            )
            yield new.at("ScalingConfig", "DesiredSize"), message
