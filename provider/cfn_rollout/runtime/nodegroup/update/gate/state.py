"""How far a request has come through its gate."""

from dataclasses import dataclass, field
from enum import StrEnum

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.nodegroup.update.gate.record import GateRecord


class Unsaved(StrEnum):
    """Why the record has yet to be written to the group's tag."""

    # The request asks for versions, and has changed nothing yet.
    BEFORE_CHANGES = "opening"
    RESULT = "result"


@dataclass(frozen=True)
class GateState:
    # The alarms are watched, and a bake is to come.
    is_in_force: bool = field(default=False, metadata=stored_as("is_gated"))
    # None for a chain without a gate.
    record: GateRecord | None = None
    unsaved_record: str = ""
    # The version fields that will have passed when the bake ends.
    baked: dict[str, str] | None = None
    # When the alarms were last read.
    watched_at: float = 0
    # The group had no node in service when its last bake began or ended, so that passed nothing.
    was_empty: bool = False
