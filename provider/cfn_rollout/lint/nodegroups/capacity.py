"""Checks of deploys that leave a cluster with fewer nodes."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups import limits
from cfn_rollout.lint.nodegroups.giving_way import ALL_AT_ONCE, is_deleted_when_replaced, without_drain
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.group import split_reference
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import sources
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Resource


def _replacements(deploy: Difference) -> Iterator[tuple[Resource, Resource, list[str]]]:
    """Each group that is sure to be replaced, before and after, with the causes."""
    for old, new in deploy.kept(NODEGROUP):
        causes = deploy.causes_of_replacement(old, new)
        if causes and not deploy.has_same_name(old, new, scope=["ClusterName"]):
            yield old, new, causes


def _replaced(deploy: Difference) -> Iterator[tuple[Resource, Resource]]:
    """The adopted ones, each with its first link."""
    return ((new, link) for _, new, _ in _replacements(deploy) if (link := deploy.after.first_link_of(new)))


@rule("W9158", "A replaced group is drained first")
def undrained_replacements(deploy: Difference) -> Iterator[Finding]:
    for old, group, causes in _replacements(deploy):
        is_left_running = deploy.after.first_link_of(group) is None and not is_deleted_when_replaced(group)
        if not is_left_running and (why := without_drain(deploy, old, group)):
            message = f"A change of {', '.join(causes)} replaces {group.id}, which is not drained first. {why}"
            yield group.at(causes[0]), message
    yield from _undrained_removals(deploy)


def _undrained_removals(deploy: Difference) -> Iterator[Finding]:
    """It names an adopted group that could take the nodes, and best a new one."""
    gone = [each.id for each in deploy.removed(NODEGROUP) if _loses_nodes(deploy, each)]
    groups = sorted(deploy.after.of_type(NODEGROUP), key=lambda each: each.id in deploy.before.resources)
    successor = next((each for each in groups if deploy.after.first_link_of(each)), None)
    if gone and successor:
        place = advise(deploy.after, f"Replaces, among the settings of {successor.id}", "replaces to a NodegroupUpdate")
        message = (
            f"This deploy removes {', '.join(gone)}. {ALL_AT_ONCE} To move them to another group such as "
            f"{successor.id} a batch at a time, give the old group's name as {place}."
        )
        yield ("Resources", successor.id), message
    elif gone:
        message = (
            f"This deploy removes {', '.join(gone)}. {ALL_AT_ONCE} To move them a batch at a time, adopt another "
            "group, and give it the old group's name as Replaces."
        )
        yield ("Resources",), message


def _loses_nodes(deploy: Difference, group: Resource) -> bool:
    """Not if it is retained, may be some group's source, or has a source that its removal restores."""
    if group.body.get("DeletionPolicy", "Delete") != "Delete":
        return False
    if any(each.type == NODEGROUP and deploy.has_same_name(group, each) for each in deploy.added()):
        # The deploy fails first, as E9111 says.
        return False
    own = deploy.before.first_link_of(group)
    if (
        own
        and own.get("Replaces")
        and sources.named_by(own.properties, deploy.before.members) in [*deploy.after.resources]
    ):
        return False
    links = (each for model in (deploy.before, deploy.after) for each in model.of_type(NODEGROUP_UPDATE))
    return not any(_may_name(deploy, link, group) for link in links if link.get("Replaces") and link is not own)


def _may_name(deploy: Difference, link: Resource, group: Resource) -> bool:
    source = sources.named_by(link.properties, deploy.before.members)
    if isinstance(source, str):
        return source == group.id
    # A group from elsewhere, unless a name is one that only the deploy knows.
    given, name = literal(link.get("Replaces")), literal(group.get("NodegroupName"))
    return given is None or name is None or split_reference(given)[1] == name


@rule("W9165", "A group that takes another's place is born with a node")
def targets_born_empty(deploy: Difference) -> Iterator[Finding]:
    added = ((each, deploy.after.first_link_of(each)) for each in deploy.added() if each.type == NODEGROUP)
    targets = [(group, link) for group, link in added if link and link.get("Replaces")]
    for group, link in (*targets, *_replaced(deploy)):
        sizes = link if link.get("ScalingConfig") else group
        if whole_number(sizes.nested("ScalingConfig/DesiredSize")) == 0:
            message = (
                f"{group.id} takes another group's place and is born with no nodes, so EKS does not check that its "
                "nodes join before the old ones go. Give it a DesiredSize of 1."
            )
            yield sizes.at("ScalingConfig", "DesiredSize"), message


@rule("W9159", "A replacement is born on the minor that is asked for")
def born_on_another_minor(deploy: Difference) -> Iterator[Finding]:
    for group, link in _replaced(deploy):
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
