"""The calls that we make to EKS."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.update.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.records import digest

if TYPE_CHECKING:
    from types_boto3_eks import EKSClient

_LOOKS_PER_SURVEY = 100


@dataclass(frozen=True)
class Survey:
    # Updates that still run, or were made since the given time.
    recent: tuple[Update, ...]
    # Fingerprints of the others, which need no second look.
    past: tuple[str, ...]
    is_complete: bool

    @property
    def running(self) -> Update | None:
        return next((update for update in self.recent if update.is_running), None)


class Eks:
    READS = ("DescribeCluster", "DescribeNodegroup", "DescribeUpdate", "ListUpdates")
    WRITES = ("UpdateNodegroupConfig", "UpdateNodegroupVersion")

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

    def survey(self, name: GroupName, since: float, past: Collection[str]) -> Survey:
        """ListUpdates gives only ids, in no order, so every update has to be looked at once."""
        pages = self._client.get_paginator("list_updates").paginate(name=name.cluster, nodegroupName=name.name)
        known = set(past)
        unknown = [listed for page in pages for listed in page["updateIds"] if digest(listed, 8) not in known]
        recent = []
        for update_id in unknown[:_LOOKS_PER_SURVEY]:
            update = self.update(name, update_id)
            if update and (update.is_running or update.created >= since):
                recent.append(update)
            elif update:
                known.add(digest(update_id, 8))
        is_complete = len(unknown) <= _LOOKS_PER_SURVEY or len(known) == len(past)
        return Survey(tuple(recent), tuple(sorted(known)), is_complete)

    def start(self, name: GroupName, step: Step, token: str) -> Update:
        call = (
            self._client.update_nodegroup_config if step.kind is Kind.CONFIG else self._client.update_nodegroup_version
        )
        reply = call(clusterName=name.cluster, nodegroupName=name.name, clientRequestToken=token, **step.request)
        return Update.read(reply["update"])

    def _find(self, operation: str, **arguments: str) -> Mapping[str, Any] | None:
        try:
            return cast(Mapping[str, Any], getattr(self._client, operation)(**arguments))
        except ClientError as error:
            if aws.error_code(error) == "ResourceNotFoundException":
                return None
            raise
