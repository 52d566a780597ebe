"""Custom::NodegroupGuard: notes where a group stands before a deploy, and gives that deploy's rollback an hour."""

import math
from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import config, idle
from cfn_rollout.runtime.nodegroup.aws.services import OPERATIONS, Services
from cfn_rollout.runtime.nodegroup.aws.update_scanner import ScanUnfinished, UpdateScanner
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.guard import properties, refusals
from cfn_rollout.runtime.nodegroup.guard.properties import Properties
from cfn_rollout.runtime.nodegroup.idle import IdleWait, Outcome
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot, TemplateFacts
from cfn_rollout.runtime.nodegroup.update.resource import refuse_or_wait
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.problems import Problem
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Proceed, Request

# It never changes: a new id would make a rollback delete the guard in place of updating it.
PHYSICAL_ID = "guard/v1"


class NodegroupGuard:
    state_type = IdleWait
    needs_lock = True

    def __init__(self, services: Services) -> None:
        self._services, self._eks = services, services.eks

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return properties.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> str:
        return PHYSICAL_ID

    def delete(self, deletion: Context, state: IdleWait | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        return replace(_answer(context), note=warning)

    def is_watching(self, context: Context, state: IdleWait | None) -> bool:
        return idle.is_in_rollback(context)

    def expire(self, request: Request[Properties], state: IdleWait | None) -> Done | None:
        if not idle.is_in_rollback(request):
            return None
        return replace(_answer(request), note="The group is still busy. The next resource goes on waiting.")

    def reconcile(self, request: Request[Properties], state: IdleWait | None) -> Outcome:
        if request.stack.operation().is_rollback:
            return idle.await_idle(self._eks, request, state, lambda: _group_name(request), _answer(request))
        state = state or IdleWait(_group_name(request))
        live = self._eks.group(state.group) if state.group else None
        if live is None or live.is_gone:
            return _answer(request)
        running = None
        if live.is_busy:
            scanner = UpdateScanner(self._eks, live.name, state)
            try:
                running = scanner.history(math.inf).running
            except ScanUnfinished:
                return Proceed(scanner.save(state))
            live = live if running else self._eks.group(live.name) or live
        if problems := self._refusals(request, live.running(running.target) if running else live):
            return refuse_or_wait(problems, request)
        if running is None or running.is_config:
            live = self._services.auto_scaling.capacity(live.scaling_groups).applied_to(live)
        return _answer(request, live, running)

    def _refusals(self, request: Request[Properties], live: Group) -> list[Problem]:
        triggers, old = request.properties.triggers, request.previous and request.previous.triggers
        if not refusals.applies(triggers, old):
            return []
        return refusals.find(self._services, request, live, triggers, plain_map(old))


def _group_name(request: Request[Properties]) -> GroupName | None:
    given = request.properties
    return GroupName.from_reference(request.stack.deployed_id(given.logical_id)) if given.logical_id else given.group


def _answer(context: Context, live: Group | None = None, running: Update | None = None) -> Done:
    triggers = shapes.lookup(context.event.properties, "Triggers")
    handed = Snapshot.decode(triggers) if isinstance(triggers, str) else None
    facts = handed.facts if handed else TemplateFacts.in_triggers(plain_map(triggers))
    snapshot = Snapshot(context.deadline.began, context.event.key[:8], facts=facts)
    if live:
        found = {name: live.described.get(name, [] if name == "taints" else {}) for name in config.SECTIONS}
        snapshot = replace(snapshot, group=live.name, values=live.attributes, config=found)
    if live and running and running.target:
        snapshot = replace(
            snapshot,
            values=live.running(running.target).attributes,
            running_roll=running.id,
            before_roll=live.attributes,
        )
    return Done(PHYSICAL_ID, {"Snapshot": snapshot.encode()})


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupGuard(Services.connect()),
    parse=properties.parse,
    shape=properties.shape,
    attributes=("Snapshot",),
    operations=OPERATIONS,
)
