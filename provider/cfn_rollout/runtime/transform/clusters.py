"""Puts a Custom::NodegroupPreflight before each cluster that adopted groups depend on."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from cfn_rollout.runtime.chain import guards
from cfn_rollout.runtime.chain.layout import preflight_of_transform
from cfn_rollout.runtime.intrinsics import NO_VALUE, plain_map, properties_of
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY
from cfn_rollout.runtime.nodegroup.baseline.resets import UNKNOWN
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS
from cfn_rollout.runtime.records import digest
from cfn_rollout.runtime.resource_types import CLUSTERS, NODEGROUP_PREFLIGHT
from cfn_rollout.runtime.transform import native, order
from cfn_rollout.runtime.transform.chains import Chain
from cfn_rollout.runtime.transform.order import Order


def chains_by_cluster(template: Mapping[str, Any], found: Sequence[Chain]) -> dict[str, list[Chain]]:
    """A chain with a ServiceToken of its own is left out: that provider may be an older one."""
    declared = template["Resources"]
    clusters = [name for name, body in declared.items() if plain_map(body).get("Type") in CLUSTERS]
    if not clusters:
        return {}
    sequence, taken = Order(declared), {*declared, *plain_map(template.get("Parameters"))}
    own = [chain for chain in found if chain.is_native and not chain.settings.service_token]
    after = {name: sequence.onward_from(name) for name in clusters if preflight_of_transform(name) not in taken}
    return {name: chains for name, later in after.items() if (chains := [each for each in own if each.owner in later])}


def with_preflight(
    cluster: str, chains: Sequence[Chain], declared: Mapping[str, Any], resources: Mapping[str, Any], token: object
) -> dict[str, Any]:
    """The new resource, and the cluster that waits for it."""
    later, name = Order(resources).onward_from(cluster), preflight_of_transform(cluster)
    own = properties_of(declared[cluster])
    cluster_name = own.get("Name") or plain_map(own.get("Config")).get("name")
    groups = {}
    for chain in chains:
        body, overrides = declared[chain.owner], chain.settings.overrides
        create_only = {key: value for key, value in properties_of(body).items() if key in CREATE_ONLY}
        group = {
            "Baseline": chain.baseline,
            "Fields": native.version_fields(properties_of(body), lambda value: _ahead_of(later, value)),
            # A change of either may replace the group, and then nothing is refused.
            "CreateOnly": guards.usable_part([create_only, cluster_name or []], later.__contains__) or [],
            "Written": digest(json.loads(json.dumps(create_only, default=str), parse_int=str, parse_float=str), 8),
            "Gate": {key: _ahead_of(later, overrides[key]) for key in GATE_SETTINGS if key in overrides},
        }
        groups[chain.owner] = {"Fn::If": [body["Condition"], group, NO_VALUE]} if "Condition" in body else group
    condition = {"Condition": declared[cluster]["Condition"]} if "Condition" in declared[cluster] else {}
    return {
        name: {"Type": NODEGROUP_PREFLIGHT, **condition, "Properties": {"ServiceToken": token, "Groups": groups}},
        cluster: order.depending_on(resources[cluster], [name]),
    }


def _ahead_of(later: set[str], value: object) -> object:
    """The value, with a stand-in for whatever is known only after the cluster."""
    if isinstance(value, list):
        return [_ahead_of(later, each) for each in value]
    return value if guards.usable_part(value, later.__contains__) == value else UNKNOWN
