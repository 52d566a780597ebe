"""Custom::NodegroupPreflight: refuses ahead of a cluster what its groups' baselines and links would refuse after it.

A rollback does not take a control plane back, so a refusal after its upgrade can wedge the stack.
"""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.services import OPERATIONS, Services
from cfn_rollout.runtime.nodegroup.baseline import held_values, resets
from cfn_rollout.runtime.nodegroup.baseline.resource import read_deployed
from cfn_rollout.runtime.nodegroup.checks import dry_run
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.resource import refuse_or_wait
from cfn_rollout.runtime.problems import Invalid, Problem, Problems
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Request, Wait

PHYSICAL_ID = "preflight/v1"

# What the expander knows of a group, as `transform/clusters.py` writes it.
Entry = Mapping[str, Any]
# By logical id.
Groups = Mapping[str, Entry]


@functools.cache
def shape() -> StructureShape:
    return shapes.extend("eks", "", {"groups": "Anything"}, {"Anything": shapes.ANYTHING})


def parse(raw: Mapping[str, object]) -> Groups:
    problems = Problems()
    given = shapes.convert_properties(raw, shape(), problems)
    problems.raise_if_any()
    return {name: plain_map(each) for name, each in plain_map(given.get("groups")).items()}


class NodegroupPreflight:
    state_type = type(None)
    needs_lock = True

    def __init__(self, services: Services) -> None:
        self._services, self._eks = services, services.eks

    def parse(self, raw: Mapping[str, object]) -> Groups:
        return parse(raw)

    def identify(self, raw: Mapping[str, object]) -> str:
        return PHYSICAL_ID

    def delete(self, deletion: Context, state: None) -> Done:
        return Done()

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        return Done(PHYSICAL_ID)

    def is_watching(self, context: Context, state: None) -> bool:
        return False

    def expire(self, request: Request[Groups], state: None) -> Done:
        return Done(PHYSICAL_ID)

    def reconcile(self, request: Request[Groups], state: None) -> Done | Wait[None]:
        if request.stack.operation().is_rollback:
            return Done(PHYSICAL_ID)
        completed = _completed(request)
        problems = [
            replace(problem, path=(name, *problem.path))
            for name, given in request.properties.items()
            for problem in self._problems(request, name, given, completed.get(name, {}))
        ]
        return refuse_or_wait(problems, request) if problems else Done(PHYSICAL_ID)

    def _problems(self, context: Context, name: str, given: Entry, before: Entry) -> list[Problem]:
        may_be_replaced = before and any(before.get(key) != given.get(key) for key in ("CreateOnly", "Written"))
        if may_be_replaced or before == given:
            return []
        group = GroupName.from_reference(context.stack.deployed_id(name))
        live = self._eks.group(group) if group else None
        if live is None or live.is_gone:
            return []
        problems = self._of_baseline(context, live, given, before)
        if problems or "Link" not in before:
            return problems
        try:
            return dry_run.refusals(self._services, context, live, given, before, judges_control_plane=False)
        except Invalid as refusal:
            return list(refusal.problems)

    def _of_baseline(self, context: Context, live: Group, given: Entry, before: Entry) -> list[Problem]:
        if before.get("Fields") == given.get("Fields"):
            return []
        values = {each: plain_map(given.get("Fields")).get(each, "") for each in LIVE_ATTRIBUTES}
        held = next(iter(held_values.read(context.stack.deployed_id(str(given.get("Baseline"))))), None)
        if held is None or held.has_fields_of(values):
            return []
        if not (before or resets.is_restatement(None, given.get("CreateOnly"), resets.has(live))):
            return []
        found = resets.field_problems(values, held, read_deployed(context, live))
        if not found and properties.is_gated(plain_map(given.get("Gate"))):
            return resets.field_refusals(values, held.values, resets.GATED)
        return found


def _completed(request: Request[Groups]) -> Groups:
    """After a failure with rollback disabled, the old properties may be those that were refused."""
    events = request.stack.events()
    is_new_try = len(history.current_deploy(events)) > 1
    completed = history.last_completed(events, request.event.logical_id) if is_new_try else None
    return parse(completed) if completed else request.previous or {}


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupPreflight(Services.connect()),
    parse=parse,
    shape=shape,
    attributes=(),
    operations=OPERATIONS,
)
