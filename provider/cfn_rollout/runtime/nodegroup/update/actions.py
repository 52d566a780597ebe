"""What a phase is given, and what it can decide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cfn_rollout.runtime.agent.questions import A, Question
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.aws.autoscaling import Capacity, NodeCount
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import AlarmState
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group, GroupName
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll.steps import Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import USUAL_PAUSE
from cfn_rollout.runtime.protocol.phase import Operation


class Observation(Protocol):
    """What is known at one moment. Each method may cost a call, so a phase asks only for what it needs."""

    is_create: bool
    # Whether a next link carries on when the time is up.
    hands_over: bool
    # Only the waiter holds the lock, and so may start an update.
    holds_lock: bool
    # When this request must stop waiting.
    time_limit: float

    @property
    def operation(self) -> Operation: ...
    def group(self) -> Group | None: ...
    def other_group(self, name: GroupName) -> Group | None: ...
    def capacity(self, group: Group) -> Capacity: ...
    def with_live_size(self, group: Group) -> Group: ...
    def launch_failure(self, group: Group) -> str: ...
    def update(self, update_id: str, group: GroupName | None = None) -> Update | None: ...
    def history(self) -> UpdateHistory | None: ...
    def control_plane(self) -> ControlPlane | None: ...
    def launch_same_nodes(self, one: str, other: str) -> bool: ...
    def nodes(self) -> NodeCount | None: ...
    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]: ...
    def firing_since(self, alarm: AlarmState, since: float) -> AlarmState | None: ...
    def ask(self, question: Question[A]) -> A | Unavailable: ...


@dataclass(frozen=True)
class Refusal:
    """EKS would not make a change."""

    cause: str
    is_busy: bool = False
    is_denied: bool = False


class Writer(Protocol):
    def start(self, step: Step, attempt: Sequence[object]) -> Update | Refusal:
        """Two calls with the same `attempt` start one update."""

    def tag(self, group: Group, tags: Mapping[str, str]) -> Refusal | None: ...
    def ask(self, question: Question[A]) -> A | Unavailable: ...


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


Decision = Proceed | Wait | Finish | Fail


@dataclass(frozen=True)
class Change(ABC):
    """An action that writes to AWS. It carries its own effect, so the executor need not know its kind."""

    progress: Progress

    @abstractmethod
    def perform(self, writer: Writer, now: float) -> Decision: ...


Action = Decision | Change


@dataclass(frozen=True)
class Moment:
    progress: Progress
    seen: Observation
    now: float

    def wait_for_waiter(self) -> Wait | None:
        """Only the waiter changes anything, and only in time."""
        may_act = self.seen.holds_lock and self.now < self.seen.time_limit
        return None if may_act else Wait(replace(self.progress, waiting_for=""))


@dataclass(frozen=True)
class Situation(Moment):
    """What each phase decides from."""

    live: Group
    # In a rollback, only what undoes the failed deploy's own updates.
    goal: Goal
    # All that the group lacks, and of that what this request is to start.
    lacking: list[Step]
    ahead: list[Step]

    @property
    def rolls(self) -> list[Step]:
        return [step for step in self.ahead if step.is_roll]
