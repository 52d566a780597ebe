"""What EKS refuses of a node group in any deploy, as far as one template shows it."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups import nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import reference
from cfn_rollout.runtime.nodegroup import config, versions
from cfn_rollout.runtime.problems import Problems
from cfn_rollout.runtime.resource_types import CLUSTER, CLUSTERS, NODEGROUP, NODEGROUP_BASELINE
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal, whole_number
from cfn_rollout.templates.model import Finding, Model, Resource

_SIZES = {
    config.MIN: "ScalingConfig/MinSize",
    config.MAX: "ScalingConfig/MaxSize",
    config.DESIRED: "ScalingConfig/DesiredSize",
    config.MAX_UNAVAILABLE: "UpdateConfig/MaxUnavailable",
}


def version_path(cluster: Resource) -> tuple[str, ...]:
    return ("Version",) if cluster.type == CLUSTER else ("Config", "version")


def minor_of(model: Model, resource: Resource) -> str | None:
    value = resource.nested("/".join(version_path(resource)) if resource.type in CLUSTERS else "Version")
    return versions.read_minor(literal(model.looked_up(value)), (), Problems())


def cluster_of(model: Model, resource: Resource) -> Resource | None:
    """The cluster of a native group or an update, if this template declares it."""
    group = model.group_of(resource) or resource
    given = group.get("ClusterName")
    name = literal(given) or (literal(group.get("NodegroupName")) or "").rpartition("/")[0] or given
    for cluster in model.of_type(*CLUSTERS):
        if reference(given)[0] == cluster.id or (name and name in (cluster.get("Name"), cluster.nested("Config/name"))):
            return cluster
    return None


@rule("E9143", "Nodes are not ahead of their control plane")
def nodes_ahead(model: Model) -> Iterator[Finding]:
    for each, group in nodes.with_groups(model) if any(model.of_type(*CLUSTERS)) else ():
        ami_type = nodes.eks_ami_type(model, group)
        # An update ignores versions on a custom AMI.
        if group and ami_type is None:
            continue
        given = minor_of(model, each)
        release = versions.read_release(literal(each.get("ReleaseVersion")))
        minor = given or versions.minor_of_release(release, ami_type or "")
        cluster = cluster_of(model, each) if minor else None
        limit = minor_of(model, cluster) if cluster else None
        if minor and cluster and limit and versions.is_below(limit, minor):
            message = (
                f"{each.id} asks for Kubernetes {minor}, and nodes may not be ahead of their control plane, which "
                f"{cluster.id} holds at {limit}. Stay on {limit} until a deploy of its own has upgraded {cluster.id}."
            )
            yield each.at("Version" if given else "ReleaseVersion"), message


def follows(model: Model, resource: Resource) -> bool:
    """Whether the group of a native resource or an update gets each new version of its launch template."""
    template = model.launch_template_of(resource)
    given = (each.nested("LaunchTemplate/Version") for each in (resource, *model.links_of(resource)))
    return template is not None and (template.id, "LatestVersionNumber") in map(reference, given)


@rule("E9145", "A group's sizes agree")
def contradictory_sizes(model: Model) -> Iterator[Finding]:
    """The parser sees to those of an update."""
    for group in model.of_type(NODEGROUP):
        link = model.first_link_of(group) if model.holds_sizes(group) or group.get("ScalingConfig") is None else None
        # Where a baseline holds them, the link has the template's.
        pace = link if link and model.used_in(group.get("UpdateConfig"), NODEGROUP_BASELINE) else group
        given = {key: (pace if key == config.MAX_UNAVAILABLE else group).nested(place) for key, place in _SIZES.items()}
        sizes = {key: whole_number(model.looked_up(value)) for key, value in given.items()}
        sizes |= {config.MAX: native_group.DEFAULT_SIZE} if group.get("ScalingConfig") is None else {}
        for problem in config.size_problems({key: size for key, size in sizes.items() if size is not None}):
            yield group.at(*problem.path), str(problem)
