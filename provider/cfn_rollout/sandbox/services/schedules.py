"""Fires the rules of stacks that call a provider's function at a rate.

A schedule never ends, so it is no process of its own: `Sandbox.wait` asks for the calls that fall into its span.
"""

import json
import re
from collections.abc import Iterator

from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.cloudformation.types.placeholder import Placeholder
from cfn_rollout.sandbox.services.functions import Functions

_RATE = re.compile(r"rate\((\d+) (minute|hour|day)s?\)")
_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


class Schedules:
    def __init__(self, clock: Clock, functions: Functions, deployed: Placeholder) -> None:
        self._clock, self._functions, self._deployed = clock, functions, deployed
        self._last_fired: dict[str, float] = {}

    def fire_until(self, end: float) -> None:
        """A call that fell due during a deploy comes now."""
        for rule in self._deployed.of_type("AWS::Events::Rule"):
            rate = _RATE.fullmatch(str(rule.properties.get("ScheduleExpression")))
            if not rate or not int(rate[1]) or rule.properties.get("State") == "DISABLED":
                continue
            period, rule_id = int(rate[1]) * _SECONDS[rate[2]], rule.physical_id
            last = self._last_fired.get(rule_id) or self._deployed.updated_at(rule_id) or self._clock.now()
            while last + period < end:
                last += period
                for function, text in self._targets(rule):
                    self._functions.invoke_async(function, json.loads(text), after=max(last - self._clock.now(), 0))
            self._last_fired[rule_id] = last

    def _targets(self, rule: Deployed) -> Iterator[tuple[str, str]]:
        """The functions that the sandbox can run and the rule may call, each with its input."""
        allowed = {
            each.properties.get("FunctionName")
            for each in self._deployed.of_type("AWS::Lambda::Permission")
            if each.properties.get("Principal") == "events.amazonaws.com"
            if each.properties.get("SourceArn") in (None, rule.attributes["Arn"])
        }
        for target in rule.properties.get("Targets", []):
            if target.get("Arn") in allowed and self._deployed.provider_function(target["Arn"]):
                yield target["Arn"], target.get("Input", "{}")
