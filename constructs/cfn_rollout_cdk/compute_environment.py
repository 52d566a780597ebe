"""A launch template whose edits reach a Batch compute environment."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2

from cfn_rollout.lint.batch.compute_environments import obstacles_to_edits
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.resource_types import COMPUTE_ENVIRONMENT
from cfn_rollout.runtime.userdata import Reader
from cfn_rollout.templates.expressions import user_data_fault
from cfn_rollout_cdk._synth import capitalised, is_known, l1_of, late, properties_of, validate


def attach_launch_template(
    compute_environment: batch.IManagedComputeEnvironment | batch.CfnComputeEnvironment,
    launch_template: ec2.ILaunchTemplate | ec2.CfnLaunchTemplate,
) -> None:
    """Sets the template by its version number, since Batch never notices that $Latest or $Default has moved.

    Synth fails if its user data is not MIME multipart, or if the environment could not take an edit.
    """
    environment: batch.CfnComputeEnvironment = l1_of(compute_environment, COMPUTE_ENVIRONMENT, "compute_environment")
    owned = (
        launch_template if isinstance(launch_template, ec2.CfnLaunchTemplate) else launch_template.node.default_child
    )
    specification: dict[str, object]
    if isinstance(owned, ec2.CfnLaunchTemplate):
        specification = {"LaunchTemplateId": owned.ref, "Version": owned.attr_latest_version_number}
        validate(owned, lambda: _user_data_errors(_data(owned)))
        # Batch keeps the AMI that it started with, unless told otherwise.
        follows = late(
            lambda resolve: _follows_image(resolve(properties_of(environment)), resolve(properties_of(owned)))
        )
        environment.add_property_override("ComputeResources.UpdateToLatestImageVersion", follows)
    else:
        assert not isinstance(launch_template, ec2.CfnLaunchTemplate)
        specification = _imported(launch_template)
    specification["UserdataType"] = late(lambda resolve: _user_data_type(resolve(properties_of(environment))))
    environment.add_property_override("ComputeResources.LaunchTemplate", {"LaunchTemplateName": None, **specification})
    validate(environment, lambda: _environment_errors(environment.stack.resolve(properties_of(environment))))


def _imported(template: ec2.ILaunchTemplate) -> dict[str, object]:
    version = template.version_number
    if is_known(version) and not version.isdecimal():
        raise ValueError(f"{template.node.path}: its version_number is {version}. Import it with a number.")
    if template.launch_template_id:
        return {"LaunchTemplateId": template.launch_template_id, "Version": version}
    return {"LaunchTemplateName": str(template.launch_template_name), "Version": version}


def _user_data_type(environment: Mapping[str, Any]) -> object:
    """As CDK sets it for a launch template of its own. Without it, nodes on a custom AL2023 AMI never join."""
    resources = plain_map(environment.get("computeResources"))
    image_types = (str(plain_map(each).get("imageType")) for each in resources.get("ec2Configuration", []))
    default = "EKS_NODEADM" if any(each.startswith("EKS_AL2023") for each in image_types) else None
    return plain_map(resources.get("launchTemplate")).get("userdataType", default)


def _data(template: ec2.CfnLaunchTemplate) -> Mapping[str, Any]:
    return plain_map(template.stack.resolve(properties_of(template)).get("launchTemplateData"))


def _follows_image(environment: Mapping[str, Any], template: Mapping[str, Any]) -> object:
    has_image = "imageId" in plain_map(template.get("launchTemplateData"))
    in_place = environment.get("replaceComputeEnvironment") is False
    return plain_map(environment.get("computeResources")).get(
        "updateToLatestImageVersion", (has_image and in_place) or None
    )


def _user_data_errors(data: Mapping[str, Any]) -> list[str]:
    fault = user_data_fault(data.get("userData"), Reader.BATCH)
    return (
        [f"The user data {fault.cause}, so Batch cannot use it. {fault.fix} Or use multipart_user_data()."]
        if fault and fault.certain
        else []
    )


def _environment_errors(environment: Mapping[str, Any]) -> list[str]:
    resources = plain_map(environment.get("computeResources"))
    if not environment.get("computeResources") or str(resources.get("type")).upper().startswith("FARGATE"):
        return ["Only a managed compute environment on EC2 takes a launch template."]
    as_in_template = {**capitalised(environment), "ComputeResources": capitalised(resources)}
    if not isinstance(as_in_template.get("ComputeEnvironmentName"), str):
        # It may change in the same deploy, so it must not stop a synth. `check` judges it.
        as_in_template.pop("ComputeEnvironmentName", None)
    return [message for _, message in obstacles_to_edits(as_in_template)]
