"""Checks of user data, in the launch templates that Batch and EKS use."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.batch.compute_environments import specifications
from cfn_rollout.lint.nodegroups import images
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.checks import joining
from cfn_rollout.runtime.resource_types import NODEGROUP
from cfn_rollout.runtime.userdata import Reader
from cfn_rollout.templates.expressions import literal, user_data_fault, whole_user_data
from cfn_rollout.templates.model import Finding, Model, Resource


@rule("E9108", "User data suits its reader")
def unreadable(model: Model) -> Iterator[Finding]:
    return _faults(model, certain=True)


@rule("W9108", "User data is beyond doubt")
def doubtful(model: Model) -> Iterator[Finding]:
    return _faults(model, certain=False)


def _faults(model: Model, *, certain: bool) -> Iterator[Finding]:
    """One finding for each launch template and kind of reader, however many resources share it."""
    users: dict[tuple[str, Reader], dict[str, None]] = {}
    yield from _of_custom_images(model, certain=certain)
    for template, user, reader in _uses(model):
        users.setdefault((template.id, reader), {})[user.id] = None
    for (name, reader), (first, *others) in users.items():
        template = model.resources[name]
        fault = user_data_fault(_data(template).get("UserData"), reader)
        if fault and fault.certain is certain:
            more = f" and {len(others)} more" if others else ""
            yield (
                template.at("LaunchTemplateData", "UserData"),
                f"The user data for {first}{more} {fault.cause}. {fault.fix}",
            )


def _of_custom_images(model: Model, *, certain: bool) -> Iterator[Finding]:
    users = {template.id: group for group in model.of_type(NODEGROUP) if (template := model.launch_template_of(group))}
    for name, group in users.items():
        template = model.resources[name]
        image, text = images.published_image(model, template), whole_user_data(_data(template).get("UserData"))
        fault = joining.fault(text, Reader.of_ami_type(image.ami_type)) if image and text is not None else None
        if image and fault and (fault.certain and image.is_certain) is certain:
            yield (
                template.at("LaunchTemplateData", "UserData"),
                f"The user data for {group.id} {fault.cause}. {fault.fix}",
            )


def _uses(model: Model) -> Iterator[tuple[Resource, Resource, Reader]]:
    yield from ((template, user, Reader.BATCH) for user, _, _, template in specifications(model) if template)
    for group in model.of_type(NODEGROUP):
        template = model.launch_template_of(group)
        if template and "ImageId" not in _data(template):
            yield template, group, Reader.of_ami_type(literal(group.get("AmiType") or "AL2023") or "")


def _data(template: Resource) -> Mapping[str, Any]:
    return plain_map(template.get("LaunchTemplateData"))
