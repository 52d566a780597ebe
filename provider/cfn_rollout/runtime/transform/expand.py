"""Gives each resource with Metadata.CfnRollout its baseline, guards and links. The input is never changed."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain import guards
from cfn_rollout.runtime.intrinsics import plain_map, properties_of
from cfn_rollout.runtime.nodegroup.snapshot import TemplateFacts
from cfn_rollout.runtime.problems import Invalid, Problem, Problems
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.resource_types import NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import chains, clusters, facts, native, order, room
from cfn_rollout.runtime.transform.chains import Chain
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.transform.order import Order
from cfn_rollout.runtime.transform.settings import KEY

NAME = "CfnRollout"
DEFAULT_EXPORT = "cfn-rollout-ServiceToken"
LARGEST_TEMPLATE = 1024 * 1024
_GROUP_NAMES = ("ClusterName", "NodegroupName")
_SET_BY_TRANSFORM = ("ServiceToken", "ServiceTimeout", "OnDeadline")

NOTHING_TO_DO = Problem(
    ("Transform",),
    f"no resource has Metadata.{KEY}, so no group is adopted. Add that key to each, or remove the transform. "
    "Of two Metadata keys on one resource, only the last counts.",
)


@dataclass(frozen=True)
class Expansion:
    template: Mapping[str, Any]
    # For each generated logical id, the resource whose metadata asked for it.
    origins: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[Problem] = ()


def is_declared(template: Mapping[str, Any]) -> bool:
    """Whether CloudFormation would run the macro on this template."""
    return bool(declared_names(template))


def declared_names(template: Mapping[str, Any]) -> list[str]:
    """A second provider in an account needs another name, so any that starts with ours counts."""
    return [name for name in transform_names(template) if name.startswith(NAME)]


def misspelt_names(template: Mapping[str, Any]) -> list[Problem]:
    """Transforms that look like ours, where none is. Not for the macro, which was called under some name."""
    names = [] if is_declared(template) else transform_names(template)
    near = [name for name in names if re.sub(r"[-_\s]", "", name).lower() == NAME.lower()]
    return [
        Problem(("Transform",), f"{name} is not our macro, so no group would be adopted. Write {NAME}.")
        for name in near
    ]


def transform_names(template: Mapping[str, Any]) -> list[str]:
    return list(map(_name, _transforms(template)))


def expand(template: Mapping[str, Any], service_token: object = None, options: Options | None = None) -> Expansion:
    """Raises Invalid, with every problem. Without a token, the new resources import the usual one."""
    # 1. Read the metadata, and see how many links and guards fit.
    problems, options = Problems(), options or Options()
    found = chains.find(template, problems, options)
    problems.raise_if_any()
    if not found:
        return Expansion(_without_transform(template), warnings=[NOTHING_TO_DO] * is_declared(template))
    declared = template["Resources"]
    default_token = service_token or {"Fn::ImportValue": DEFAULT_EXPORT}
    wanted_preflights = clusters.find(template, found, options)
    found = room.shortened(found, options.most_resources - len(declared) - len(wanted_preflights))
    spare = room.spare(found, len(declared), options)
    preflights = dict(list(wanted_preflights.items())[:spare])
    guard_ids = room.guards_that_fit(found, spare - len(preflights))
    warnings = {chain.owner: room.fewer_guards(chain, guard_ids[chain.owner]) for chain in found}
    read = facts.read_for_versions(template) | set(options.read_for_versions)
    told = {each.owner: facts.of_chain(each, declared, read, has_guards=bool(guard_ids[each.owner])) for each in found}
    watched = {chain.owner: _watched(chain, declared) | told[chain.owner].as_triggers() for chain in found}

    # 2. Put each chain's resources around its owner.
    resources: dict[str, Any] = {}
    by_owner = {chain.owner: chain for chain in found}
    for name, body in declared.items():
        resources |= (
            _resources(by_owner[name], body, guard_ids[name], told[name], default_token)
            if name in by_owner
            else {name: body}
        )
    for chain in found:
        if chain.group:
            resources[chain.group] = order.depending_on(resources[chain.group], guard_ids[chain.owner][-1:])
        if warning := warnings[chain.owner]:
            # A macro has no other way to warn.
            resources[chain.layout.links[-1]] = {
                **resources[chain.layout.links[-1]],
                "Metadata": {"Warning": warning.message},
            }

    # 3. Add the dependencies that are wanted only where they make no cycle.
    sequence = Order(resources)
    _refuse_new_cycle(sequence.cycle(), by_owner, declared)
    sequence.including(options.dependencies)
    for chain in found:
        _make_dependants_wait(chain, declared, resources, sequence)
    for chain in found:
        for first in guard_ids[chain.owner][:1]:
            _fill_triggers(first, watched[chain.owner], resources, sequence)
    for name, (cluster, own) in preflights.items():
        resources |= clusters.with_preflight(name, cluster, own, declared, resources, watched, default_token, options)

    result = _without_transform({**template, "Resources": resources})
    _refuse_too_large(result)
    origins = {new: chain.owner for chain in found for new in chain.new_ids if new in resources}
    origins |= {name: own[0].owner for name, (_, own) in preflights.items()}
    return Expansion(result, origins, tuple(filter(None, warnings.values())))


def _resources(
    chain: Chain, body: Mapping[str, Any], guard_ids: Sequence[str], told: TemplateFacts, default_token: object
) -> dict[str, Any]:
    own, link = properties_of(body), _first_link(chain, body)
    # A deployed resource cannot change its token, so a first link keeps the one that it has.
    own_token = None if chain.is_native else shapes.lookup(own, "ServiceToken")
    token = chain.settings.service_token or own_token or default_token
    condition = {"Condition": body["Condition"]} if "Condition" in body else {}

    def resource(kind: str, **properties: object) -> dict[str, Any]:
        return {"Type": kind, **condition, "Properties": {"ServiceToken": token, **properties}}

    made: dict[str, Any] = {}
    if chain.is_native and chain.baseline:
        held = native.for_baseline(own, chain.settings.overrides)
        made[chain.baseline] = resource(NODEGROUP_BASELINE, NodegroupLogicalId=chain.owner, **held)

    names = (
        {"NodegroupLogicalId": chain.group}
        if chain.group
        else {name: link[name] for name in _GROUP_NAMES if name in link}
    )
    snapshot: object = None
    for name in guard_ids:
        made[name] = resource(NODEGROUP_GUARD, **names, Triggers=snapshot, ServiceTimeout=LONGEST_TIMEOUT)
        if snapshot is None:
            # Without a group to stand in front of, guards wait for what the link waits for.
            before = [chain.baseline] if chain.baseline else [] if chain.group else order.listed(body)
            made[name] = order.depending_on(made[name], before)
        snapshot = {"Fn::GetAtt": [name, "Snapshot"]}
    if triggers := guards.link_triggers(snapshot, link.get("Triggers"), told):
        link["Triggers"] = triggers

    if chain.is_native and chain.baseline:
        made[chain.owner] = {**_without_key(body), "Properties": native.reading_from(chain.baseline, own)}
    for name in chain.layout.links:
        made[name] = resource(NODEGROUP_UPDATE, **link, **chain.layout.deadline_of(name))
        link = {"Continues": {"Fn::GetAtt": [name, "Continuation"]}}
    if not chain.is_native:
        properties = {**made[chain.owner]["Properties"], "ServiceToken": own_token or token}
        made[chain.owner] = {**_without_key(body), "Properties": properties}
    return made


def _first_link(chain: Chain, body: Mapping[str, Any]) -> dict[str, Any]:
    """What it asks of the group."""
    own, overrides = properties_of(body), chain.settings.overrides
    if chain.is_native:
        names = {"ClusterName": own.get("ClusterName", ""), "NodegroupName": {"Ref": chain.owner}}
        return {**names, **native.for_link(own, overrides)}
    # The handler reads names in any case, and refuses one that is given twice.
    spelling = {name.lower(): name for name in (*_GROUP_NAMES, *_SET_BY_TRANSFORM, "Triggers", *overrides)}
    spelt = {spelling.get(str(name).lower(), str(name)): value for name, value in own.items()}
    return {**{name: value for name, value in spelt.items() if name not in _SET_BY_TRANSFORM}, **overrides}


def _watched(chain: Chain, declared: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever can start an update of the group."""
    link = {
        name: value for name, value in _first_link(chain, declared[chain.owner]).items() if name not in _GROUP_NAMES
    }
    if chain.group is None:
        return {"Link": link}
    group = properties_of(declared[chain.group])
    types = (plain_map(body).get("Type") for body in declared.values())
    is_named = bool(guards.names_in(group.get("ClusterName")) & declared.keys())
    return {"Group": group, "Link": link, **guards.checks_marker(types, names_resource=is_named)}


def _make_dependants_wait(
    chain: Chain, declared: Mapping[str, Any], resources: dict[str, Any], sequence: Order
) -> None:
    """What waited for the native roll now waits for the last link, unless the chain itself waits for it."""
    last = chain.layout.links[-1]
    before_chain = sequence.up_to(last)
    for name, body in declared.items():
        listed = order.listed(body)
        is_waiting = order.always_refers_to(resources[name], last)
        if name not in before_chain and not is_waiting and (chain.owner in listed or chain.group in listed):
            resources[name] = order.depending_on(resources[name], [last])
            sequence.add(name, [last])


def _fill_triggers(guard: str, watched: object, resources: dict[str, Any], sequence: Order) -> None:
    triggers = guards.usable_part(watched, sequence.onward_from(guard).__contains__) or {}
    resources[guard] = {**resources[guard], "Properties": {**resources[guard]["Properties"], "Triggers": triggers}}
    sequence.add(guard, guards.names_in(triggers))


def _refuse_new_cycle(cycle: Sequence[str], by_owner: Mapping[str, Chain], declared: Mapping[str, Any]) -> None:
    """A cycle among the user's own resources is left to CloudFormation, which knows the conditions."""
    for chain in by_owner.values() if set(cycle) - declared.keys() else ():
        if set(cycle) & set(chain.new_ids):
            message = f"makes a circular dependency: {' -> '.join(cycle)}."
            raise Invalid([Problem(("Resources", chain.owner, "Metadata", KEY), message)])


def _refuse_too_large(template: Mapping[str, Any]) -> None:
    size = len(json.dumps(template, separators=(",", ":"), ensure_ascii=False, default=str).encode(errors="replace"))
    if size > LARGEST_TEMPLATE:
        message = f"the template would have {size} bytes, and CloudFormation takes {LARGEST_TEMPLATE}. Split the stack."
        raise Invalid([Problem(("Resources",), message)])


def _without_key(body: Mapping[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in body["Metadata"].items() if key != KEY}
    return {name: rest if name == "Metadata" else value for name, value in body.items() if rest or name != "Metadata"}


def _transforms(template: Mapping[str, Any]) -> list[Any]:
    given = template.get("Transform", [])
    return given if isinstance(given, list) else [given]


def _name(transform: object) -> str:
    return str(plain_map(transform).get("Name", transform))


def _without_transform(template: Mapping[str, Any]) -> Mapping[str, Any]:
    if not is_declared(template):
        return template
    others = [each for each in _transforms(template) if not _name(each).startswith(NAME)]
    kept = {name: value for name, value in template.items() if others or name != "Transform"}
    return {**kept, "Transform": others} if others else kept
