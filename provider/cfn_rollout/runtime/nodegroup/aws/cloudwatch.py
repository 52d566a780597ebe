"""The alarms that gate a roll, and the one call that we make to CloudWatch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.problems import Problems

_ARN = re.compile(r"arn:[^:]+:cloudwatch:([^:]*:[^:]*):alarm:(.+)", re.DOTALL)
# DescribeAlarms leaves out all but metric alarms unless it is asked for them.
_TYPES = ("CompositeAlarm", "LogAlarm", "MetricAlarm")
MOST_ALARMS = 100
LONGEST_NAME = 255


@dataclass(frozen=True)
class AlarmState:
    name: str
    # None for an alarm that does not exist.
    state: str | None
    reason: str = ""

    @property
    def is_missing(self) -> bool:
        return self.state is None

    @property
    def stops_a_roll(self) -> bool:
        return self.state in (None, "ALARM")

    def __str__(self) -> str:
        if self.is_missing:
            return f"There is no alarm named {self.name} in this account and region."
        return f"Alarm {self.name} is firing: {self.reason.rstrip('. ') or 'no reason given'}."


def split_reference(reference: str) -> tuple[str | None, str]:
    """An ARN's region:account, or None for a name, and the alarm's name."""
    match = _ARN.fullmatch(reference.strip())
    return (match[1], match[2]) if match else (None, reference.strip())


def read_references(given: list[str], problems: Problems) -> tuple[tuple[str, str | None], ...]:
    """Each name once, with its place. An empty entry is left out: that is what an unset list parameter gives."""
    found: dict[str, str | None] = {}
    for index, (place, name) in enumerate(map(split_reference, given)):
        if len(name) > LONGEST_NAME or name.startswith("arn:"):
            message = f"expected a CloudWatch alarm's name, of at most {LONGEST_NAME} characters, or its ARN."
            problems.add(("Alarms", index), message)
        elif name:
            found[name] = found.get(name) or place
    if len(found) > MOST_ALARMS:
        message = f"{len(found)} are too many to watch. Put them under a composite alarm, and name that."
        problems.add(("Alarms",), message)
    return tuple(sorted(found.items()))


class CloudWatch:
    OPERATIONS = ("DescribeAlarms",)

    def __init__(self, client: Any) -> None:
        self._client = client

    def states(self, names: Sequence[str]) -> list[AlarmState]:
        try:
            return self._states(names, _TYPES)
        except ClientError as error:
            if aws.is_transient(error) or aws.is_denied(error):
                raise
            # A region without log alarms may refuse that type.
            return self._states(names, [kind for kind in _TYPES if kind != "LogAlarm"])

    def _states(self, names: Sequence[str], kinds: Sequence[str]) -> list[AlarmState]:
        found: dict[str, AlarmState] = {}
        onward: dict[str, str] = {}
        while True:
            page = self._client.describe_alarms(AlarmNames=names, AlarmTypes=kinds, MaxRecords=MOST_ALARMS, **onward)
            for alarm in (each for kind in kinds for each in page.get(f"{kind}s", [])):
                name = alarm["AlarmName"]
                found[name] = AlarmState(name, alarm.get("StateValue", ""), alarm.get("StateReason", ""))
            if not page.get("NextToken"):
                return [found.get(name, AlarmState(name, None)) for name in names]
            onward = {"NextToken": page["NextToken"]}
