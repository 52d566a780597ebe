"""Holds native groups and their launch templates to EKS's and EC2's constraints. Synth runs them too."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from cfn_rollout.lint.nodegroups import images, limits, nodes
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import given
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.checks import constraints
from cfn_rollout.runtime.problems import Violation
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import as_given, literal
from cfn_rollout.templates.model import Finding, Model, Resource, is_floating


@rule("E9144", "EKS and EC2 allow the launch template's fields")
def refused_templates(model: Model) -> Iterator[Finding]:
    return _of_templates(model, certain=True)


@rule("W9144", "The launch template's fields are beyond doubt")
def doubtful_templates(model: Model) -> Iterator[Finding]:
    return _of_templates(model, certain=False)


def _of_templates(model: Model, *, certain: bool) -> Iterator[Finding]:
    for each, group in nodes.with_groups(model):
        template = _template_in_use(model, each)
        if template and (group is None or each is group):
            data = as_given(template.get("LaunchTemplateData"))
            for violation, is_sure in _for_image(model, group, partial(constraints.of_launch_template, data)):
                if is_sure is certain:
                    yield template.at("LaunchTemplateData", *violation.path), f"{template.id} {violation.message}"
            if certain and group and (twice := constraints.instance_type_twice(as_given(group.properties), data)):
                yield group.at(*twice.path), f"{group.id}.{twice}"


def _for_image(
    model: Model, group: Resource | None, find: Callable[[str | None], Iterable[Violation]]
) -> Iterator[tuple[Violation, bool]]:
    """Each with whether it is certain, which one that rests on a parameter's default is not."""
    image = images.image_of(model, group)
    found = list(find(image.ami_type if image else None))
    sure = found if image is None or image.is_certain else list(find(None))
    return ((each, each.certain and each in sure) for each in found)


def _template_in_use(model: Model, user: Resource) -> Resource | None:
    """A group that is pinned to a number may never see what the template says now."""
    is_pinned = user.nested("LaunchTemplate/Version") is not None and not limits.follows(model, user)
    return None if is_pinned else model.launch_template_of(user)


@rule("E9128", "EKS takes the group's properties")
def refused_groups(model: Model) -> Iterator[Finding]:
    return _of_groups(model, certain=True)


@rule("W9128", "The group's properties are beyond doubt")
def doubtful_groups(model: Model) -> Iterator[Finding]:
    return _of_groups(model, certain=False)


def _of_groups(model: Model, *, certain: bool) -> Iterator[Finding]:
    for group in model.of_type(NODEGROUP):
        template = _template_in_use(model, group)
        data = as_given(template.get("LaunchTemplateData")) if template else given.MAYBE
        for violation, is_sure in _for_image(
            model, group, partial(constraints.of_group, as_given(group.properties), data)
        ):
            if is_sure is certain:
                yield group.at(*violation.path), f"{group.id}.{violation}"


@rule("W9129", "Launch template edits reach the nodes")
def edits_that_never_arrive(model: Model) -> Iterator[Finding]:
    for each, group in nodes.with_groups(model):
        template = model.launch_template_of(each)
        if template is None or (group and each is not group):
            continue
        links = model.links_of(each)
        asking = next((link for link in links if link.get("LaunchTemplate")), each)
        version = asking.nested("LaunchTemplate/Version")
        is_told = any((template.id, "LatestVersionNumber") in targets(user.properties) for user in (each, *links))
        if not is_told and plain_map(asking.get("LaunchTemplate")) and is_floating(version, template):
            fix = advise(
                model,
                f"Write Version: !GetAtt {template.id}.LatestVersionNumber in its LaunchTemplate",
                "Give its launch template spec `version: launchTemplate.latestVersionNumber`",
            )
            message = (
                f"Edits of {template.id} will never reach the nodes of {each.id}: only a new version number starts a "
                f"roll. {fix}. That deploy rolls the nodes if the template has been edited."
            )
            if asking.type == NODEGROUP_UPDATE and versions.is_alias(literal(version)):
                message += f" With {literal(version)}, so does adopting the group."
            yield asking.at("LaunchTemplate", "Version"), message
