"""The calls that we make to EKS."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.updates import Update

if TYPE_CHECKING:
    from types_boto3_eks import EKSClient


class Eks:
    READS = ("DescribeCluster", "DescribeNodegroup", "DescribeUpdate", "ListUpdates")
    WRITES = ("TagResource", "UpdateNodegroupConfig", "UpdateNodegroupVersion")

    def __init__(self, client: "EKSClient") -> None:
        self._client = client

    def group(self, name: GroupName) -> Group | None:
        reply = self._find("describe_nodegroup", clusterName=name.cluster, nodegroupName=name.name)
        return Group.read(name, reply["nodegroup"]) if reply else None

    def control_plane(self, name: GroupName) -> ControlPlane:
        cluster = self._client.describe_cluster(name=name.cluster)["cluster"]
        return ControlPlane(cluster["version"], cluster["status"] in ("CREATING", "UPDATING"))

    def update(self, name: GroupName, update_id: str) -> Update | None:
        reply = self._find("describe_update", name=name.cluster, nodegroupName=name.name, updateId=update_id)
        return Update.read(reply["update"]) if reply else None

    def update_ids(self, name: GroupName, token: str | None) -> tuple[list[str], str | None]:
        """One page, and the token for the next."""
        onward: dict[str, Any] = {"nextToken": token} if token else {}
        page = self._client.list_updates(name=name.cluster, nodegroupName=name.name, **onward)
        return page["updateIds"], page.get("nextToken") or None

    def start(self, name: GroupName, request: Mapping[str, Any], token: str, *, is_config: bool) -> Update:
        call = self._client.update_nodegroup_config if is_config else self._client.update_nodegroup_version
        reply = call(clusterName=name.cluster, nodegroupName=name.name, clientRequestToken=token, **request)
        return Update.read(reply["update"])

    def tag(self, group: Group, tags: Mapping[str, str]) -> None:
        self._client.tag_resource(resourceArn=group.arn, tags=tags)

    def _find(self, operation: str, **arguments: str) -> Mapping[str, Any] | None:
        try:
            return cast(Mapping[str, Any], getattr(self._client, operation)(**arguments))
        except ClientError as error:
            if aws.error_code(error) == "ResourceNotFoundException":
                return None
            raise
