"""Launch template versions, and the one call that we make to EC2."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws

if TYPE_CHECKING:
    from types_boto3_ec2 import EC2Client


@dataclass(frozen=True)
class TemplateVersion:
    number: str
    description: str
    data: Mapping[str, Any] = field(repr=False)

    def launches_same_nodes_as(self, other: "TemplateVersion") -> bool:
        """Whether both launch the same nodes. An SSM alias can name another AMI each time."""
        is_alias = str(self.data.get("ImageId", "")).startswith("resolve:ssm:")
        return (self.data, self.description) == (other.data, other.description) and not is_alias


class LaunchTemplates:
    """Lives for one invocation, and asks for each version once."""

    OPERATIONS = ("DescribeLaunchTemplateVersions",)

    def __init__(self, client: "EC2Client") -> None:
        self._client = client
        self._known: dict[tuple[str, str], TemplateVersion | None] = {}

    def version(self, template_id: str, version: str) -> TemplateVersion | None:
        if (template_id, version) not in self._known:
            found = self._known[template_id, version] = self._describe(template_id, version)
            if found:
                self._known[template_id, found.number] = found
        return self._known[template_id, version]

    def _describe(self, template_id: str, version: str) -> TemplateVersion | None:
        try:
            reply = self._client.describe_launch_template_versions(LaunchTemplateId=template_id, Versions=[version])
        except ClientError as error:
            if "NotFound" in aws.error_code(error):
                return None
            raise
        for found in reply["LaunchTemplateVersions"]:
            description, data = found.get("VersionDescription", ""), found.get("LaunchTemplateData", {})
            return TemplateVersion(str(found["VersionNumber"]), description, data)
        return None
