"""EventBridge's rules and Scheduler's schedules, kept in moto. Those of stacks are copied there before each call."""

import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from cfn_rollout.sandbox.services.base import ACCOUNT, REGION

# The physical id and the properties of each deployed resource of a type.
Declared = Callable[[str], Iterable[tuple[str, Mapping[str, Any]]]]


class EventBridge:
    def __init__(self, declared: Declared) -> None:
        self._declared = declared
        self._copies, self._open = ExitStack(), ExitStack()

    def close(self) -> None:
        self._open.close()

    @functools.cached_property
    def _backends(self) -> tuple[Any, Any]:
        """moto's are the process's. A sandbox inside another hands them back as it found them."""
        from moto.events.models import events_backends
        from moto.scheduler.models import scheduler_backends

        backends = events_backends[ACCOUNT][REGION], scheduler_backends[ACCOUNT][REGION]
        for backend in backends:
            self._open.callback(vars(backend).update, dict(vars(backend)))
            vars(backend).update(vars(type(backend)(REGION, ACCOUNT)))
        return backends

    def copy_from_stacks(self) -> None:
        events, scheduler = self._backends
        self._copies.close()
        for physical_id, rule in self._declared("AWS::Events::Rule"):
            name = physical_id.rpartition("/")[2]
            events.put_rule(name, event_pattern="{}").put_targets(list(rule.get("Targets", [])))
            self._copies.callback(events.event_buses["default"].rules.pop, name, None)
        for name, schedule in self._declared("AWS::Scheduler::Schedule"):
            target = {"Arn": "", **schedule.get("Target", {})}
            scheduler.create_schedule(
                "", None, {}, None, None, name, "rate(1 day)", None, None, "ENABLED", target, None
            )
            self._copies.callback(scheduler.schedule_groups["default"].schedules.pop, name, None)
