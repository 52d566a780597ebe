"""The SSM parameters in which AWS publishes its recommended releases. Shares nothing with the handler."""

import json
import re

from cfn_rollout.sandbox.services.eks_rules import LAST_AL2_MINOR, newest_release, numbers

PUBLIC = "/aws/service/"
_MINOR = r"(?P<minor>1\.[0-9]+)"
_RECOMMENDED = "recommended/release_version"
_FAMILIES = {
    "AL2023": rf"eks/optimized-ami/{_MINOR}/amazon-linux-2023/(x86_64|arm64)/(standard|nvidia|neuron)/{_RECOMMENDED}",
    "AL2": rf"eks/optimized-ami/{_MINOR}/amazon-linux-2(-gpu|-arm64)?/{_RECOMMENDED}",
    "BOTTLEROCKET": rf"bottlerocket/aws-k8s-{_MINOR}(-nvidia)?(-fips)?/(x86_64|arm64)/latest/image_version",
    "WINDOWS": rf"ami-windows-latest/Windows_Server-20[0-9]{{2}}-English-(Core|Full)-EKS_Optimized-{_MINOR}",
}


def published(name: str, newer_releases: int = 0) -> str | None:
    for family, pattern in _FAMILIES.items():
        if match := re.fullmatch(PUBLIC + pattern, name):
            if family == "AL2" and numbers(match["minor"]) > numbers(LAST_AL2_MINOR):
                return None
            release = newest_release(match["minor"], family, newer_releases)
            return (
                json.dumps({"image_id": "ami-0aaaaaaaaaaaaaaaa", "release_version": release})
                if family == "WINDOWS"
                else release
            )
    return None
