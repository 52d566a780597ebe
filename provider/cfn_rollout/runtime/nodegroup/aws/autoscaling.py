"""How many of a group's nodes are replaced, or in service. And the calls that we make to Auto Scaling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime.nodegroup.group import Group


@dataclass(frozen=True)
class NodeCount:
    old: int
    new: int

    @property
    def is_mixed(self) -> bool:
        return bool(self.old and self.new)

    def __str__(self) -> str:
        return f"{self.new} of {self.old + self.new} nodes are on the new version"


@dataclass(frozen=True)
class Capacity:
    # None for a group that has no Auto Scaling group yet.
    desired: int | None
    in_service: int
    # With those that are starting, and those that are leaving.
    present: int
    # Those of its subnets.
    zones: tuple[str, ...] = ()

    def applied_to(self, group: Group) -> Group:
        """EKS copies the size from Auto Scaling only now and then. Not for a roll, which adds nodes of its own."""
        return group if self.desired is None else group.with_size(min(self.desired, group.sizes["maxSize"]))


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
    OPERATIONS = ("DescribeAutoScalingGroups", "DescribeScalingActivities")

    def __init__(self, client: Any) -> None:
        self._client = client

    def nodes(self, names: tuple[str, ...]) -> NodeCount | None:
        return count(self._groups(names))

    def capacity(self, names: tuple[str, ...]) -> Capacity:
        groups = self._groups(names)
        states = [node["LifecycleState"] for each in groups for node in each.get("Instances", [])]
        # Those of a warm pool are stopped, or wait outside the cluster.
        return Capacity(
            sum(each["DesiredCapacity"] for each in groups) if groups else None,
            states.count("InService"),
            sum(not each.startswith(("Terminated", "Warmed")) for each in states),
            tuple(sorted({zone for each in groups for zone in each.get("AvailabilityZones", [])})),
        )

    def launch_failure(self, names: tuple[str, ...]) -> str:
        """Why the newest launch that failed did so. Empty if none has lately."""
        replies = (self._client.describe_scaling_activities(AutoScalingGroupName=name, MaxRecords=20) for name in names)
        failed = (
            each for reply in replies for each in reply["Activities"] if each["StatusCode"] in ("Failed", "Cancelled")
        )
        return next((str(each.get("StatusMessage", "")) for each in failed), "")

    def _groups(self, names: tuple[str, ...]) -> list[Mapping[str, Any]]:
        # Without names, the call would list every group of the account.
        return (
            self._client.describe_auto_scaling_groups(AutoScalingGroupNames=names)["AutoScalingGroups"] if names else []
        )
