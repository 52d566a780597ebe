"""Where the work stands, between polls and between the links of a chain. Each feature keeps its own part."""

from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime.agent.questions import Blocker
from cfn_rollout.runtime.codec import INLINE
from cfn_rollout.runtime.nodegroup.aws.update_scanner import Scanning
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.progress_line import ProgressLine
from cfn_rollout.runtime.nodegroup.replacement.state import ReplacementState
from cfn_rollout.runtime.nodegroup.update.gate.state import GateState
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.handover.state import HandoverState
from cfn_rollout.runtime.nodegroup.update.pods import messages as pod_messages
from cfn_rollout.runtime.nodegroup.update.pods.state import PodState
from cfn_rollout.runtime.nodegroup.update.roll.state import RollState
from cfn_rollout.runtime.protocol.answer import clip

# With this and the largest Continuation, an answer still fits into 4096 bytes beside the longest ids.
_LARGEST_WARNINGS = 700


@dataclass(frozen=True)
class Progress(Scanning):
    group: GroupName
    began: float
    goal: Goal = field(default_factory=Goal)
    # What is being waited for, in words, and since when.
    waiting_for: str = ""
    waiting_since: float | None = None
    # When a bake, or the pause before a retry, ends.
    resumes_at: float = 0
    is_finished: bool = False
    warnings: tuple[str, ...] = ()
    # The attributes as last read from the group.
    live: dict[str, str] = field(default_factory=dict)

    roll: RollState = field(default=RollState(), metadata=INLINE)
    gate: GateState = field(default=GateState(), metadata=INLINE)
    handover: HandoverState = field(default_factory=HandoverState, metadata=INLINE)
    replacement: ReplacementState = field(default=ReplacementState(), metadata=INLINE)
    # None until the agent has been asked.
    pods: PodState | None = None

    def with_goal(self, **changes: Any) -> "Progress":
        return replace(self, goal=replace(self.goal, **changes))

    def with_roll(self, **changes: Any) -> "Progress":
        return replace(self, roll=replace(self.roll, **changes))

    def with_gate(self, **changes: Any) -> "Progress":
        return replace(self, gate=replace(self.gate, **changes))

    def with_handover(self, **changes: Any) -> "Progress":
        return replace(self, handover=replace(self.handover, **changes))

    def with_replacement(self, **changes: Any) -> "Progress":
        return replace(self, replacement=replace(self.replacement, **changes))

    def warn(self, *warnings: str | None) -> "Progress":
        merged = dict.fromkeys(
            clip(warning, _LARGEST_WARNINGS // 2) for warning in (*self.warnings, *warnings) if warning
        )
        return replace(self, warnings=tuple(merged))

    def finished(self) -> "Progress":
        """Only what the answer needs, and what later links pass on."""
        return Progress(
            self.group,
            self.began,
            # A size that was carried over is looked at once more by the last link.
            Goal(replacement=self.goal.replacement if self.replacement.is_carried else None, keeps_nodes=True),
            is_finished=True,
            warnings=self.warnings,
            roll=RollState(done=self.roll.done),
            gate=GateState(record=self.gate.record),
            handover=HandoverState(reported=self.attributes, declared=self.handover.declared),
        )

    @property
    def attributes(self) -> dict[str, str]:
        return {**self.live, **self.handover.reported, **(self.gate.record.passed if self.gate.record else {})}

    @property
    def watches_alarms(self) -> bool:
        return self.gate.is_in_force and bool(self.goal.alarms)

    @property
    def updates_since(self) -> float:
        """From when on the group's updates matter: a rollback and a new try look back to the start of the deploy."""
        failed = self.goal.undone or self.goal.retried
        return min(self.began, (failed and failed.began) or self.began)

    @property
    def summary(self) -> str:
        """Where the work stands, in words."""
        running, steps, moved = self.roll.running, self.roll.ahead, self.replacement.moved
        if running is None or running.kind is None:
            now = f"Waiting for {self._awaited}."
        else:
            number = len(self.roll.done) + 1
            now = f"Step {number} of {number + len(steps)}, {running.title}, is running as update {running.update_id}."
        ahead = f" Still to start: {'; '.join(steps)}." if steps else ""
        drained = f" {moved}." if moved else ""
        blocked = f" {pod_messages.blockers(self._blockers)}" if self._blockers else ""
        return f"{self.group}: {now}{running.replaced if running else ''}{drained}{blocked}{ahead}"

    @property
    def line(self) -> ProgressLine:
        return replace(self._line_of_nodes, blockers=self._blockers)

    @property
    def _blockers(self) -> tuple[Blocker, ...]:
        return self.pods.blockers if self.pods else ()

    @property
    def _line_of_nodes(self) -> ProgressLine:
        running, group = self.roll.running, str(self.group)
        if moved := self.replacement.moved:
            return ProgressLine(group, self.waiting_for, moved.total, moved.old_group, moved.count, moved.are_empty)
        if running and running.kind:
            return ProgressLine(group, total_nodes=None if running.old_nodes is None else running.total_nodes)
        line = ProgressLine(group, self._awaited)
        if self.resumes_at and not (running or self.roll.blocked_tries):
            return replace(line, bake_began=self.resumes_at - self.goal.bake_seconds, bake_ends=self.resumes_at)
        return line

    @property
    def _awaited(self) -> str:
        if self.roll.running:
            return f"update {self.roll.running.update_id}, which was running already"
        return self.waiting_for or "the next step to start"

    @property
    def warnings_text(self) -> str:
        return clip(" ".join(self.warnings), _LARGEST_WARNINGS)
