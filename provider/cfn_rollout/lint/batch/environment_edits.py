"""Judges each edit of a compute environment: in place, replaced, or refused."""

from collections.abc import Iterator

from cfn_rollout.lint.batch.compute_environments import (
    has_fixed_name,
    is_on_fargate,
    obstacles_to_edits,
    replace_setting,
)
from cfn_rollout.lint.batch.environment_constraints import NO_NEW_AL2, image_types
from cfn_rollout.lint.difference import Difference
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.resource_types import COMPUTE_ENVIRONMENT
from cfn_rollout.templates import resource_schemas
from cfn_rollout.templates.expressions import literal
from cfn_rollout.templates.model import Finding, Resource

_TYPE = "ComputeResources/Type"
_NOT_FOR_FARGATE = ("UpdatePolicy", "ComputeResources/UpdateToLatestImageVersion")


def _needing_new_instances(deploy: Difference, old: Resource, new: Resource) -> list[str]:
    """Fargate has no instances, and takes new subnets and security groups as they come."""
    resources = [plain_map(each.get("ComputeResources")) for each in (old, new)]
    if not all(resources):
        return []
    if is_on_fargate(old.properties) and is_on_fargate(new.properties):
        return [_TYPE] if deploy.member_differs(old, new, _TYPE) else []
    pointers = resource_schemas.listed(COMPUTE_ENVIRONMENT, "conditionalCreateOnlyProperties")
    return [each for each in pointers if deploy.member_differs(old, new, each)]


def _obstacles(old: Resource, new: Resource, edit: str = "") -> list[Finding]:
    """No update in place leads away from BEST_FIT either."""
    with_old_strategy = {**new.properties, "ComputeResources": old.get("ComputeResources")}
    return [*obstacles_to_edits(new.properties, edit)] or [*obstacles_to_edits(with_old_strategy, edit)]


@rule("E9147", "A compute environment can take its edit")
def refused(deploy: Difference) -> Iterator[Finding]:
    made = [each for each in deploy.added() if each.type == COMPUTE_ENVIRONMENT]
    for old, new in deploy.kept(COMPUTE_ENVIRONMENT):
        fixed, edits = deploy.causes_of_replacement(old, new), _needing_new_instances(deploy, old, new)
        made += [new] if fixed or (edits and replace_setting(new.properties) == "true") else []
        if deploy.may_be_replaced(old, new, ["ComputeEnvironmentName"]):
            continue
        if fixed and has_fixed_name(new.get("ComputeEnvironmentName")):
            message = (
                f"A change of {_shown(fixed)} replaces {new.id}, which its fixed name prevents. "
                "Give it a new ComputeEnvironmentName in this deploy, or take the change back."
            )
            yield new.at(*fixed[0].split("/")), message
        elif edits and not fixed:
            edit = (
                "launch template edit" if edits == ["ComputeResources/LaunchTemplate"] else f"change of {_shown(edits)}"
            )
            found = _obstacles(old, new, edit)
            yield from ((new.at(*place), f"This deploy edits {new.id}, and will fail. {text}") for place, text in found)
    for new in made:
        if any(each in ("ECS_AL2", "ECS_AL2_NVIDIA") for each in image_types(new)):
            yield new.at("ComputeResources", "Ec2Configuration"), f"This deploy makes {new.id} anew. {NO_NEW_AL2}"


@rule("W9147", "An environment on Fargate gets no setting for instances")
def doubtful(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(COMPUTE_ENVIRONMENT):
        stays = (
            is_on_fargate(old.properties)
            and is_on_fargate(new.properties)
            and not deploy.causes_of_replacement(old, new)
        )
        for pointer in _NOT_FOR_FARGATE if stays else ():
            if new.nested(pointer) is not None and deploy.member_differs(old, new, pointer):
                message = (
                    f"Batch updates no {_shown([pointer])} on Fargate, so this edit of {new.id} may fail. Leave it out."
                )
                yield new.at(*pointer.split("/")), message


@rule("W9138", "Running jobs outlast an update of their environment")
def short_updates(deploy: Difference) -> Iterator[Finding]:
    for old, new in deploy.kept(COMPUTE_ENVIRONMENT):
        edits = _needing_new_instances(deploy, old, new) if replace_setting(new.properties) == "false" else []
        is_said = new.nested("UpdatePolicy/JobExecutionTimeoutMinutes") is not None or (
            (literal(new.nested("UpdatePolicy/TerminateJobsOnUpdate")) or "").lower() == "true"
        )
        is_in_place = not (deploy.causes_of_replacement(old, new) or _obstacles(old, new))
        if edits and is_in_place and not is_said:
            message = (
                f"The change of {_shown(edits)} replaces the instances of {new.id}, and jobs that run for 30 more "
                "minutes are ended. Set UpdatePolicy.JobExecutionTimeoutMinutes, among its Properties, to up to 7200."
            )
            yield new.at(*edits[0].split("/")), message


def _shown(pointers: list[str]) -> str:
    return ", ".join(each.removeprefix("ComputeResources/").replace("/", ".") for each in pointers)
