"""How many of a group's nodes a roll has replaced, and the one call that we make to Auto Scaling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NodeCount:
    old: int
    new: int

    @property
    def is_mixed(self) -> bool:
        return bool(self.old and self.new)

    def __str__(self) -> str:
        return f"{self.new} of {self.old + self.new} nodes are on the new version"


def count(scaling_groups: Iterable[Mapping[str, Any]]) -> NodeCount | None:
    """EKS runs a launch template of its own, and each roll adds a version to it. None if the reply does not tell.

    The highest version counts as new, since a failed roll may point the Auto Scaling group back at the one before.
    """
    found = []
    for each in scaling_groups:
        mixed = each.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}).get("LaunchTemplateSpecification")
        nodes = [node for node in each.get("Instances", []) if not node["LifecycleState"].startswith("Terminated")]
        templates = [mixed or each.get("LaunchTemplate", {}), *(node.get("LaunchTemplate", {}) for node in nodes)]
        if not all(template.get("Version", "").isdecimal() for template in templates):
            return None
        numbers = [int(template["Version"]) for template in templates]
        newest = max(numbers)
        found.append((sum(number != newest for number in numbers[1:]), numbers[1:].count(newest)))
    return NodeCount(sum(old for old, _ in found), sum(new for _, new in found)) if found else None


class AutoScaling:
    OPERATIONS = ("DescribeAutoScalingGroups",)

    def __init__(self, client: Any) -> None:
        self._client = client

    def nodes(self, names: tuple[str, ...]) -> NodeCount | None:
        # Without names, the call would list every group of the account.
        if not names:
            return None
        return count(self._client.describe_auto_scaling_groups(AutoScalingGroupNames=names)["AutoScalingGroups"])
