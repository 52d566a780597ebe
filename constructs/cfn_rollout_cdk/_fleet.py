"""The arguments that pace and gate a roll, as a first link's properties."""

import math
from collections.abc import Sequence

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout_cdk._synth import is_known, refuse_invalid
from cfn_rollout_cdk.rollback import OnRollback

Alarm = cloudwatch.IAlarm | cloudwatch.CfnAlarm | cloudwatch.CfnCompositeAlarm | str


def link_properties(
    chain: Construct,
    alarms: Sequence[Alarm] | None,
    bake: Duration | None,
    drain_retries: int | float | None,
    on_rollback: OnRollback | str | None,
) -> dict[str, object]:
    """Only those that are set: an earlier release's handler may roll this deploy back, and would refuse them."""
    if alarms is not None and not isinstance(alarms, list | tuple):
        raise ValueError(f"{chain.node.path}: alarms is of type {type(alarms).__name__}. Give a list.")
    references = [_reference(chain, alarm) for alarm in alarms or ()]
    single = {
        "BakeMinutes": None if bake is None else _minutes(chain, bake),
        "DrainRetries": drain_retries,
        "OnRollback": on_rollback.value if isinstance(on_rollback, OnRollback) else on_rollback,
    }
    known = {name: value for name, value in single.items() if is_known(value)}
    # The parser passes over an empty entry, so the others keep their index in its message.
    names = [each if is_known(each) else "" for each in references]
    refuse_invalid(chain, properties.parse, {"NodegroupName": "any/group", "Alarms": names, **known})
    return {name: value for name, value in {"Alarms": references or None, **single}.items() if value is not None}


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
