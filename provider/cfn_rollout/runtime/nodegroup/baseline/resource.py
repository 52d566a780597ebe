"""Custom::NodegroupBaseline: keeps answering with its first values, so that the native group never sees a roll."""

import functools
from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime.nodegroup import idle
from cfn_rollout.runtime.nodegroup.aws.autoscaling import AutoScaling
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.baseline import held_values, resets, sizes
from cfn_rollout.runtime.nodegroup.baseline.held_values import HeldValues, Properties
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.idle import IdleWait, Outcome
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Request

ATTRIBUTES = LIVE_ATTRIBUTES


class NodegroupBaseline:
    state_type = IdleWait
    needs_lock = True

    def __init__(self, services: Services) -> None:
        self._eks, self._auto_scaling = services.eks, services.auto_scaling

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return held_values.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> None:
        return None

    def delete(self, deletion: Context, state: IdleWait | None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        pins = held_values.read(context.event.physical_id)
        return Done(attributes=pins[0].values if pins else dict.fromkeys(ATTRIBUTES, ""), note=warning)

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
        given, before, pins = request.properties, request.previous, held_values.read(request.event.physical_id)
        if pins and pins[0].fits(given):
            return _answer(replace(_kept(given, pins[0]), sizes=pins[0].sizes), *pins[1:])
        live = self._live(request)
        deployed = functools.cache(
            lambda: history.last_properties(request.stack.events(), str(live.name)) if live else None
        )
        if not pins or (not pins[0].is_for(given) and pins[0].reset_hash == given.pin({}).reset_hash):
            # The baseline is new, or only the logical id changed.
            pin = _pinned(given, held_values.first_values(given, live, deployed()))
        elif not (pins[0].is_for(given) or resets.keeps_group(given, before, live, deployed())):
            return _answer(_pinned(given, given.values), pins[0])
        elif pins[0].has_fields_of(given.values) and not resets.changes_template(given, before, live):
            pin = _kept(given, pins[0])
        else:
            seen = read_deployed(request, live) if live else None
            problems = resets.template_problems(given, before or given, pins[0], seen)
            if problems := problems or resets.field_problems(given.values, pins[0], seen):
                raise Invalid(problems)
            pin = _pinned(given, given.values)
        if live and given.sizes and not (deployed() and resets.replaces_group(given, deployed() or {})):
            as_deployed = given.sizes if deployed() is None else sizes.read(deployed() or {})
            live = live if live.is_busy else self._auto_scaling.capacity(live.scaling_groups).applied_to(live)
            pin = replace(pin, sizes=sizes.kept(given.sizes, pins[0].sizes if pins else {}, as_deployed, live))
        return _answer(pin, *pins[:1])

    def _live(self, request: Request[Properties]) -> Group | None:
        name = _group_name(request)
        return self._eks.group(name) if name else None


def read_deployed(context: Context, live: Group) -> resets.Deployed:
    deploys = Deploys(context.stack.events(), context.stack.operation(), context.event.logical_id, live.name)
    return resets.Deployed(live, deploys.deployed_first_link())


def _kept(given: Properties, held: HeldValues) -> HeldValues:
    kept = given.pin(held.values)
    # Once named, the logical id is remembered, so that a later change of it is seen.
    return replace(kept, logical_hash=kept.logical_hash or held.logical_hash)


def _group_name(request: Request[Properties]) -> GroupName | None:
    logical_id = request.properties.logical_id
    return GroupName.from_reference(request.stack.deployed_id(logical_id)) if logical_id else None


def _restored(request: Request[Properties]) -> Done:
    given, pins = request.properties, held_values.read(request.event.physical_id)
    if [each.fits(given) for each in pins] == [False, True]:
        return _answer(pins[1])
    return _answer(*pins) if pins else Done(attributes=given.values)


def _pinned(given: Properties, values: Mapping[str, str]) -> HeldValues:
    if problems := held_values.latest_problems(values):
        raise Invalid(problems)
    return given.pin(values)


def _answer(*pins: HeldValues) -> Done:
    return Done(held_values.write(*pins), pins[0].values)


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupBaseline(Services.connect()),
    parse=held_values.parse,
    shape=held_values.shape,
    attributes=ATTRIBUTES,
    operations={"autoscaling": AutoScaling.OPERATIONS, "eks": Eks.READS},
)
