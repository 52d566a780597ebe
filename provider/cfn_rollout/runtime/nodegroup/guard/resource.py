"""Custom::NodegroupGuard: notes where a group stands before a deploy, and gives its rollback an hour.

Guards come first in a rollback, and before its cleanup. So they also undo a drain: if that fails, nothing is deleted.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import config, idle
from cfn_rollout.runtime.nodegroup.aws.services import OPERATIONS, Services
from cfn_rollout.runtime.nodegroup.aws.update_scanner import ScanUnfinished, UpdateScanner
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.guard import properties, refusals
from cfn_rollout.runtime.nodegroup.guard.properties import Properties
from cfn_rollout.runtime.nodegroup.idle import IdleWait, Outcome
from cfn_rollout.runtime.nodegroup.replacement import execution, messages, planning, tags, way_back
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup
from cfn_rollout.runtime.nodegroup.replacement.state import Replacement
from cfn_rollout.runtime.nodegroup.snapshot import GUARD_ID, Snapshot, TemplateFacts
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.resource import refuse_or_wait
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.problems import Problem
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait


@dataclass(frozen=True)
class GuardState(IdleWait):
    # In a rollback: the drains that are still to be undone, before the group is waited for.
    way_back: Progress | None = None


class NodegroupGuard:
    state_type = GuardState
    needs_lock = True

    def __init__(self, services: Services) -> None:
        self._services, self._eks = services, services.eks

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return properties.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> str:
        return GUARD_ID

    def delete(self, deletion: Context, state: GuardState | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        return replace(_answer(context), note=warning)

    def is_watching(self, context: Context, state: GuardState | None) -> bool:
        return idle.is_in_rollback(context)

    def expire(self, request: Request[Properties], state: GuardState | None) -> Done | None:
        if not idle.is_in_rollback(request):
            return None
        if state and state.way_back and not way_back.may_stop(state.way_back):
            raise Failed(f"Time ran out. {state.way_back.summary} {messages.how_to_skip(request.event.logical_id)}")
        return replace(_answer(request), note="The group is still busy. The next resource goes on waiting.")

    def reconcile(self, request: Request[Properties], state: GuardState | None) -> Outcome:
        if request.stack.operation().is_rollback:
            return self._roll_back(request, state)
        state = state or GuardState(_group_name(request))
        live = self._eks.group(state.group) if state.group else None
        if problems := self._refusals_of_drain(request, live):
            return refuse_or_wait(problems, request)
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
        return _answer(request, tags.with_own_bounds(live), running)

    def _roll_back(self, request: Request[Properties], state: GuardState | None) -> Outcome:
        if state is None:
            # The native group has not been reverted yet, so this is the group that the deploy left.
            name = _group_name(request)
            target = request.previous.group if request.previous and request.previous.group else name

            def list_tasks(find: FindGroup) -> list[Replacement]:
                is_target = target and (live := find(target)) and tags.sources_of(live)
                return planning.way_back(Deploys.of(request, target), target, find) if target and is_target else []

            planned = execution.plan(self._services, request, target, list_tasks) if target else None
            return Proceed(GuardState(name, way_back=planned))
        if state.way_back is None:
            return idle.await_idle(self._eks, request, state, lambda: state.group, _answer(request))
        try:
            outcome = execution.advance(self._services, request, state.way_back)
        except Failed as failure:
            raise Failed(f"{failure} {messages.how_to_skip(request.event.logical_id)}") from failure
        if isinstance(outcome, Wait):
            return Wait(
                replace(state, way_back=outcome.state),
                outcome.note,
                outcome.since,
                outcome.longest_pause,
                outcome.facts,
            )
        return Proceed(replace(state, way_back=outcome.state if outcome else None))

    def _refusals_of_drain(self, request: Request[Properties], live: Group | None) -> list[Problem]:
        triggers, old = request.properties.triggers, request.previous and request.previous.triggers
        return refusals.of_drain(self._services, request, live, plain_map(triggers), plain_map(old))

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
    logical_id = str(shapes.lookup(context.event.properties, "NodegroupLogicalId") or "")
    snapshot = Snapshot(context.deadline.began, context.event.key[:8], logical_id=logical_id, facts=facts)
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
    return Done(GUARD_ID, {"Snapshot": snapshot.encode()})


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupGuard(Services.connect()),
    parse=properties.parse,
    shape=properties.shape,
    attributes=("Snapshot",),
    operations=OPERATIONS,
)
