"""What Batch refuses of a compute environment in any deploy, as far as one template shows it."""

from collections.abc import Iterator

from cfn_rollout.lint.batch.compute_environments import specifications
from cfn_rollout.lint.rule import rule
from cfn_rollout.runtime import instance_types
from cfn_rollout.runtime.given import has, items, lacks, member, text
from cfn_rollout.runtime.problems import Violation
from cfn_rollout.runtime.resource_types import COMPUTE_ENVIRONMENT
from cfn_rollout.templates.expressions import as_given
from cfn_rollout.templates.model import Finding, Model, Resource

NO_NEW_AL2 = "Batch has made no new ECS_AL2 environment since 30 June 2026. Use the image type ECS_AL2023."
_ONLY_ON_EC2 = (
    "AllocationStrategy",
    "Ec2Configuration",
    "Ec2KeyPair",
    "ImageId",
    "InstanceRole",
    "InstanceTypes",
    "LaunchTemplate",
)


@rule("E9139", "Batch takes the compute environment")
def refused(model: Model) -> Iterator[Finding]:
    return _findings(model, certain=True)


@rule("W9139", "The compute environment is beyond doubt")
def doubtful(model: Model) -> Iterator[Finding]:
    return _findings(model, certain=False)


def _findings(model: Model, *, certain: bool) -> Iterator[Finding]:
    with_images = {
        environment.id
        for environment, path, _, template in specifications(model)
        if template and "Overrides" not in path and has(as_given(template.properties), "LaunchTemplateData", "ImageId")
    }
    for each in model.of_type(COMPUTE_ENVIRONMENT):
        for violation in _violations(as_given(each.properties), has_own_image=each.id in with_images):
            if violation.certain is certain:
                yield each.at("ComputeResources", *violation.path), f"{each.id}: {violation.message}"


def image_types(environment: Resource) -> list[str]:
    listed = items(as_given(environment.properties), "ComputeResources", "Ec2Configuration")
    return [text(each, "ImageType") for _, each in listed]


def _violations(environment: object, *, has_own_image: bool) -> Iterator[Violation]:
    resources = member(environment, "ComputeResources")
    kind, strategy = text(resources, "Type").upper(), text(resources, "AllocationStrategy")
    for name in _ONLY_ON_EC2 if kind.startswith("FARGATE") else ():
        if has(resources, name):
            yield Violation((name,), f"{name} is not for Fargate. Remove it.")
    if kind not in ("EC2", "SPOT"):
        return
    if lacks(resources, "InstanceRole"):
        yield Violation((), "an environment on EC2 needs an InstanceRole.")
    is_best_fit = strategy == "BEST_FIT" or lacks(resources, "AllocationStrategy")
    if has(environment, "EksConfiguration") and lacks(resources, "AllocationStrategy"):
        yield Violation((), "an environment on EKS needs an AllocationStrategy. Use BEST_FIT_PROGRESSIVE.")
    elif kind == "SPOT" and is_best_fit and lacks(resources, "SpotIamFleetRole"):
        yield Violation((), "with BEST_FIT, Spot needs a SpotIamFleetRole. Use SPOT_PRICE_CAPACITY_OPTIMIZED.")
    if all(has(resources, "LaunchTemplate", name) for name in ("LaunchTemplateId", "LaunchTemplateName")):
        yield Violation(("LaunchTemplate",), "its LaunchTemplate has both an id and a name. Keep one.")
    named = (each for _, each in items(resources, "InstanceTypes") if isinstance(each, str))
    if len(set(map(instance_types.architecture, named)) - {None}) > 1:
        yield Violation(("InstanceTypes",), "its InstanceTypes mix Arm and x86. Give each an environment of its own.")
    for index, image in items(resources, "Ec2Configuration"):
        if text(image, "ImageType").startswith("ECS_AL2") and not text(image, "ImageType").startswith("ECS_AL2023"):
            yield Violation(("Ec2Configuration", index), NO_NEW_AL2, certain=False)
        is_custom = has_own_image or has(image, "ImageIdOverride")
        if (
            is_custom
            and text(image, "ImageType").startswith("EKS_AL2023")
            and lacks(resources, "LaunchTemplate", "UserdataType")
        ):
            message = (
                "nodes on a custom AL2023 AMI will not join. Set its LaunchTemplate's UserdataType to EKS_NODEADM."
            )
            yield Violation(("LaunchTemplate",), message, certain=has_own_image)
