"""The native compute environment: which edits it takes in place, which replace it, and which are refused."""

import base64
import email
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.clock import Clock, Process
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Result, Stack
from cfn_rollout.sandbox.cloudformation.types.base import Native, validate
from cfn_rollout.sandbox.services.base import World, arn
from cfn_rollout.sandbox.services.ec2 import LaunchTemplates
from cfn_rollout.templates import resource_schemas

_DEFAULT_GRACE = "30"


class Effect(StrEnum):
    NEW_INSTANCES = "gets new instances"
    REPLACED = "will be replaced"


@dataclass(frozen=True)
class Edit:
    logical_id: str
    effect: Effect
    properties: list[str]


class ComputeEnvironment(Native):
    takes_stack_tags = False

    def __init__(self, clock: Clock, world: World, templates: LaunchTemplates) -> None:
        super().__init__(clock, world)
        self._templates = templates
        self.edits: list[Edit] = []
        # When, the logical id, and what goes wrong although the deploy succeeds.
        self.warnings: list[tuple[float, str, str]] = []
        # Whether it is made as if before Batch ended Amazon Linux 2.
        self.predates_end_of_al2 = False

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        name = new.properties.get("ComputeEnvironmentName")
        causes = _causes_of_replacement(old, new)
        if not causes or (name and name == old.properties.get("ComputeEnvironmentName")):
            return False
        self.edits.append(Edit(new.logical_id, Effect.REPLACED, causes))
        return True

    def create(self, stack: Stack, new: Deployed) -> Process[Result]:
        self._check(new)
        if {"ECS_AL2", "ECS_AL2_NVIDIA"} & set(_image_types(new)) and not self.predates_end_of_al2:
            raise ResourceFailed("No new compute environment can use the image type ECS_AL2.", changed_nothing=True)
        yield self._clock.sleep(20)
        made = arn("batch", f"compute-environment/{self._name(stack, new, 'ComputeEnvironmentName')}")
        return Result(made, {"ComputeEnvironmentArn": made})

    def update(self, stack: Stack, old: Deployed, new: Deployed) -> Process[Result]:
        self._check(new)
        if _causes_of_replacement(old, new):
            reason = "CloudFormation cannot update a stack when a custom-named resource requires replacing."
            raise ResourceFailed(reason, changed_nothing=True)
        if edited := _needing_new_instances(old, new):
            _check_update_in_place(old, new)
            policy = stringified(new.properties.get("UpdatePolicy", {}))
            if "JobExecutionTimeoutMinutes" not in policy and policy.get("TerminateJobsOnUpdate") != "true":
                self._warn(new, f"Its instances are replaced, and running jobs get only {_DEFAULT_GRACE} minutes.")
            self.edits.append(Edit(new.logical_id, Effect.NEW_INSTANCES, edited))
        yield self._clock.sleep(20)
        return Result(old.physical_id, {"ComputeEnvironmentArn": old.physical_id})

    def delete(self, stack: Stack, old: Deployed) -> Process[None]:
        yield self._clock.sleep(20)

    def _warn(self, environment: Deployed, text: str) -> None:
        self.warnings.append((self._clock.now(), environment.logical_id, text))

    def _check(self, new: Deployed) -> None:
        validate(new)
        resources = _resources(new)
        kind, given = resources.get("Type", "").upper(), resources.get("LaunchTemplate", {})
        if kind.startswith("FARGATE") and resources.keys() & {"InstanceTypes", "InstanceRole", "LaunchTemplate"}:
            raise ResourceFailed("Instance settings are not applicable for Fargate.", changed_nothing=True)
        if kind in ("EC2", "SPOT") and "InstanceRole" not in resources:
            raise ResourceFailed("Instance role is required.", changed_nothing=True)
        if kind == "SPOT" and _is_best_fit(new) and "SpotIamFleetRole" not in resources:
            raise ResourceFailed("SpotIamFleetRole is required for the strategy BEST_FIT.", changed_nothing=True)
        template = given and self._templates.find(given.get("LaunchTemplateId"), given.get("LaunchTemplateName"))
        version = template and self._templates.version(template, given.get("Version", "$Default"))
        data = version.data if version else {}
        user_data = base64.b64decode(str(data.get("UserData", ""))).decode(errors="replace")
        if user_data.strip() and not email.message_from_string(user_data).is_multipart():
            raise ResourceFailed("CLIENT_ERROR - Launch Template UserData is not MIME Multipart format")
        is_nodeadm = any(each.startswith("EKS_AL2023") for each in _image_types(new))
        if is_nodeadm and "ImageId" in data and given.get("UserdataType") != "EKS_NODEADM":
            self._warn(new, "Its nodes never join: a custom AL2023 AMI needs UserdataType: EKS_NODEADM.")


def _resources(environment: Deployed) -> dict[str, Any]:
    return dict(stringified(environment.properties.get("ComputeResources", {})))


def _image_types(environment: Deployed) -> list[str]:
    return [each.get("ImageType", "") for each in _resources(environment).get("Ec2Configuration", [])]


def _is_best_fit(environment: Deployed) -> bool:
    return bool(_resources(environment).get("AllocationStrategy", "BEST_FIT") == "BEST_FIT")


def _differing(old: Deployed, new: Deployed, section: str) -> list[str]:
    def at(environment: Deployed, pointer: str) -> object:
        value = stringified(environment.properties)
        for name in pointer.split("/"):
            value = value.get(name) if isinstance(value, dict) else None
        return sorted(value, key=str) if isinstance(value, list) else value or None

    pointers = resource_schemas.listed(new.type, section)
    return [each.rpartition("/")[2] for each in pointers if at(old, each) != at(new, each)]


def _needing_new_instances(old: Deployed, new: Deployed) -> list[str]:
    is_fargate = all(_resources(each).get("Type", "").upper().startswith("FARGATE") for each in (old, new))
    return [] if is_fargate else _differing(old, new, "conditionalCreateOnlyProperties")


def _causes_of_replacement(old: Deployed, new: Deployed) -> list[str]:
    may_replace = stringified(new.properties.get("ReplaceComputeEnvironment", True)).lower() != "false"
    return _differing(old, new, "createOnlyProperties") + (_needing_new_instances(old, new) if may_replace else [])


def _check_update_in_place(old: Deployed, new: Deployed) -> None:
    role = str(new.properties.get("ServiceRole", "AWSServiceRoleForBatch"))
    if "AWSServiceRoleForBatch" not in role or _is_best_fit(old) or _is_best_fit(new):
        reason = (
            "These fields can be updated only for a compute environment with the Batch service-linked role, "
            "and an allocation strategy other than BEST_FIT."
        )
        raise ResourceFailed(reason, changed_nothing=True)
