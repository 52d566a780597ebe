"""What the planner is given, and what it can decide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cfn_rollout.runtime.nodegroup.alarms import AlarmState
from cfn_rollout.runtime.nodegroup.drain_tag import DrainTag
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.nodes import Capacity, NodeCount
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.steps import Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import USUAL_PAUSE
from cfn_rollout.runtime.protocol.phase import Operation


@dataclass(frozen=True)
class Refusal:
    """EKS would not start a step."""

    step: Step
    cause: str
    is_busy: bool = False
    is_denied: bool = False


class Observation(Protocol):
    """What is known at one moment. Each method may cost a call, so the planner asks only for what it needs."""

    operation: Operation
    is_create: bool
    # Whether a next link takes over when the time is up.
    hands_over: bool
    # Only the waiter holds the lock, and so may start an update.
    holds_lock: bool
    # When this request must stop waiting.
    time_limit: float
    # EKS's reply to the last Start, if it refused.
    refusal: Refusal | None

    def group(self) -> Group | None: ...

    def other_group(self, name: GroupName) -> Group | None: ...
    def capacity(self, group: Group) -> Capacity | None: ...
    def launch_failure(self, group: Group) -> str: ...
    def update(self, update_id: str, group: GroupName | None = None) -> Update | None: ...

    def history(self) -> UpdateHistory | None: ...

    def control_plane(self) -> ControlPlane | None: ...

    def launch_same_nodes(self, one: str, other: str) -> bool: ...

    def nodes(self) -> NodeCount | None: ...

    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]: ...


@dataclass(frozen=True)
class Start:
    progress: Progress
    step: Step


@dataclass(frozen=True)
class WriteRecord:
    progress: Progress


@dataclass(frozen=True)
class TagOldGroup:
    progress: Progress
    group: Group
    had: DrainTag


@dataclass(frozen=True)
class Proceed:
    """Decide again, from here."""

    progress: Progress


@dataclass(frozen=True)
class Wait:
    progress: Progress
    # The longer ago, the later the next poll. None polls as soon as the waiter runs.
    since: float | None = None
    longest_pause: int = USUAL_PAUSE


@dataclass(frozen=True)
class Finish:
    """Answer SUCCESS. Unless `progress.is_finished`, the rest is left to the next link."""

    progress: Progress


@dataclass(frozen=True)
class Fail:
    reason: str


Action = Start | WriteRecord | TagOldGroup | Proceed | Wait | Finish | Fail


@dataclass(frozen=True)
class Situation:
    """What each phase of the planner decides from."""

    progress: Progress
    seen: Observation
    now: float
    live: Group
    # In a rollback, only what undoes the failed deploy's own updates.
    goal: Goal
    # All that the group lacks, and of that what this request is to start.
    lacking: list[Step]
    ahead: list[Step]

    @property
    def rolls(self) -> list[Step]:
        return [step for step in self.ahead if step.is_roll]

    def wait_for_waiter(self) -> Wait | None:
        """Only the waiter changes anything, and only in time."""
        may_act = self.seen.holds_lock and self.now < self.seen.time_limit
        return None if may_act else Wait(replace(self.progress, waiting_for=""))
