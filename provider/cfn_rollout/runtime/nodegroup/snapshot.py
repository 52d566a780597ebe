"""A group as a guard found them. The value travels in the first link's Triggers. Pure."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime import codec
from cfn_rollout.runtime.nodegroup.group import GroupName

# A guard's physical id. It never changes: a new one would make a rollback delete the guard in place of updating it.
GUARD_ID = "guard/v1"
_FAMILY = "snapshot/"
_FORMAT = _FAMILY + "v1/"
# Of an answer's 4096 bytes, the rest is for the ids.
_LARGEST = 3200


@dataclass(frozen=True)
class TemplateFacts:
    """What a link cannot read anywhere. The expander writes it into the first guard's Triggers."""

    # The link's sizes are those of a native group whose own are held. They then move only when they change.
    holds_sizes: bool = False
    # Something reads the chain's version attributes.
    is_read: bool = False
    # For all links together. Zero for a chain that is written by hand, or has no guards, or is of 0.3.0 or earlier.
    seconds_allowed: int = 0
    # CloudFormation deletes the group when it is replaced; it keeps the group when it leaves the template.
    deletes_replaced: bool = False
    retains_removed: bool = False

    @classmethod
    def in_triggers(cls, triggers: Mapping[str, object]) -> "TemplateFacts":
        given = {name: str(triggers.get(_trigger_key(name), "")) for name in vars(cls())}
        seconds = given.pop("seconds_allowed")
        flags = {name: value == "true" for name, value in given.items()}
        return cls(seconds_allowed=int(seconds) if seconds.isdecimal() else 0, **flags)

    def as_triggers(self) -> dict[str, str]:
        return {_trigger_key(name): str(value).lower() for name, value in vars(self).items() if value}


def _trigger_key(name: str) -> str:
    return name.title().replace("_", "")


@dataclass(frozen=True)
class Snapshot:
    # When the guard was asked, which tells the deploy.
    taken: float
    # Makes the value change with every Update, so that CloudFormation calls the next guard.
    request: str
    group: GroupName | None = None
    # Version, ReleaseVersion and LaunchTemplateVersion. Empty without a group, and in a rollback.
    values: dict[str, str] = field(default_factory=dict)
    # If `values` are those that a roll was heading for: its id, and the values that stay if it fails.
    running_roll: str = ""
    before_roll: dict[str, str] = field(default_factory=dict)
    # Labels, taints, sizes and the other sections, as DescribeNodegroup has them. One that had no room is absent.
    config: dict[str, Any] = field(default_factory=dict)
    # Of a group in this stack.
    logical_id: str = ""
    facts: TemplateFacts = field(default=TemplateFacts(), metadata=codec.INLINE)

    def encode(self) -> str:
        """The longest sections give way until it fits into an answer."""
        text = self._encoded()
        if len(text) <= _LARGEST or not self.config:
            return text
        longest = max(self.config, key=lambda name: len(codec.compact(self.config[name])))
        return replace(self, config={name: each for name, each in self.config.items() if name != longest}).encode()

    def _encoded(self) -> str:
        return _FORMAT + base64.urlsafe_b64encode(codec.compact(codec.dump(self)).encode()).decode()

    @classmethod
    def decode(cls, text: str) -> "Snapshot | None":
        """None for another format. A rollback then goes by the earlier properties."""
        try:
            packed = base64.urlsafe_b64decode(text.removeprefix(_FORMAT))
            return codec.load(cls, json.loads(packed)) if text.startswith(_FORMAT) else None
        except (ValueError, TypeError):
            return None


def split_triggers(triggers: object) -> tuple[str, object]:
    """The guard's snapshot, or "", and the user's own triggers."""
    if isinstance(triggers, Mapping) and triggers.keys() <= {"Before", "Value"}:
        before = triggers.get("Before")
        if isinstance(before, str) and before.startswith(_FAMILY):
            return before, triggers.get("Value") or None
    return "", triggers or None
