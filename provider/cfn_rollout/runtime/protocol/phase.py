"""What a stack is doing. Requests do not say, yet a Delete in cleanup and one in a rollback mean opposite things."""

from dataclasses import dataclass, field
from enum import StrEnum


class Phase(StrEnum):
    FORWARD = "forward"
    ROLLBACK = "rollback"
    DELETION = "deletion"
    IDLE = "idle"


@dataclass(frozen=True)
class Operation:
    """One direction of one deploy."""

    id: str
    phase: str
    # With rollback disabled, a failed resource alone may be rolled back, and the stack's status does not show that.
    is_of_one_resource: bool = field(default=False, compare=False)

    @property
    def is_rollback(self) -> bool:
        return self.phase == Phase.ROLLBACK


class Stale(Exception):
    def __init__(self, status: str) -> None:
        super().__init__(
            f"This request belongs to a stack operation that is over or was cancelled (the stack is {status}), "
            "so nothing more was started. If the change is still wanted, deploy again."
        )


class NotShownYet(Exception):
    """CloudFormation's reads are eventually consistent, and these are behind."""

    def __init__(self, shown: str) -> None:
        super().__init__(f"CloudFormation does not show this request's stack operation yet. It shows {shown}.")


def phase_of(status: str, root_status: str | None = None) -> Phase:
    """A nested stack is also deleted when its parent cleans up or rolls back, and only the root shows which."""
    if not status.endswith("_IN_PROGRESS") or status == "REVIEW_IN_PROGRESS":
        return Phase.IDLE
    root = phase_of(root_status) if root_status else Phase.IDLE
    if "ROLLBACK" in status:
        return Phase.ROLLBACK
    if root is Phase.ROLLBACK and status != "DELETE_IN_PROGRESS":
        # It still goes forward, but its deploy is lost. Its own rollback will follow.
        return Phase.IDLE
    if root is not Phase.IDLE:
        return root
    return Phase.DELETION if status == "DELETE_IN_PROGRESS" else Phase.FORWARD


def can_send(action: str, phase: Phase, status: str) -> bool:
    """Whether a stack in this state sends such a request at all."""
    if phase is Phase.IDLE:
        return False
    if action == "Delete":
        return True
    if "CLEANUP" in status or status == "DELETE_IN_PROGRESS":
        return False
    return phase is Phase.FORWARD or (phase is Phase.ROLLBACK and action == "Update")
