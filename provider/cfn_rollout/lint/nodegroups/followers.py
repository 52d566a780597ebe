"""Checks of a canary and the groups that take their versions from it. Synth runs them too."""

from collections.abc import Iterator

from cfn_rollout.lint.nodegroups import gates, nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, reference
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.resource_types import NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import facts
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import whole_number
from cfn_rollout.templates.model import Finding, Model, Resource


@rule("E9163", "A follower has its canary's AMI family")
def other_families(model: Model) -> Iterator[Finding]:
    for each, group in nodes.with_groups(model):
        release = each.get("ReleaseVersion")
        source = model.target(release, NODEGROUP_UPDATE) if reference(release)[1] == "ReleaseVersion" else None
        canary = source and model.group_of(source)
        if not (group and canary):
            continue
        own, theirs = _family(model, group), _family(model, canary)
        if own and theirs and own != theirs:
            message = (
                f"{group.id} runs {nodes.eks_ami_type(model, group)}, and cannot take a release of {canary.id}, which "
                f"runs {nodes.eks_ami_type(model, canary)}. Give it a canary of its own AMI family."
            )
            yield each.at("ReleaseVersion"), message


def _family(model: Model, group: Resource) -> str | None:
    return versions.family_of(nodes.eks_ami_type(model, group) or "")


@rule("W9163", "A canary has nodes")
def empty_canaries(model: Model) -> Iterator[Finding]:
    read = facts.read_for_versions(model.template)
    for first in model.of_type(NODEGROUP_UPDATE):
        if not (gates.is_gated(first) and any(link.id in read for link in model.links_from(first))):
            continue
        group = model.group_of(first) or first
        sized = first if first.get("ScalingConfig") else group
        if whole_number(model.looked_up(plain_map(sized.get("ScalingConfig")).get("MinSize"))) == 0:
            fix = advise(model, "Set MinSize to 1", "Give it `minSize: 1`")
            message = (
                f"{group.id} is gated and its versions are read, but it may have no nodes. An empty group passes "
                f"nothing, so a deploy that changes its versions would be refused. {fix} or more."
            )
            yield sized.at("ScalingConfig", "MinSize"), message
