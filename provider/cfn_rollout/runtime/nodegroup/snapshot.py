"""A group's version fields as a guard found them. The value travels in the first link's Triggers. Pure."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from cfn_rollout.runtime import records
from cfn_rollout.runtime.nodegroup.group import GroupName

_FAMILY = "snapshot/"
_FORMAT = _FAMILY + "v1/"


@dataclass(frozen=True)
class Snapshot:
    # When the guard was asked, which tells the deploy.
    taken: float
    # Makes the value change with every Update, so that CloudFormation calls the next guard.
    request: str
    group: GroupName | None = None
    # Version, ReleaseVersion and LaunchTemplateVersion. Empty without a group, and in a rollback.
    values: dict[str, str] = field(default_factory=dict)

    def encode(self) -> str:
        return _FORMAT + base64.urlsafe_b64encode(records.compact(records.dump(self)).encode()).decode()

    @classmethod
    def decode(cls, text: str) -> "Snapshot | None":
        """None for another format. A rollback then goes by the earlier properties."""
        try:
            packed = base64.urlsafe_b64decode(text.removeprefix(_FORMAT))
            return records.load(cls, json.loads(packed)) if text.startswith(_FORMAT) else None
        except (ValueError, TypeError):
            return None


def split_triggers(triggers: object) -> tuple[str, object]:
    """The guard's snapshot, or "", and the user's own triggers."""
    if isinstance(triggers, Mapping) and triggers.keys() <= {"Before", "Value"}:
        before = triggers.get("Before")
        if isinstance(before, str) and before.startswith(_FAMILY):
            return before, triggers.get("Value") or None
    return "", triggers or None
