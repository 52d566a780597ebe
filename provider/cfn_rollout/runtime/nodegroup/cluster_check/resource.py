"""Custom::NodegroupPreflight: refuses ahead of a cluster what its groups' baselines would refuse after it.

A rollback does not take a control plane back, so a refusal after its upgrade can wedge the stack.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import aws, shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.baseline import held_values, resets
from cfn_rollout.runtime.nodegroup.baseline.resource import read_deployed
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Invalid, Problem, Problems
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Request

PHYSICAL_ID = "preflight/v1"

# By the logical id of each group: what the transform knows of it, as `transform/clusters.py` writes it.
Groups = Mapping[str, Mapping[str, Any]]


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

    def __init__(self, eks: Eks) -> None:
        self._eks = eks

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

    def reconcile(self, request: Request[Groups], state: None) -> Done:
        if request.stack.operation().is_rollback:
            return Done(PHYSICAL_ID)
        if problems := [problem for name in request.properties for problem in self._problems(request, name)]:
            raise Invalid(problems)
        return Done(PHYSICAL_ID)

    def _problems(self, request: Request[Groups], name: str) -> Iterator[Problem]:
        given, before = request.properties[name], (request.previous or {}).get(name)
        values = {each: plain_map(given.get("Fields")).get(each, "") for each in LIVE_ATTRIBUTES}
        may_be_replaced = before and any(before.get(key) != given.get(key) for key in ("CreateOnly", "Written"))
        if may_be_replaced or (before and before.get("Fields") == given.get("Fields")):
            return
        held = next(iter(held_values.read(request.stack.deployed_id(str(given.get("Baseline"))))), None)
        if held is None or held.has_fields_of(values):
            return
        group = GroupName.from_reference(request.stack.deployed_id(name))
        live = self._eks.group(group) if group else None
        if live is None or not (before or resets.is_restatement(None, given.get("CreateOnly"), resets.has(live))):
            return
        found = resets.field_problems(values, held, read_deployed(request, live))
        if not found and properties.is_gated(plain_map(given.get("Gate"))):
            found = resets.field_refusals(values, held.values, resets.GATED)
        for problem in found:
            yield Problem((name, *problem.path), problem.message)


DESCRIPTOR = Descriptor(
    make=lambda: NodegroupPreflight(Eks(aws.client("eks"))),
    parse=parse,
    shape=shape,
    attributes=(),
    operations={"eks": Eks.READS},
)
