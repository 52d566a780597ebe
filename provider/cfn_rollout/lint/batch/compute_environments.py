"""Checks that a launch template's edits reach its compute environment. Synth runs them too."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map, reference, targets
from cfn_rollout.runtime.problems import Path
from cfn_rollout.runtime.resource_types import (
    COMPUTE_ENVIRONMENT,
)
from cfn_rollout.templates.advice import advise
from cfn_rollout.templates.expressions import is_set, literal, partial_text
from cfn_rollout.templates.model import Finding, Model, Resource, is_floating

_SPECIFICATION = ("ComputeResources", "LaunchTemplate")


@rule("E9109", "Launch template edits reach Batch")
def edits_that_never_arrive(model: Model) -> Iterator[Finding]:
    for environment, path, specification, template in specifications(model):
        version = specification.get("Version")
        if template and is_floating(version, template):
            message = (
                f"Edits of {template.id} will never reach {environment.id}: Batch updates only for a new version "
                "number. "
            ) + advise(
                model,
                f"Write Version: !GetAtt {template.id}.LatestVersionNumber.",
                "Call `attachLaunchTemplate(computeEnvironment, launchTemplate)`.",
            )
            if any(obstacles_to_edits(environment.properties)):
                message += " Follow W9109 in the same deploy, or it will fail."
            yield environment.at(*path, "Version"), message


@rule("W9109", "Batch can take a launch template edit")
def edits_that_may_not_arrive(model: Model) -> Iterator[Finding]:
    for environment, path, specification, template in specifications(model):
        is_named = specification.keys() & {"LaunchTemplateId", "LaunchTemplateName"}
        if template:
            yield from ((environment.at(*place), text) for place, text in obstacles_to_edits(environment.properties))
        elif is_named and is_floating(specification.get("Version"), None):
            message = (
                "Batch will not notice edits of this template. Give a version number, and raise it with each edit."
            )
            yield environment.at(*path, "Version"), message


def obstacles_to_edits(environment: Mapping[str, Any], edit: str = "launch template edit") -> Iterator[Finding]:
    """What fails a deploy whose edit needs new instances."""
    replaces = replace_setting(environment)
    is_named = has_fixed_name(environment.get("ComputeEnvironmentName"))
    in_place = list(_obstacles_in_place(environment))
    if replaces == "true" and is_named:
        other_way = "" if in_place else ", or set ReplaceComputeEnvironment to false"
        message = f"A {edit} needs a replacement, which the fixed name prevents. Drop the name{other_way}."
        yield ("ComputeEnvironmentName",), message
    for place, cause, remedy in in_place if replaces == "false" else ():
        message = (
            f"With {cause}, Batch refuses a {edit}. {remedy} in a new environment. For a deployed one, "
            f"set ReplaceComputeEnvironment to true{' and drop the name' if is_named else ''}."
        )
        yield place, message


def _obstacles_in_place(environment: Mapping[str, Any]) -> Iterator[tuple[Path, str, str]]:
    resources, role = plain_map(environment.get("ComputeResources")), environment.get("ServiceRole")
    if is_on_fargate(environment):
        yield ("ComputeResources", "Type"), "Fargate", "Make the change"
        return
    if resources and resources.get("AllocationStrategy", "BEST_FIT") == "BEST_FIT":
        yield ("ComputeResources", "AllocationStrategy"), "the strategy BEST_FIT", "Use BEST_FIT_PROGRESSIVE"
    if (reference(role)[1] or "role/" in partial_text(role)) and "AWSServiceRoleForBatch" not in partial_text(role):
        yield ("ServiceRole",), "a role of its own", "Leave ServiceRole out"


def is_on_fargate(environment: Mapping[str, Any]) -> bool:
    return (literal(plain_map(environment.get("ComputeResources")).get("Type")) or "").upper().startswith("FARGATE")


def replace_setting(environment: Mapping[str, Any]) -> str:
    """ReplaceComputeEnvironment in lower case, or empty where only the deploy can tell."""
    return (literal(environment.get("ReplaceComputeEnvironment", True)) or "").lower()


def has_fixed_name(name: object) -> bool:
    """Not one that a condition may leave out, or that changes with the launch template."""
    follows_edits = any(attribute == "LatestVersionNumber" for _, attribute in targets(name))
    return is_set(name) and name != "" and not follows_edits


def specifications(model: Model) -> Iterator[tuple[Resource, Path, Mapping[str, Any], Resource | None]]:
    for environment in model.of_type(COMPUTE_ENVIRONMENT):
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
