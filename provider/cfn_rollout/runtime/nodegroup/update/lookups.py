"""What one step looks up, each thing once and only when asked."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.agent.questions import Question
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.aws.autoscaling import Capacity, NodeCount
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import AlarmState
from cfn_rollout.runtime.nodegroup.aws.ec2 import TemplateVersion
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.aws.update_scanner import UpdateScanner
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.phase import Operation
from cfn_rollout.runtime.protocol.resource import Context

T = TypeVar("T")


class Lookups:
    """The phases' Observation, and what the checks ask for."""

    def __init__(self, services: Services, context: Context, progress: Progress, *, hands_over: bool = False) -> None:
        self.services, self.name = services, progress.group
        self._scanner = UpdateScanner(services.eks, progress.group, progress)
        self._scaling_groups = progress.roll.scaling_groups
        self._known: dict[str, Any] = {}
        self._warnings: list[str] = []
        self._stack, self.is_create = context.stack, context.event.action == "Create"
        self.hands_over = hands_over
        self.holds_lock, self.time_limit = context.holds_lock, context.deadline.work
        self.for_work(progress)

    @property
    def operation(self) -> Operation:
        return self._stack.operation()

    def save(self, progress: Progress) -> Progress:
        """With what the lookups have learnt that the next step should know."""
        counting = progress.with_roll(scaling_groups=self._scaling_groups or progress.roll.scaling_groups)
        return self._scanner.save(counting).warn(*self._warnings)

    def for_work(self, progress: Progress) -> "Lookups":
        """Once the request is planned, it is known what matters."""
        self._since = progress.updates_since
        return self

    def forget_history(self) -> None:
        self._known.pop("history", None)

    def group(self) -> Group | None:
        return self._once("group", lambda: self.services.eks.group(self.name))

    def other_group(self, name: GroupName) -> Group | None:
        """None also for one that is going."""
        found = (
            self.group() if name == self.name else self._once(f"group {name}", lambda: self.services.eks.group(name))
        )
        return None if found is None or found.is_gone else found

    def capacity(self, group: Group) -> Capacity:
        return self._once(f"capacity {group.name}", lambda: self.services.auto_scaling.capacity(group.scaling_groups))

    def with_live_size(self, group: Group) -> Group:
        """A busy group may be rolling, and so keeps EKS's size. Nothing is changed until it is idle."""
        return group if group.is_busy else self.capacity(group).applied_to(group)

    def launch_failure(self, group: Group) -> str:
        return self.services.auto_scaling.launch_failure(group.scaling_groups)

    def update(self, update_id: str, group: GroupName | None = None) -> Update | None:
        update = self.services.eks.update(group or self.name, update_id)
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
            return self.if_permitted("control plane", lambda: self.services.eks.control_plane(self.name))

        return self._once("control plane", read)

    def template_version(self, version: str | None) -> TemplateVersion | None:
        live = self.group()
        return (
            self.services.templates.version(live.template_id, version)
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
        """None during an outage of Auto Scaling, which must not keep a roll or its alarms from being watched."""
        if not self._scaling_groups and (live := self.group()):
            self._scaling_groups = live.scaling_groups
        try:
            return self._once("nodes", lambda: self.services.auto_scaling.nodes(self._scaling_groups))
        except (ClientError, BotoCoreError) as error:
            if not aws.is_transient(error):
                raise
            return self._once("nodes", lambda: None)

    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]:
        return self._once(f"alarms {names}", lambda: self.services.cloudwatch.states(names))

    def firing_since(self, alarm: AlarmState, since: float) -> AlarmState | None:
        return self.services.cloudwatch.firing_since(alarm, since)

    def ask(self, question: Question[T]) -> T | Unavailable:
        return self._once(f"agent {question}", lambda: self.services.agent.ask(self.name.cluster, question))

    def recommended_release(self, parameter: str) -> str | None:
        return self.services.parameters.release(parameter)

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
