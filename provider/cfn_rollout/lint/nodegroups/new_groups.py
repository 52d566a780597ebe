"""What EKS refuses only of a group that it is to create. A deployed group may well be written so."""

from collections.abc import Iterator

from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.nodegroups import limits, nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import given
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.checks import constraints
from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import as_given, literal
from cfn_rollout.templates.model import Finding, Model, Resource

_SIZES = ("MinSize", "DesiredSize", "MaxSize")


@rule("E9162", "EKS can create a new group")
def refused(deploy: Difference) -> Iterator[Finding]:
    replaced = [new for old, new in deploy.kept(NODEGROUP) if deploy.causes_of_replacement(old, new)]
    for group in (each for each in (*deploy.added(), *replaced) if each.type == NODEGROUP):
        cluster = limits.cluster_of(deploy.after, group)
        yield from _of_new_group(deploy.after, group, cluster, is_cluster_new=cluster in deploy.added())


@rule("W9162", "EKS could create the group in a first deploy")
def refused_in_first_deploy(model: Model) -> Iterator[Finding]:
    for group in model.of_type(NODEGROUP):
        found = _of_new_group(model, group, limits.cluster_of(model, group), is_cluster_new=True)
        yield from ((path, f"Unless it is deployed already: {message}") for path, message in found)


def _of_new_group(
    model: Model, group: Resource, cluster: Resource | None, *, is_cluster_new: bool
) -> Iterator[Finding]:
    born_as = model.baseline_of(group) or group
    sizes = as_given(group.get("ScalingConfig") or {})
    if sizes and (missing := [name for name in _SIZES if given.lacks(sizes, name)]):
        yield (
            group.at("ScalingConfig"),
            f"EKS creates a group with all three sizes or none. Give {group.id} a {' and '.join(missing)}.",
        )
    if cluster and is_cluster_new and cluster.id not in model.prerequisites(group.id):
        fix = advise(model, f"Write ClusterName: !Ref {cluster.id}", "Call `nodegroup.node.addDependency(cluster)`")
        yield group.at("ClusterName"), f"{group.id} does not wait for its cluster. {fix}."
    minor, limit = limits.minor_of(model, born_as), cluster and limits.minor_of(model, cluster)
    if cluster and minor and limit and constraints.is_too_far_behind(minor, limit):
        behind = f"more than {constraints.MOST_SKEW} minors behind {cluster.id}"
        fix = advise(model, f'Write Version: "{limit}"', f"Give it `version: '{limit}'`")
        yield born_as.at("Version"), f"{group.id} is on Kubernetes {minor}, {behind}. {fix}."
    if limit and born_as.get("Version") is None and (ami_type := nodes.eks_ami_type(model, group)):
        release = versions.read_release(literal(born_as.get("ReleaseVersion")))
        if cause := versions.ami_type_ended(ami_type, limit) or constraints.release_of_other_minor(
            limit, release, ami_type
        ):
            yield group.at(), f"{group.id} is born on its control plane's minor. {cause}"
