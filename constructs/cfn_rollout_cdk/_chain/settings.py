"""The arguments that stand for roll settings, as a first link's properties."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from cfn_rollout.runtime.nodegroup.settings import SETTINGS
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout_cdk._synth import is_known, refuse_invalid

Alarm = cloudwatch.IAlarm | cloudwatch.CfnAlarm | cloudwatch.CfnCompositeAlarm | str


def link_properties(chain: Construct, arguments: Mapping[str, Any]) -> dict[str, object]:
    """Only those that are set: an earlier release's handler may roll this deploy back, and would refuse them."""
    given = {each.name: arguments[each.argument or name] for name, each in SETTINGS.items()}
    converted = {name: _CONVERTERS.get(name, _plain)(chain, each) for name, each in given.items() if each is not None}
    found = {name: value for name, value in converted.items() if value is not None}
    known = {name: _known_part(value) for name, value in found.items() if name != "Triggers"}
    refuse_invalid(chain, properties.parse, {"NodegroupName": "any/group", **known})
    return found


def asks_for_drain(link: Mapping[str, object]) -> bool:
    return bool(link.get("Replaces")) or link.get("OnReplacement") not in (None, "DELETE")


def may_read_alarms_in_rollback(link: Mapping[str, object]) -> bool:
    return "Alarms" in link and str(link.get("OnRollback", "RESTORE")).upper() not in ("RESTORE", "KEEP")


def _known_part(value: object) -> object:
    """The parser passes over an empty entry, so the others keep their index in its message."""
    return list(map(_known_part, value)) if isinstance(value, list) else value if is_known(value) else ""


def _plain(_: Construct, value: object) -> object:
    return value.value if isinstance(value, Enum) else value


def _references(chain: Construct, alarms: Sequence[Alarm]) -> list[str] | None:
    if not isinstance(alarms, list | tuple):
        raise ValueError(f"{chain.node.path}: alarms is of type {type(alarms).__name__}. Give a list.")
    return [_reference(chain, alarm) for alarm in alarms] or None


def _reference(chain: Construct, alarm: Alarm) -> str:
    """An object's ARN, not its name: the handler then notices one from another region."""
    if isinstance(alarm, cloudwatch.CfnAlarm | cloudwatch.CfnCompositeAlarm):
        return alarm.attr_arn
    reference = alarm if isinstance(alarm, str) else getattr(alarm, "alarm_arn", None)
    if not isinstance(reference, str) or not reference.strip():
        given = "an empty name" if isinstance(alarm, str) else f"a value of type {type(alarm).__name__}"
        raise ValueError(f"{chain.node.path}: alarms holds {given}. Give CloudWatch alarms, their names or their ARNs.")
    return reference


def _minutes(chain: Construct, bake: Duration) -> int | float:
    if not isinstance(bake, Duration):
        raise ValueError(f"{chain.node.path}: bake is {bake!r}. Give a Duration, such as Duration.minutes(15).")
    if not bake.is_unresolved():
        return math.ceil(bake.to_minutes(integral=False))
    if bake.unit_label() != "minutes":
        raise ValueError(f"{chain.node.path}: bake is a token in {bake.unit_label()}. Use Duration.minutes for one.")
    return bake.to_minutes()


_CONVERTERS: Mapping[str, Callable[[Construct, Any], object]] = {"Alarms": _references, "BakeMinutes": _minutes}
