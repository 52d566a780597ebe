"""The settings of a roll, each declared once.

A link's properties, their schema, the transform's list and what the Python constructs send all follow from this class.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.codec import digest
from cfn_rollout.runtime.nodegroup.aws import cloudwatch
from cfn_rollout.runtime.nodegroup.group import split_reference
from cfn_rollout.runtime.nodegroup.snapshot import split_triggers
from cfn_rollout.runtime.problems import Problems

# As long as the native resource waits.
MOST_HOURS = 36
GATE_SETTINGS = ("Alarms", "BakeMinutes", "OnRollback", "WatchPods")


@dataclass(frozen=True)
class Setting:
    # In a template.
    name: str
    # In botocore's notation.
    shape: Mapping[str, object]
    # From the converted value to the field's.
    read: Callable[[Any, Problems], object] = lambda value, _: value
    # Of the Python constructs, where it is not the field's name.
    argument: str = ""

    @property
    def member(self) -> str:
        return shapes.member_name(self.name)


def _declared(name: str, shape: Mapping[str, object], default: object, **more: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(name, shape, **more)})


def _choice(name: str, *choices: str) -> Any:
    """Empty if it is left out, since a default may give way where a choice may not."""
    return _declared(name, {"type": "string", "enum": list(choices)}, "")


def _count(name: str, most: int, **more: Any) -> Any:
    return _declared(name, {"type": "integer", "min": 0, "max": most}, 0, **more)


_BOOLEAN = {"type": "boolean"}
_TEXTS = {"type": "list", "member": {"shape": "String"}}


def _own_triggers(given: object, _: Problems) -> object:
    return split_triggers(given)[1]


def _group_reference(given: str, problems: Problems) -> str:
    if given.strip() and split_reference(given)[1] is None:
        problems.add(("Replaces",), "expected a node group's name, its Ref (cluster/name) or its ARN.")
    return given.strip()


@dataclass(frozen=True)
class RollSettings:
    force: bool = _declared("ForceUpdateEnabled", _BOOLEAN, False)
    roll_strategy: str = _choice("RollStrategy", "SEQUENCED", "SINGLE_ROLL")
    allow_downgrade: bool = _declared("AllowDowngrade", _BOOLEAN, False)
    # The user's own, without a guard's snapshot.
    triggers: object = _declared("Triggers", shapes.ANYTHING, None, read=_own_triggers)
    # Each alarm's name, and its region:account if it was given as an ARN.
    alarms: tuple[tuple[str, str | None], ...] = _declared("Alarms", _TEXTS, (), read=cloudwatch.read_references)
    bake_minutes: int = _count("BakeMinutes", MOST_HOURS * 60, argument="bake")
    watch_pods: bool = _declared("WatchPods", _BOOLEAN, False)
    drain_retries: int = _count("DrainRetries", 10)
    on_rollback: str = _choice("OnRollback", "RESTORE", "KEEP", "KEEP_IF_HEALTHY")
    on_replacement: str = _choice("OnReplacement", "DELETE", "DRAIN")
    # A group's name, Ref or ARN.
    replaces: str = _declared("Replaces", {"type": "string"}, "", read=_group_reference)

    @classmethod
    def read(cls, given: Mapping[str, Any], problems: Problems) -> "RollSettings":
        """From converted properties."""
        present = {name: each for name, each in SETTINGS.items() if each.member in given}
        values: dict[str, Any] = {name: each.read(given[each.member], problems) for name, each in present.items()}
        return cls(**values)

    @property
    def has_checks(self) -> bool:
        return bool(self.alarms or self.bake_minutes or self.watch_pods)

    @property
    def gate(self) -> str:
        """A digest of what a roll has to pass. Empty for a chain that is not gated."""
        is_gated = self.has_checks or self.on_rollback == "KEEP_IF_HEALTHY"
        checks = [[name for name, _ in self.alarms], self.bake_minutes, *["pods"] * self.watch_pods]
        return digest(checks, 8) if is_gated else ""


# By field.
SETTINGS: Mapping[str, Setting] = {each.name: each.metadata["setting"] for each in dataclasses.fields(RollSettings)}
