"""The alarms that gate a roll, and the calls that we make to CloudWatch."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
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
    changed_at: float = 0
    kind: str = "MetricAlarm"
    # It is quiet again, and `reason` is that of the time when it fired.
    has_cleared: bool = False

    @property
    def is_missing(self) -> bool:
        return self.state is None

    @property
    def stops_a_roll(self) -> bool:
        return self.state in (None, "ALARM")

    def __str__(self) -> str:
        if self.is_missing:
            return f"There is no alarm named {self.name} in this account and region."
        verb = "fired while it was not watched" if self.has_cleared else "is firing"
        return f"Alarm {self.name} {verb}: {self.reason.rstrip('. ') or 'no reason given'}."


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
    OPERATIONS = ("DescribeAlarmHistory", "DescribeAlarms")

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

    def firing_since(self, alarm: AlarmState, since: float) -> AlarmState | None:
        """Of an alarm that is quiet now. Its history is read only if its state has changed."""
        if alarm.changed_at <= since:
            return None
        items = self._client.describe_alarm_history(
            AlarmName=alarm.name,
            AlarmTypes=[alarm.kind],
            HistoryItemType="StateUpdate",
            StartDate=datetime.fromtimestamp(since, UTC),
            MaxRecords=MOST_ALARMS,
        )["AlarmHistoryItems"]
        states = (json.loads(each.get("HistoryData", "{}")).get("newState", {}) for each in items)
        fired = next((each for each in states if each.get("stateValue") == "ALARM"), None)
        return AlarmState(alarm.name, "ALARM", fired.get("stateReason", ""), has_cleared=True) if fired else None

    def _states(self, names: Sequence[str], kinds: Sequence[str]) -> list[AlarmState]:
        found: dict[str, AlarmState] = {}
        onward: dict[str, str] = {}
        while True:
            page = self._client.describe_alarms(AlarmNames=names, AlarmTypes=kinds, MaxRecords=MOST_ALARMS, **onward)
            for kind, alarm in ((one, each) for one in kinds for each in page.get(f"{one}s", [])):
                name, changed = alarm["AlarmName"], alarm.get("StateUpdatedTimestamp")
                state, reason = alarm.get("StateValue", ""), alarm.get("StateReason", "")
                found[name] = AlarmState(name, state, reason, changed.timestamp() if changed else 0, kind)
            if not page.get("NextToken"):
                return [found.get(name, AlarmState(name, None)) for name in names]
            onward = {"NextToken": page["NextToken"]}
