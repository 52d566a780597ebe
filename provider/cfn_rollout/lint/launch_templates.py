"""Checks of the launch templates that Batch and EKS use. Pure, and free of cfn-lint: CDK uses it too."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.own_types import is_set
from cfn_rollout.runtime.intrinsics import plain_map, reference, targets
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.userdata import Reader
from cfn_rollout.templates import native_group
from cfn_rollout.templates.expressions import literal, sketch, user_data_fault
from cfn_rollout.templates.model import Finding, Model, Resource

ENVIRONMENT = "AWS::Batch::ComputeEnvironment"
_SPECIFICATION = ("ComputeResources", "LaunchTemplate")


def user_data(model: Model, *, certain: bool) -> Iterator[Finding]:
    """One finding for each launch template and kind of reader, however many resources share it."""
    users: dict[tuple[str, Reader], dict[str, None]] = {}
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


def edits_that_never_arrive(model: Model) -> Iterator[Finding]:
    for environment, path, specification, template in _specifications(model):
        version = specification.get("Version")
        if template and (_floats(version) or reference(version) == (template.id, "DefaultVersionNumber")):
            message = (
                f"Edits of {template.id} will never reach {environment.id}: Batch updates only for a new version "
                f"number. Write Version: !GetAtt {template.id}.LatestVersionNumber."
            )
            if any(obstacles_to_edits(environment.properties)):
                message += " Follow W9109 in the same deploy, or it will fail."
            yield environment.at(*path, "Version"), message


def edits_that_may_not_arrive(model: Model) -> Iterator[Finding]:
    for environment, path, specification, template in _specifications(model):
        is_named = specification.keys() & {"LaunchTemplateId", "LaunchTemplateName"}
        if template:
            yield from ((environment.at(*place), text) for place, text in obstacles_to_edits(environment.properties))
        elif is_named and _floats(specification.get("Version")):
            message = (
                "Batch will not notice edits of this template. Give a version number, and raise it with each edit."
            )
            yield environment.at(*path, "Version"), message


def obstacles_to_edits(environment: Mapping[str, Any]) -> Iterator[Finding]:
    """What fails the deploy that hands a compute environment a new launch template version."""
    replaces = (literal(environment.get("ReplaceComputeEnvironment", True)) or "").lower()
    is_named = _has_fixed_name(environment.get("ComputeEnvironmentName"))
    in_place = list(_obstacles_in_place(environment))
    if replaces == "true" and is_named:
        other_way = "" if in_place else ", or set ReplaceComputeEnvironment to false"
        message = (
            f"A launch template edit needs a replacement, which the fixed name prevents. Drop the name{other_way}."
        )
        yield ("ComputeEnvironmentName",), message
    for place, cause, remedy in in_place if replaces == "false" else ():
        message = (
            f"With {cause}, Batch refuses a launch template edit. {remedy} in a new environment. For a deployed one, "
            f"set ReplaceComputeEnvironment to true{' and drop the name' if is_named else ''}."
        )
        yield place, message


def _obstacles_in_place(environment: Mapping[str, Any]) -> Iterator[tuple[Path, str, str]]:
    resources, role = plain_map(environment.get("ComputeResources")), environment.get("ServiceRole")
    if resources and resources.get("AllocationStrategy", "BEST_FIT") == "BEST_FIT":
        yield ("ComputeResources", "AllocationStrategy"), "the strategy BEST_FIT", "Use BEST_FIT_PROGRESSIVE"
    if (reference(role)[1] or "role/" in sketch(role)) and "AWSServiceRoleForBatch" not in sketch(role):
        yield ("ServiceRole",), "a role of its own", "Leave ServiceRole out"


def _has_fixed_name(name: object) -> bool:
    """Not one that a condition may leave out, or that changes with the launch template."""
    follows_edits = any(attribute == "LatestVersionNumber" for _, attribute in targets(name))
    return is_set(name) and name != "" and not follows_edits


def _floats(version: object) -> bool:
    return version is None or (literal(version) or "").lower() in ("$latest", "$default")


def _data(template: Resource) -> Mapping[str, Any]:
    return plain_map(template.get("LaunchTemplateData"))


def _specifications(model: Model) -> Iterator[tuple[Resource, Path, Mapping[str, Any], Resource | None]]:
    for environment in model.of_type(ENVIRONMENT):
        main = plain_map(plain_map(environment.get("ComputeResources")).get("LaunchTemplate"))
        overrides = main["Overrides"] if isinstance(main.get("Overrides"), list) else []
        places: list[tuple[Path, Mapping[str, Any]]] = [(_SPECIFICATION, main)]
        places += [((*_SPECIFICATION, "Overrides", index), plain_map(each)) for index, each in enumerate(overrides)]
        for path, each in places:
            yield (
                environment,
                path,
                each,
                model.launch_template(each.get("LaunchTemplateId"), each.get("LaunchTemplateName")),
            )


def _uses(model: Model) -> Iterator[tuple[Resource, Resource, Reader]]:
    yield from ((template, user, Reader.BATCH) for user, _, _, template in _specifications(model) if template)
    for group in model.of_type(native_group.TYPE):
        template = model.launch_template_of(group)
        if template and "ImageId" not in _data(template):
            yield template, group, Reader.of_ami_type(literal(group.get("AmiType") or "AL2023") or "")
