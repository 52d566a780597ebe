"""Puts a Custom::NodegroupPreflight before each cluster that adopted groups depend on."""

from collections.abc import Mapping, Sequence
from typing import Any

from cfn_rollout.runtime.chain import guards
from cfn_rollout.runtime.intrinsics import NO_VALUE, plain_map, properties_of
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY
from cfn_rollout.runtime.nodegroup.baseline.resets import UNKNOWN
from cfn_rollout.runtime.nodegroup.checks.dry_run import ALARMS_EXIST
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS
from cfn_rollout.runtime.resource_types import ALARMS, CLUSTERS, NODEGROUP_PREFLIGHT, STACK
from cfn_rollout.runtime.transform import native, order
from cfn_rollout.runtime.transform.chains import Chain
from cfn_rollout.runtime.transform.ids import template_digest
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.transform.order import Order


def find(template: Mapping[str, Any], found: Sequence[Chain], options: Options) -> dict[str, tuple[str, list[Chain]]]:
    """By logical id: each one's cluster and chains."""
    declared, taken = template["Resources"], {*template["Resources"], *plain_map(template.get("Parameters"))}
    clusters = [name for name, body in declared.items() if plain_map(body).get("Type") in CLUSTERS]
    sequence = Order(declared if clusters else {}).including(options.dependencies)
    checks: dict[str, tuple[str, list[Chain]]] = {}
    for cluster in clusters:
        later = sequence.onward_from(cluster)
        for chain in (each for each in found if each.is_native and each.owner in later):
            token = chain.settings.service_token
            if not guards.names_in(token) & later and (name := chain.ids.preflight(cluster, token)) not in taken:
                checks.setdefault(name, (cluster, []))[1].append(chain)
    return checks


def with_preflight(
    name: str,
    cluster: str,
    chains: Sequence[Chain],
    declared: Mapping[str, Any],
    resources: Mapping[str, Any],
    watched: Mapping[str, Mapping[str, Any]],
    token: object,
    options: Options,
) -> dict[str, Any]:
    """The new resource, and the cluster that waits for it. `watched` are the first guards' Triggers, by owner."""
    later = Order(resources).including(options.dependencies).onward_from(cluster)
    token = chains[0].settings.service_token or token
    cluster_name = name_of(declared[cluster])
    makes_alarms = any(plain_map(body).get("Type") in (*ALARMS, STACK) for body in declared.values())
    groups = {}
    for chain in chains:
        body, overrides = declared[chain.owner], chain.settings.overrides
        create_only = {key: value for key, value in properties_of(body).items() if key in CREATE_ONLY}
        group = {
            "Baseline": chain.baseline,
            "Fields": native.version_fields(properties_of(body), lambda value: _ahead_of(later, value)),
            # A change of either may replace the group, and then nothing is refused.
            "CreateOnly": guards.usable_part([create_only, cluster_name or []], later.__contains__) or [],
            "Written": template_digest(create_only),
            "Gate": {key: _ahead_of(later, overrides[key]) for key in GATE_SETTINGS if key in overrides},
            **_ahead_of_link(later, watched[chain.owner]),
            **({} if makes_alarms else {ALARMS_EXIST: "true"}),
        }
        groups[chain.owner] = {"Fn::If": [body["Condition"], group, NO_VALUE]} if "Condition" in body else group
    condition = {"Condition": declared[cluster]["Condition"]} if "Condition" in declared[cluster] else {}
    return {
        name: {"Type": NODEGROUP_PREFLIGHT, **condition, "Properties": {"ServiceToken": token, "Groups": groups}},
        cluster: order.depending_on(resources[cluster], [name]),
    }


def name_of(cluster: object) -> object:
    """None if CloudFormation picks it."""
    own = properties_of(cluster)
    return own.get("Name") or plain_map(own.get("Config")).get("name")


def _ahead_of_link(later: set[str], triggers: Mapping[str, Any]) -> dict[str, Any]:
    """What the dry run of the link needs, as far as it is known before the cluster."""
    sizes = {key: value for key, value in triggers["Group"].items() if key == "ScalingConfig"}
    return dict(plain_map(guards.usable_part({**triggers, "Group": sizes}, later.__contains__)))


def _ahead_of(later: set[str], value: object) -> object:
    """The value, with a stand-in for whatever is known only after the cluster."""
    if isinstance(value, list):
        return [_ahead_of(later, each) for each in value]
    return value if guards.usable_part(value, later.__contains__) == value else UNKNOWN
