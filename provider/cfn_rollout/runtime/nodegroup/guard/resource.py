"""Custom::NodegroupGuard: notes where a group stands before a deploy, and gives that deploy's rollback an hour."""

import math
from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import idle
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.guard import properties
from cfn_rollout.runtime.nodegroup.guard.properties import Properties
from cfn_rollout.runtime.nodegroup.idle import IdleWait, Outcome
from cfn_rollout.runtime.nodegroup.scan import ScanUnfinished, UpdateScanner
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Proceed, Request

# It never changes: a new id would make a rollback delete the guard in place of updating it.
PHYSICAL_ID = "guard/v1"


class NodegroupGuard:
    state_type = IdleWait
    needs_lock = True

    def __init__(self, eks: Eks) -> None:
        self._eks = eks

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
        if live.is_busy:
            scanner = UpdateScanner(self._eks, live.name, state)
            try:
                running = scanner.history(math.inf).running
            except ScanUnfinished:
                return Proceed(scanner.save(state))
            live = running.outcome_for(live) if running else self._eks.group(live.name) or live
        return _answer(request, live.name, live.attributes)


def _group_name(request: Request[Properties]) -> GroupName | None:
    given = request.properties
    return GroupName.from_reference(request.stack.deployed_id(given.logical_id)) if given.logical_id else given.group


def _answer(context: Context, group: GroupName | None = None, values: Mapping[str, str] | None = None) -> Done:
    snapshot = Snapshot(context.deadline.began, context.event.key[:8], group, dict(values or {}))
    return Done(PHYSICAL_ID, {"Snapshot": snapshot.encode()})


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupGuard(Eks(aws.client("eks"))),
    parse=properties.parse,
    shape=properties.shape,
    attributes=("Snapshot",),
    operations={"eks": Eks.READS},
)
