"""How a native node group must relate to its baseline. Pure, and free of cfn-lint: CDK uses it too."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.lint.expressions import leaves, plain_map

TYPE = "AWS::EKS::Nodegroup"
CREATE_ONLY = (
    "AmiType",
    "CapacityType",
    "ClusterName",
    "DiskSize",
    "InstanceTypes",
    "NodeRole",
    "NodegroupName",
    "RemoteAccess",
    "Subnets",
)
ROLLING = ("Version", "ReleaseVersion", "LaunchTemplate")


def version_fields(group: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """The baseline's name, the path and the value of each that the group has."""
    for name in ("Version", "ReleaseVersion"):
        if name in group:
            yield name, (name,), group[name]
    if "Version" in (template := plain_map(group.get("LaunchTemplate"))):
        yield "LaunchTemplateVersion", ("LaunchTemplate", "Version"), template["Version"]


def missing_from_reset(group: Mapping[str, Any], reset_on: object) -> list[str]:
    """ResetOn may have any form, so only the values count."""
    needed = {name: group[name] for name in CREATE_ONLY if name in group}
    template = plain_map(group.get("LaunchTemplate"))
    needed |= {f"LaunchTemplate.{name}": template[name] for name in ("Id", "Name") if name in template}
    present = set(leaves(reset_on))
    return [name for name, value in needed.items() if not present.issuperset(leaves(value))]
