"""What a deploy touches outside its stack. Each thing is read once, and kept."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.live import wrong_revision
from cfn_rollout.live.read_only import Clients
from cfn_rollout.live.stack import LiveStack
from cfn_rollout.live.wrong_revision import WrongRevision
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.nodegroup.aws.autoscaling import AutoScaling
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import MOST_ALARMS, AlarmState, CloudWatch
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement import tags

T = TypeVar("T")


@dataclass(frozen=True)
class Export:
    value: str
    stack_id: str


class LiveAccount:
    def __init__(self, client: Clients, *, rides_out_faults: bool = False) -> None:
        """With `rides_out_faults`, a passing fault of a call that has worked is left to the caller, to try again."""
        self.client, self._rides_out_faults = client, rides_out_faults
        self.groups: dict[GroupName, Group | None] = {}
        self.node_counts: dict[GroupName, int] = {}
        self.control_planes: dict[str, ControlPlane | None] = {}
        # Each one's versions, oldest first, by its id.
        self.launch_templates: dict[str, list[Mapping[str, Any]]] = {}
        self.revisions: dict[str, list[Mapping[str, Any]]] = {}
        self.alarms: dict[str, AlarmState] = {}
        self.parameters: dict[str, str | None] = {}
        # The calls that were denied or could not be made, as IAM names them.
        self.unread: dict[str, None] = {}
        self._worked: set[str] = set()
        self._exports: dict[str, Export] | None = None

    def optional(self, action: str, read: Callable[[], T | None]) -> T | None:
        """None if it cannot be read. Such a call is not made again."""
        try:
            found = None if action in self.unread else read()
        except (ClientError, BotoCoreError) as error:
            if not (
                aws.is_denied(error)
                or (aws.is_transient(error) and not (self._rides_out_faults and action in self._worked))
            ):
                raise
            self.unread[action] = None
            return None
        self._worked.add(action)
        return found

    def group(self, name: GroupName) -> Group | None:
        if name not in self.groups:
            live = self.groups[name] = self.optional(
                "eks:DescribeNodegroup", lambda: Eks(self.client("eks")).group(name)
            )
            if live:
                live = self.groups[name] = self.with_live_size(live)
                self.node_counts[name] = self._count_nodes(live)
                self.launch_template(live.template_id)
                # The handler follows a drain's tags in both directions.
                for other in filter(None, (*tags.sources_of(live), tags.target_of(live))):
                    self.group(other)
        self.control_plane(name.cluster)
        return self.groups[name]

    def with_live_size(self, live: Group) -> Group:
        """EKS's copy lags. A busy group keeps it, since a roll adds nodes of its own."""

        def read() -> Group:
            return AutoScaling(self.client("autoscaling")).capacity(live.scaling_groups).applied_to(live)

        return live if live.is_busy else self.optional("autoscaling:DescribeAutoScalingGroups", read) or live

    def control_plane(self, cluster: str) -> ControlPlane | None:
        def read() -> ControlPlane | None:
            return _unless_missing(lambda: Eks(self.client("eks")).control_plane(GroupName(cluster, "")))

        if cluster not in self.control_planes:
            self.control_planes[cluster] = self.optional("eks:DescribeCluster", read)
        return self.control_planes[cluster]

    def launch_template(self, template_id: str | None, name: str | None = None) -> list[Mapping[str, Any]]:
        for known_id, versions in self.launch_templates.items():
            if known_id == template_id or (not template_id and versions[0]["LaunchTemplateName"] == name):
                return versions
        if not (template_id or name):
            return []

        def read() -> list[Mapping[str, Any]]:
            which = {"LaunchTemplateId": template_id} if template_id else {"LaunchTemplateName": name}
            pages = self.client("ec2").get_paginator("describe_launch_template_versions").paginate(**which)
            found = [version for page in pages for version in page["LaunchTemplateVersions"]]
            return sorted(found, key=lambda version: version["VersionNumber"])

        versions = self.optional("ec2:DescribeLaunchTemplateVersions", lambda: _unless_missing(read)) or []
        if versions:
            self.launch_templates[versions[0]["LaunchTemplateId"]] = versions
        return versions

    def job_definition(self, name: str) -> list[Mapping[str, Any]]:
        """Its ACTIVE revisions."""
        if name not in self.revisions:
            batch = Batch(self.client("batch"), self.client("batch"))
            self.revisions[name] = (
                self.optional("batch:DescribeJobDefinitions", lambda: [*batch.describe_active(name)]) or []
            )
        return self.revisions[name]

    def wrong_revisions(self, stack: LiveStack, physical_ids: Mapping[str, str]) -> dict[str, WrongRevision]:
        """By name. `physical_ids` are those of the stack's job definitions."""
        is_at_rest = stack.is_deployed and stack.status.endswith("_COMPLETE")
        names = sorted({each.name for each in map(ownership.from_arn, physical_ids.values()) if each and is_at_rest})
        found = {
            name: wrong_revision.in_stack(stack.id, physical_ids, self.job_definition(name), time.time())
            for name in names
        }
        return {name: wrong for name, wrong in found.items() if wrong}

    def read_alarms(self, names: Iterable[str]) -> None:
        new = [name for name in dict.fromkeys(names) if name not in self.alarms]

        def read() -> None:
            for start in range(0, len(new), MOST_ALARMS):
                states = CloudWatch(self.client("cloudwatch")).states(new[start : start + MOST_ALARMS])
                self.alarms |= {each.name: each for each in states}

        self.optional("cloudwatch:DescribeAlarms", read)
        self.alarms |= {name: AlarmState(name, "OK") for name in new if name not in self.alarms}

    def parameter(self, name: str) -> str | None:
        def read() -> str:
            return str(self.client("ssm").get_parameter(Name=name)["Parameter"]["Value"])

        if name not in self.parameters:
            self.parameters[name] = self.optional("ssm:GetParameter", lambda: _unless_missing(read))
        return self.parameters[name]

    def exports(self) -> Mapping[str, Export]:
        def read() -> dict[str, Export]:
            pages = self.client("cloudformation").get_paginator("list_exports").paginate()
            listed = (each for page in pages for each in page.get("Exports", []))
            return {each["Name"]: Export(each["Value"], each["ExportingStackId"]) for each in listed}

        if self._exports is None:
            self._exports = self.optional("cloudformation:ListExports", read) or {}
        return self._exports

    def _count_nodes(self, live: Group) -> int:
        def read() -> int | None:
            count = AutoScaling(self.client("autoscaling")).nodes(live.scaling_groups)
            return count.old + count.new if count else None

        counted = self.optional("autoscaling:DescribeAutoScalingGroups", read)
        return int(live.described.get("scalingConfig", {}).get("desiredSize", 0)) if counted is None else counted


def _unless_missing(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ClientError as error:
        if "NotFound" in aws.error_code(error) or "Malformed" in aws.error_code(error):
            return None
        raise
