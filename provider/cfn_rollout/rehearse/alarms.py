"""The alarms that links name: described, assumed, or made to fire."""

from collections.abc import Iterable, Mapping
from typing import Any

from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.services.cloudwatch import THRESHOLD_CROSSED, Alarm

STATES = ("OK", "ALARM", "INSUFFICIENT_DATA", "MISSING")


class Alarms:
    def __init__(self, box: Sandbox, described: Iterable[Mapping[str, Any]]) -> None:
        self._box, self._alarms = box, box.cloudwatch.alarms
        # One of these that does not exist is missing on purpose, or was deleted.
        self._known: set[str] = set()
        self._assumed: set[str] = set()
        self.was_seen_firing = False
        self.named_by_links: set[str] = set()
        for each in described:
            self._known.add(each["name"])
            if (state := each.get("state", "OK")) != "MISSING":
                self._alarms[each["name"]] = Alarm(state=state, reason=each.get("reason", THRESHOLD_CROSSED))

    def fire_after_roll(self, number: int) -> None:
        def is_due() -> bool:
            """Asked whenever an alarm is read."""
            rolls = self._box.eks.rolls
            self.was_seen_firing = len(rolls) >= number and self._box.clock.now() >= rolls[number - 1].ends
            return self.was_seen_firing

        self._box.cloudwatch.all_fire = is_due

    def note_existing(self) -> None:
        self._known.update(self._alarms)

    def assume(self, names: Iterable[str]) -> None:
        for name in names:
            self.named_by_links.add(name)
            if name not in self._known:
                self._assumed.add(name)
                self._alarms[name] = Alarm()
                self._box.assume(_assumption(name))

    def give_way_to_template(self, name: str) -> None:
        if name in self._assumed:
            self._assumed.remove(name)
            del self._alarms[name], self._box.assumptions[_assumption(name)]
            self._box.assume(
                f"The alarm {name} was named before its stack made it, and was taken to exist. On AWS a roll would "
                "be refused until it does. Name it with Ref."
            )


def _assumption(name: str) -> str:
    return f"No stack or description has the alarm {name}. It is taken to exist, and to be OK."
