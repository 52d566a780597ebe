"""The release that AWS recommends for an AMI type, and the one call that we make to Systems Manager."""

import json
import re
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws

_ARCHITECTURE = "(x86_64|ARM_64)"


def parameter_name(ami_type: str, minor: str) -> str | None:
    """None for an AMI type that is newer than this code."""
    if match := re.fullmatch(rf"AL2023_{_ARCHITECTURE}_(STANDARD|NVIDIA|NEURON)", ami_type):
        image = f"amazon-linux-2023/{_in_path(match[1])}/{match[2].lower()}"
        return f"/aws/service/eks/optimized-ami/{minor}/{image}/recommended/release_version"
    if (suffix := {"AL2_x86_64": "", "AL2_x86_64_GPU": "-gpu", "AL2_ARM_64": "-arm64"}.get(ami_type)) is not None:
        return f"/aws/service/eks/optimized-ami/{minor}/amazon-linux-2{suffix}/recommended/release_version"
    if match := re.fullmatch(rf"BOTTLEROCKET_{_ARCHITECTURE}((?:_NVIDIA)?(?:_FIPS)?)", ami_type):
        variant = f"aws-k8s-{minor}{match[2].lower().replace('_', '-')}"
        return f"/aws/service/bottlerocket/{variant}/{_in_path(match[1])}/latest/image_version"
    if match := re.fullmatch(r"WINDOWS_(CORE|FULL)_([0-9]{4})_x86_64", ami_type):
        image = f"Windows_Server-{match[2]}-English-{match[1].capitalize()}-EKS_Optimized-{minor}"
        return f"/aws/service/ami-windows-latest/{image}"
    return None


def ami_type_in(path: str) -> str | None:
    """Of the image under a public parameter. Only the family, if a part of the path is not known."""
    architecture = "ARM_64" if "arm64" in path else "x86_64" if "x86_64" in path else None
    if re.search(r"/aws/service/eks/optimized-ami/.*/amazon-linux-2023/", path):
        return f"AL2023_{architecture}" if architecture else "AL2023"
    if re.search(r"/aws/service/eks/optimized-ami/.*/amazon-linux-2(-gpu|-arm64)?/", path):
        return f"AL2_{architecture or 'x86_64'}"
    if "/aws/service/bottlerocket/aws-k8s-" in path:
        return f"BOTTLEROCKET_{architecture}" if architecture else "BOTTLEROCKET"
    return "WINDOWS_x86_64" if re.search(r"/aws/service/ami-windows-latest/.*EKS_Optimized", path) else None


def _in_path(architecture: str) -> str:
    return "arm64" if architecture == "ARM_64" else architecture


def release_in(value: str) -> str | None:
    """Windows publishes a JSON object, and the others the bare release."""
    if not value.lstrip().startswith("{"):
        return value.strip() or None
    try:
        return str(json.loads(value)["release_version"])
    except (ValueError, KeyError):
        return None


class PublicParameters:
    OPERATIONS = ("GetParameter",)

    def __init__(self, client: Any) -> None:
        self._client = client

    def release(self, parameter: str) -> str | None:
        try:
            return release_in(self._client.get_parameter(Name=parameter)["Parameter"]["Value"])
        except ClientError as error:
            if aws.error_code(error) == "ParameterNotFound":
                return None
            raise
