"""A group's AMI family, wherever the template tells it: by AmiType, or by an SSM path in ImageId."""

from dataclasses import dataclass

from cfn_rollout.lint.nodegroups import nodes
from cfn_rollout.runtime.intrinsics import function, plain_map, reference, walk
from cfn_rollout.runtime.nodegroup.aws import ssm
from cfn_rollout.runtime.nodegroup.checks import constraints
from cfn_rollout.templates.model import Model, Resource


@dataclass(frozen=True)
class Image:
    # For a custom AMI, the type that has the same image.
    ami_type: str
    # Not if it goes by a parameter's default.
    is_certain: bool = True


def image_of(model: Model, group: Resource | None) -> Image | None:
    if group is None:
        return None
    if ami_type := nodes.eks_ami_type(model, group):
        return Image(ami_type if group.get("AmiType") else constraints.DEFAULT_AMI_TYPE)
    template = model.launch_template_of(group)
    return published_image(model, template) if template else None


def published_image(model: Model, template: Resource) -> Image | None:
    """Of a launch template whose ImageId is read from one of AWS's public parameters."""
    given = model.looked_up(template.nested("LaunchTemplateData/ImageId"))
    parameter = plain_map(plain_map(model.template.get("Parameters")).get(reference(given)[0] or ""))
    if str(parameter.get("Type")).startswith("AWS::SSM::Parameter::Value"):
        ami_type = ssm.ami_type_in(str(parameter.get("Default")))
        return Image(ami_type, is_certain=False) if ami_type else None
    parts = [node for _, node in walk(given)]
    if any(function(each)[0] in ("Fn::If", "Fn::Select") for each in parts):
        return None
    ami_type = ssm.ami_type_in("".join(each for each in parts if isinstance(each, str)))
    return Image(ami_type) if ami_type else None
