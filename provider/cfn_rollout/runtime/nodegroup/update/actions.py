"""What the planner is given, and what it can decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cfn_rollout.runtime.nodegroup.alarms import AlarmState
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group
from cfn_rollout.runtime.nodegroup.nodes import NodeCount
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.steps import Step
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.protocol.deadline import USUAL_PAUSE


@dataclass(frozen=True)
class Refusal:
    """EKS would not start a step."""

    step: Step
    cause: str
    is_busy: bool = False


class Observation(Protocol):
    """What is known at one moment. Each method may cost a call, so the plan asks only for what it needs."""

    is_rollback: bool
    # Only the waiter holds the lock, and so may start an update.
    holds_lock: bool
    # When this request must stop waiting.
    time_limit: float
    # EKS's reply to the last Start, if it refused.
    refusal: Refusal | None

    def group(self) -> Group | None: ...

    def update(self, update_id: str) -> Update | None: ...

    def history(self) -> UpdateHistory | None: ...

    def control_plane(self) -> ControlPlane | None: ...

    def launches_same_nodes(self, template_version: str) -> bool: ...

    def nodes(self) -> NodeCount | None: ...

    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]: ...


@dataclass(frozen=True)
class Start:
    progress: Progress
    step: Step


@dataclass(frozen=True)
class Adopt:
    """Follow an update that is there already. `progress.running` names it."""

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


Action = Start | Adopt | Wait | Finish | Fail
