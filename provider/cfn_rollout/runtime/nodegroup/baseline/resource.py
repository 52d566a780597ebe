"""Custom::NodegroupBaseline: keeps answering with its first values, so that the native group never sees a roll."""

from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import idle
from cfn_rollout.runtime.nodegroup.baseline import held_values
from cfn_rollout.runtime.nodegroup.baseline.held_values import HeldValues, Properties
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.idle import IdleWait, Outcome
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Request

ATTRIBUTES = LIVE_ATTRIBUTES


class NodegroupBaseline:
    state_type = IdleWait
    needs_lock = True

    def __init__(self, eks: Eks) -> None:
        self._eks = eks

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return held_values.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> None:
        return None

    def delete(self, deletion: Context, state: IdleWait | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        history = held_values.read(context.event.physical_id)
        return Done(attributes=history[0].values if history else dict.fromkeys(ATTRIBUTES, ""), note=warning)

    def is_watching(self, context: Context, state: IdleWait | None) -> bool:
        return idle.is_in_rollback(context)

    def expire(self, request: Request[Properties], state: IdleWait | None) -> Done | None:
        if not idle.is_in_rollback(request):
            return None
        warning = "The group is still busy. If the native resource now fails, wait and run continue-update-rollback."
        return replace(_restored(request), note=warning)

    def reconcile(self, request: Request[Properties], state: IdleWait | None) -> Outcome:
        if not request.stack.operation().is_rollback:
            return self._forward(request)
        return idle.await_idle(self._eks, request, state, lambda: _group_name(request), _restored(request))

    def _forward(self, request: Request[Properties]) -> Done:
        given, history = request.properties, held_values.read(request.event.physical_id)
        if not history:
            return _answer(_pinned(given, held_values.first_values(given, self._deployed(request))))
        held = history[0]
        if held.is_for(given):
            return _answer(_kept(given, held), *history[1:])
        live = self._deployed(request)
        if held.reset_hash == given.pin({}).reset_hash:
            # Only the logical id changed.
            return _answer(_pinned(given, held_values.first_values(given, live)), held)
        if held_values.only_restates(given, request.previous, live):
            return _answer(_kept(given, held), held)
        if problems := held_values.reset_problems(given, request.previous, held):
            raise Invalid(problems)
        return _answer(_pinned(given, given.values), held)

    def _deployed(self, request: Request[Properties]) -> Group | None:
        name = _group_name(request)
        return self._eks.group(name) if name else None


def _kept(given: Properties, held: HeldValues) -> HeldValues:
    if problems := held_values.field_problems(given, held):
        raise Invalid(problems)
    kept = given.pin(held.values)
    # Once named, the logical id is remembered, so that a later change of it is seen.
    return replace(kept, logical_hash=kept.logical_hash or held.logical_hash)


def _group_name(request: Request[Properties]) -> GroupName | None:
    logical_id = request.properties.logical_id
    return GroupName.from_reference(request.stack.deployed_id(logical_id)) if logical_id else None


def _restored(request: Request[Properties]) -> Done:
    given, history = request.properties, held_values.read(request.event.physical_id)
    if len(history) > 1 and not history[0].is_for(given) and history[1].is_for(given):
        return _answer(history[1])
    return _answer(*history) if history else Done(attributes=given.values)


def _pinned(given: Properties, values: Mapping[str, str]) -> HeldValues:
    if problems := held_values.latest_problems(values):
        raise Invalid(problems)
    return given.pin(values)


def _answer(*history: HeldValues) -> Done:
    return Done(held_values.write(*history), history[0].values)


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupBaseline(Eks(aws.client("eks"))),
    parse=held_values.parse,
    shape=held_values.shape,
    attributes=ATTRIBUTES,
    operations={"eks": Eks.READS},
)
