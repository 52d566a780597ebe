"""EKS updates, and what their params tell. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES
from cfn_rollout.runtime.shapes import template_name

_WORD = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Update:
    id: str
    status: str
    is_config: bool
    created: float
    params: Mapping[str, str]
    errors: str
    error_codes: tuple[str, ...] = ()

    @classmethod
    def read(cls, described: Mapping[str, Any]) -> "Update":
        errors = [
            f"{error.get('errorCode', 'Unknown')}: {error.get('errorMessage', '').rstrip('. ')}"
            + (f" ({', '.join(error['resourceIds'][:10])})" if error.get("resourceIds") else "")
            for error in described.get("errors", [])
        ]
        return cls(
            id=described["id"],
            status=described["status"],
            is_config=described.get("type") == "ConfigUpdate",
            created=described["createdAt"].timestamp(),
            params={param["type"]: param.get("value", "") for param in described.get("params", [])},
            errors="; ".join(errors),
            error_codes=tuple(error.get("errorCode", "Unknown") for error in described.get("errors", [])),
        )

    @property
    def is_running(self) -> bool:
        return self.status == "InProgress"

    @property
    def succeeded(self) -> bool:
        return self.status == "Successful"

    @property
    def is_blocked_drain(self) -> bool:
        return self.status == "Failed" and set(self.error_codes) == {"PodEvictionFailure"}

    @property
    def failed(self) -> bool:
        return not (self.is_running or self.succeeded)

    @property
    def target(self) -> dict[str, str]:
        """The version fields that a roll is heading for."""
        return {name: self.params[name] for name in LIVE_ATTRIBUTES if name in self.params}

    def sets(self, key: str, value: object) -> bool | None:
        """Whether it gives a config entry, such as "labels team", this value. None if it has no param for that.

        The params' own format is not documented, so only their words are compared.
        """
        name, words = _param_for(key, value)
        if name not in self.params:
            return None
        return {str(word).lower() for word in words} <= set(_WORD.findall(self.params[name].lower()))


@dataclass(frozen=True)
class UpdateHistory:
    # Updates that still run, or were made since a given time.
    recent: tuple[Update, ...] = ()
    # Of the rolls before those, the last and the last that succeeded.
    earlier_rolls: tuple[Update, ...] = ()

    @property
    def running(self) -> Update | None:
        return next((update for update in self.recent if update.is_running), None)

    @property
    def rolls(self) -> list[Update]:
        """Oldest first."""
        rolls = (update for update in (*self.earlier_rolls, *self.recent) if not update.is_config)
        return sorted(rolls, key=lambda roll: roll.created)


def _param_for(key: str, value: object) -> tuple[str, list[object]]:
    section, _, name = key.partition(" ")
    if section in ("labels", "taints"):
        words: list[object] = [name.rpartition(" ")[2], *([value] if value else [])]
        return template_name(section) + ("ToRemove" if value is None else "ToAdd"), words
    if section == "nodeRepairConfig":
        return ("NodeRepairEnabled", [value]) if name == "enabled" else ("NodeRepairConfig", [])
    if section == "warmPoolConfig":
        return "WarmPool" + template_name(name).removeprefix("Pool"), [value]
    return template_name(name), [value]
