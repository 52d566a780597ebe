"""A node group's name, and the group as EKS shows it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime.nodegroup import estimates
from cfn_rollout.runtime.problems import Problems

_NAME = r"[0-9A-Za-z][A-Za-z0-9_-]{0,99}"
_GROUP_FORMS = (
    re.compile(rf"(?:(?P<cluster>{_NAME})/)?(?P<name>{_NAME})"),
    re.compile(rf"arn:[^:]+:eks:[^:]*:[^:]*:nodegroup/(?P<cluster>{_NAME})/(?P<name>{_NAME})/[^/]+"),
)
_CLUSTER = re.compile(rf"(?:arn:[^:]+:eks:[^:]*:[^:]*:cluster/)?({_NAME})")
_PHYSICAL_ID = "nodegroup/v1/"

LIVE_ATTRIBUTES = ("Version", "ReleaseVersion", "LaunchTemplateVersion")


@dataclass(frozen=True)
class GroupName:
    cluster: str
    name: str

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"

    @property
    def physical_id(self) -> str:
        return _PHYSICAL_ID + str(self)

    @classmethod
    def from_reference(cls, reference: str | None) -> "GroupName | None":
        """From a native Ref, an ARN, or a physical id of ours."""
        cluster, name = split_reference((reference or "").removeprefix(_PHYSICAL_ID))
        return cls(cluster, name) if cluster and name else None


def split_reference(reference: str) -> tuple[str | None, str | None]:
    """The cluster and the group in a name, a native Ref or an ARN."""
    for form in _GROUP_FORMS:
        if match := form.fullmatch(reference.strip()):
            return match["cluster"], match["name"]
    return None, None


def cluster_name(reference: str) -> str | None:
    match = _CLUSTER.fullmatch(reference.strip())
    return match[1] if match else None


def read_name(given: Mapping[str, Any], problems: Problems, otherwise: str = "") -> GroupName | None:
    """From the properties NodegroupName and ClusterName. `otherwise` says what else the type takes."""
    within, name = split_reference(given.get("nodegroupName", ""))
    cluster = cluster_name(given.get("clusterName", ""))
    if name is None and not problems.within("NodegroupName"):
        wanted = "the group's name, its Ref (cluster/name) or its ARN"
        missing = f"required: {wanted}. {otherwise}"
        problems.add(("NodegroupName",), f"expected {wanted}." if "nodegroupName" in given else missing)
    if "clusterName" in given and cluster is None:
        problems.add(("ClusterName",), "expected the cluster's name or its ARN.")
    elif cluster and within and cluster != within:
        problems.add(("ClusterName",), f"is {cluster}, but NodegroupName names a group of {within}. Leave it out.")
    elif name and not (cluster or within or problems.within("ClusterName")):
        problems.add(("ClusterName",), "required, unless NodegroupName is the group's Ref (cluster/name) or ARN.")
    owner = within or cluster
    return GroupName(owner, name) if owner and name else None


def read_logical_id(given: Mapping[str, Any], problems: Problems) -> str | None:
    logical_id: str | None = given.get("nodegroupLogicalId")
    if logical_id and not re.fullmatch(r"[A-Za-z0-9]{1,255}", logical_id):
        problems.add(("NodegroupLogicalId",), "expected the group's logical id as a plain string, not a Ref to it.")
    return logical_id


def place_of(reference: str) -> str | None:
    """An ARN's region:account. None for a name."""
    return ":".join(reference.split(":")[3:5]) or None


@dataclass(frozen=True)
class Group:
    name: GroupName
    status: str
    ami_type: str
    minor: str
    release: str
    template_id: str | None = None
    template_name: str | None = None
    template_version: str | None = None
    # DescribeNodegroup's whole reply, for the config and the health issues.
    described: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # EKS's own copy of the size, once `described` has that of Auto Scaling in its place.
    lagging_size: int | None = None

    @classmethod
    def read(cls, name: GroupName, described: Mapping[str, Any]) -> "Group":
        template = described.get("launchTemplate", {})
        versions = (described.get(key, "") for key in ("status", "amiType", "version", "releaseVersion"))
        status, ami_type, minor, release = versions
        identity = template.get("id"), template.get("name"), template.get("version")
        return cls(name, status, ami_type, minor, release, *identity, described)

    @property
    def has_custom_ami(self) -> bool:
        return self.ami_type == "CUSTOM"

    @property
    def instance_types(self) -> list[str]:
        return list(self.described.get("instanceTypes", []))

    @property
    def scaling_groups(self) -> tuple[str, ...]:
        return tuple(each["name"] for each in self.described.get("resources", {}).get("autoScalingGroups", []))

    @property
    def sizes(self) -> Mapping[str, int]:
        """minSize, maxSize and desiredSize."""
        return dict(self.described.get("scalingConfig", {}))

    @property
    def pace(self) -> Mapping[str, Any]:
        return dict(self.described.get("updateConfig", {}))

    def at_once(self, nodes: int) -> int:
        """How many of so many nodes may go at a time."""
        return estimates.batch_size(nodes, self.pace.get("maxUnavailable"), self.pace.get("maxUnavailablePercentage"))

    @property
    def is_busy(self) -> bool:
        """DEGRADED is not busy: it can last for ever."""
        return self.status in ("CREATING", "UPDATING")

    @property
    def is_gone(self) -> bool:
        return self.status in ("DELETING", "DELETE_FAILED", "CREATE_FAILED")

    @property
    def arn(self) -> str:
        return str(self.described.get("nodegroupArn", ""))

    @property
    def place(self) -> str | None:
        return place_of(self.arn)

    @property
    def tags(self) -> Mapping[str, str]:
        return dict(self.described.get("tags", {}))

    @property
    def created(self) -> float:
        return float(self.described["createdAt"].timestamp()) if "createdAt" in self.described else 0

    @property
    def health(self) -> str:
        issues = self.described.get("health", {}).get("issues", [])
        return "; ".join(f"{issue.get('code')}: {issue.get('message')}" for issue in issues)

    def with_size(self, size: int) -> "Group":
        described = {**self.described, "scalingConfig": {**self.sizes, "desiredSize": size}}
        lagging = self.sizes["desiredSize"] if self.lagging_size is None else self.lagging_size
        return replace(self, described=described, lagging_size=lagging)

    def running(self, values: Mapping[str, str]) -> "Group":
        """As it would be with these version fields."""
        minor, release, template_version = ({**self.attributes, **values}[name] for name in LIVE_ATTRIBUTES)
        return replace(self, minor=minor, release=release, template_version=template_version or None)

    @property
    def attributes(self) -> dict[str, str]:
        return dict(zip(LIVE_ATTRIBUTES, (self.minor, self.release, self.template_version or ""), strict=True))


@dataclass(frozen=True)
class ControlPlane:
    minor: str
    is_busy: bool
