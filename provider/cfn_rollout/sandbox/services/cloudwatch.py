"""CloudWatch alarms. They measure nothing: each is in the state that it was given."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, World, arn, page

_KINDS = ("MetricAlarm", "CompositeAlarm", "LogAlarm")
THRESHOLD_CROSSED = "Threshold Crossed: 1 out of the last 1 datapoints was greater than the threshold."


@dataclass
class Alarm:
    kind: str = "MetricAlarm"
    state: str = "OK"
    reason: str = "The threshold is not crossed."


class CloudWatch:
    def __init__(self, world: World) -> None:
        self._world = world
        self.alarms: dict[str, Alarm] = {}
        # While this holds, every alarm fires, whatever its own state.
        self.all_fire: Callable[[], bool] = lambda: False
        # Each alarm's changes of state, oldest first, as far as `evaluate` has seen them.
        self._history: dict[str, list[tuple[float, Alarm]]] = {}

    def evaluate(self) -> None:
        """Notes each change of state. CloudWatch does that whether or not anyone looks."""
        all_fire = self.alarms and self.all_fire()
        for name, own in self.alarms.items():
            alarm = Alarm(own.kind, "ALARM", THRESHOLD_CROSSED) if all_fire else own
            history = self._history.setdefault(name, [])
            if not history or history[-1][1] != alarm:
                history.append((self._world.now(), replace(alarm)))

    def fire(self, name: str, reason: str = THRESHOLD_CROSSED) -> None:
        self.alarms[name] = Alarm(self.alarms[name].kind, "ALARM", reason)
        self.evaluate()

    def clear(self, name: str) -> None:
        self.alarms[name] = Alarm(self.alarms[name].kind)

    def describe_alarms(self, request: dict[str, Any]) -> dict[str, Any]:
        """Only metric alarms, unless others are asked for. An unknown name is left out of the reply."""
        asked, kinds = request.get("AlarmNames"), request.get("AlarmTypes") or ["MetricAlarm"]
        if len(asked or ()) > 100:
            raise ServiceError("ValidationError", "AlarmNames must have length less than or equal to 100")
        if "LogAlarm" in kinds and not self._world.behaviour.takes_log_alarm_type:
            raise ServiceError("ValidationError", "Member must satisfy enum value set: [CompositeAlarm, MetricAlarm]")
        self.evaluate()
        names = [name for name, each in self.alarms.items() if each.kind in kinds and (not asked or name in asked)]
        listed, more = page(names, str, request.get("MaxRecords", 50), request.get("NextToken"))
        reply = {
            f"{kind}s": [self._described(name) for name in listed if self.alarms[name].kind == kind] for kind in _KINDS
        }
        return {**reply, **({"NextToken": more["nextToken"]} if more else {})}

    def describe_alarm_history(self, request: dict[str, Any]) -> dict[str, Any]:
        """Only changes of state, newest first."""
        name, kinds = request["AlarmName"], request.get("AlarmTypes") or ["MetricAlarm"]
        items = [
            {
                "Timestamp": at,
                "HistoryData": json.dumps({"newState": {"stateValue": to.state, "stateReason": to.reason}}),
            }
            for at, to in reversed(self._history.get(name, []))
            if at >= request.get("StartDate", 0) and to.kind in kinds
        ]
        return {"AlarmHistoryItems": items[: request.get("MaxRecords", 100)]}

    def _described(self, name: str) -> dict[str, Any]:
        changed, alarm = self._history[name][-1]
        state = {"StateValue": alarm.state, "StateReason": alarm.reason, "StateUpdatedTimestamp": changed}
        return {"AlarmName": name, "AlarmArn": alarm_arn(name), **state}


def alarm_arn(name: str) -> str:
    return arn("cloudwatch", f"alarm:{name}")
