"""What a resource's Metadata.CfnRollout says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import function
from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.settings import MOST_HOURS, SETTINGS
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Invalid, Path, Problems

KEY = "CfnRollout"
LINK_PROPERTIES = ("Version", "ReleaseVersion", "LaunchTemplate", *(each.name for each in SETTINGS.values()))
_NAMES = {name.lower(): name for name in ("Hours", "ServiceToken", *LINK_PROPERTIES)}
_BELONGS_ELSEWHERE = {
    **dict.fromkeys(map(str.lower, config.SECTIONS), "stays among the resource's own Properties."),
    **dict.fromkeys(("servicetimeout", "ondeadline", "continues", "timeout"), "is set by the transform. Give Hours."),
}


@dataclass(frozen=True)
class Settings:
    # None leaves it to the group's needs.
    hours: float | None
    service_token: Any
    # Properties for the first link.
    overrides: Mapping[str, Any]


def read(metadata: object, at: Path, problems: Problems) -> Settings:
    if metadata in (None, ""):
        metadata = {}
    if not isinstance(metadata, Mapping) or function(metadata)[0]:
        problems.add(at, "expected a map written out, such as {Hours: 6}, or {} for the defaults.")
        metadata = {}
    given: dict[str, Any] = {}
    for key, value in metadata.items():
        name = _NAMES.get(str(key).lower())
        if advice := _BELONGS_ELSEWHERE.get(str(key).lower()):
            problems.add((*at, key), advice)
        elif name is None:
            problems.add_unknown((*at, key), "setting", _NAMES.values())
        elif name in given:
            problems.add((*at, key), "is given twice. Keep one.")
        elif value is None:
            problems.add((*at, key), "has no value. Give it one, or leave it out.")
        else:
            given[name] = value
    hours, token = _hours(given.pop("Hours", None), (*at, "Hours"), problems), given.pop("ServiceToken", None)
    if not (token is None or function(token)[0] or str(token).startswith(("arn:", "{{resolve:"))):
        problems.add((*at, "ServiceToken"), "expected the ARN of the provider's function.")
    _check_as_the_handler_would(given, at, problems)
    return Settings(hours, token, given)


def _hours(value: object, at: Path, problems: Problems) -> float | None:
    if value is None:
        return None
    if function(value)[0]:
        problems.add(at, "must be a plain number, since it decides how many resources there are.")
        return None
    try:
        hours = float(str(value))
    except ValueError:
        hours = math.nan
    if not 0 < hours <= MOST_HOURS:
        problems.add(at, f"expected a number above 0 and at most {MOST_HOURS}, not {str(value)[:40]!r}.")
        return None
    return hours


def _check_as_the_handler_would(given: Mapping[str, Any], at: Path, problems: Problems) -> None:
    try:
        properties.parse({"NodegroupName": "any/group", **{key: _known(each) for key, each in given.items()}})
    except Invalid as invalid:
        for problem in invalid.problems:
            problems.add((*at, *problem.path), problem.message)


def _known(value: object) -> object:
    if function(value)[0] or (isinstance(value, str) and "{{resolve:" in value):
        return shapes.UNRESOLVED
    if isinstance(value, Mapping):
        return {str(key): _known(each) for key, each in value.items()}
    return [_known(each) for each in value] if isinstance(value, list) else value
