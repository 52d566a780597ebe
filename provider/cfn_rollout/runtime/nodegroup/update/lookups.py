"""What one step looks up, each thing once and only when asked. A check that is not permitted is skipped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import releases, versions
from cfn_rollout.runtime.nodegroup.alarms import AlarmState, CloudWatch
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.launch_templates import LaunchTemplates, TemplateVersion
from cfn_rollout.runtime.nodegroup.nodes import AutoScaling, Capacity, NodeCount
from cfn_rollout.runtime.nodegroup.scan import UpdateScanner
from cfn_rollout.runtime.nodegroup.update.actions import Refusal
from cfn_rollout.runtime.nodegroup.update.goal import DRAIN
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.resource import Context

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    eks: Eks
    templates: LaunchTemplates
    auto_scaling: AutoScaling
    cloudwatch: CloudWatch
    parameters: releases.PublicParameters

    @classmethod
    def connect(cls) -> "Services":
        # Counting nodes is optional, so an endpoint that cannot be reached is not tried five times.
        auto_scaling = AutoScaling(aws.client("autoscaling", retries=False))
        others = auto_scaling, CloudWatch(aws.client("cloudwatch")), releases.PublicParameters(aws.client("ssm"))
        return cls(Eks(aws.client("eks")), LaunchTemplates(aws.client("ec2")), *others)


class Lookups:
    """The planner's Observation, and what pre-flight asks for."""

    def __init__(self, services: Services, context: Context, progress: Progress, *, hands_over: bool = False) -> None:
        self._services, self._name = services, progress.group
        self._scanner = UpdateScanner(services.eks, progress.group, progress)
        self._can_count_nodes, self._scaling_groups = progress.can_count_nodes, progress.scaling_groups
        self._known: dict[str, Any] = {}
        self._warnings: list[str] = []
        self.operation, self.is_create = context.stack.operation(), context.event.action == "Create"
        self.hands_over = hands_over
        self.holds_lock, self.time_limit = context.holds_lock, context.deadline.work
        self.refusal: Refusal | None = None
        self.for_work(progress)

    def save(self, progress: Progress) -> Progress:
        """With what the lookups have learnt that the next step should know."""
        counting = replace(
            progress,
            can_count_nodes=self._can_count_nodes,
            scaling_groups=self._scaling_groups or progress.scaling_groups,
        )
        return self._scanner.save(counting).warn(*self._warnings)

    def for_work(self, progress: Progress) -> "Lookups":
        """Once the request is opened, it is known what matters."""
        self._since = progress.updates_since
        self._must_count = progress.goal.takeover is not None and progress.goal.takeover.task == DRAIN
        return self

    def note_refusal(self, refusal: Refusal) -> None:
        self.refusal = refusal
        if refusal.is_busy:
            self._known.pop("history", None)

    def group(self) -> Group | None:
        return self._once("group", lambda: self._services.eks.group(self._name))

    def other_group(self, name: GroupName) -> Group | None:
        """None also for one that is going."""
        found = (
            self.group() if name == self._name else self._once(f"group {name}", lambda: self._services.eks.group(name))
        )
        return None if found is None or found.is_gone else found

    def capacity(self, group: Group) -> Capacity | None:
        """A drain cannot do without it. A size that is only carried over can."""

        def read() -> Capacity:
            return self._services.auto_scaling.capacity(group.scaling_groups)

        try:
            return self._once(f"capacity {group.name}", read)
        except (ClientError, BotoCoreError) as error:
            if self._must_count or (isinstance(error, ClientError) and aws.is_transient(error)):
                raise
            self.warn(f"The nodes of {group.name} were not waited for: {aws.describe_error(error)}")
            return None

    def launch_failure(self, group: Group) -> str:
        return (
            self.if_permitted("cause", lambda: self._services.auto_scaling.launch_failure(group.scaling_groups)) or ""
        )

    def update(self, update_id: str, group: GroupName | None = None) -> Update | None:
        update = self._services.eks.update(group or self._name, update_id)
        if not (update and update.is_running):
            # What was read while it ran is out of date.
            self._known.clear()
            self._scanner.forget(update_id)
        return update

    def history(self) -> UpdateHistory | None:
        """None only in a rollback, which must go on without it."""
        try:
            return self._once("history", lambda: self._scanner.history(self._since))
        except ClientError as error:
            if not (self.operation.is_rollback and aws.is_denied(error)):
                raise
            return self._once("history", lambda: None)

    def control_plane(self) -> ControlPlane | None:
        def read() -> ControlPlane | None:
            return self.if_permitted("control plane", lambda: self._services.eks.control_plane(self._name))

        return self._once("control plane", read)

    def template_version(self, version: str | None) -> TemplateVersion | None:
        live = self.group()
        return (
            self._services.templates.version(live.template_id, version)
            if live and live.template_id and version
            else None
        )

    def live_template_version(self) -> TemplateVersion | None:
        live = self.group()
        return (
            self.template_version(live.template_version)
            if live and not versions.is_alias(live.template_version)
            else None
        )

    def launch_same_nodes(self, one: str, other: str) -> bool:
        def compare() -> bool:
            first = self.template_version(one)
            second = first and self.template_version(other)
            return bool(first and second and first.launches_same_nodes_as(second))

        return one == other or (
            one.isdecimal() and other.isdecimal() and bool(self.if_permitted("launch template", compare))
        )

    def nodes(self) -> NodeCount | None:
        """Optional: a role or a VPC from before this call was added may not allow it."""
        if not self._can_count_nodes:
            return None
        if not self._scaling_groups and (live := self.group()):
            self._scaling_groups = live.scaling_groups
        try:
            return self._once("nodes", lambda: self._services.auto_scaling.nodes(self._scaling_groups))
        except (ClientError, BotoCoreError) as error:
            # An error reply that is transient shows that the call can work.
            self._can_count_nodes = isinstance(error, ClientError) and aws.is_transient(error)
            return self._once("nodes", lambda: None)

    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]:
        return self._once("alarms", lambda: self._services.cloudwatch.states(names))

    def recommended_release(self, parameter: str) -> str | None:
        return self._services.parameters.release(parameter)

    def if_permitted(self, subject: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ClientError as error:
            if not aws.is_denied(error):
                raise
            self.warn(f"The {subject} was not checked: the provider's role may not call {error.operation_name}.")
            return None

    def warn(self, *warnings: str) -> None:
        self._warnings += warnings

    def _once(self, subject: str, read: Callable[[], T]) -> T:
        if subject not in self._known:
            self._known[subject] = read()
        return cast(T, self._known[subject])
