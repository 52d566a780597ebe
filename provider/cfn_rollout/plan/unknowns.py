"""Follows values that only the real deploy can tell, to the resources whose work they decide. Pure."""

import graphlib
import re
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import function, plain_map, references, walk
from cfn_rollout.runtime.resource_types import CLUSTER, CLUSTERS, LAUNCH_TEMPLATE, NODEGROUP, NODEGROUP_GUARD
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.templates import native_group

_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:(ssm:[^:}]+\}\}|ssm-secure:|secretsmanager:)")
_OPAQUE = ("Fn::Transform", "Fn::GetStackOutput")
_DECIDING = {
    NODEGROUP: (*native_group.ROLLING, *native_group.CREATE_ONLY, "ScalingConfig", "Taints"),
    CLUSTER: ("Name", "Version"),
    LAUNCH_TEMPLATE: ("LaunchTemplateData", "LaunchTemplateName", "VersionDescription"),
    NODEGROUP_GUARD: (),
}


def spread(template: Template, unknown: Mapping[str, str], updated: Mapping[str, str]) -> dict[str, str]:
    """Why each resource's properties are in doubt.

    `unknown` has the parameters, conditions and resources of which nothing is sure. Those in `updated` keep their ids
    and ARNs, but may give other attributes.
    """
    doubts: dict[str, str] = {}
    for name in graphlib.TopologicalSorter(template.needs).static_order():
        declared = template.resources[name]
        given = plain_map(declared.get("Properties"))
        if declared["Type"] in CLUSTERS and "Config" in given:
            given = {key.capitalize(): value for key, value in plain_map(given["Config"]).items()}
        kind = CLUSTER if declared["Type"] in CLUSTERS else declared["Type"]
        # A ServiceToken cannot change.
        deciding = [given.get(key) for key in _DECIDING.get(kind, given) if key != "ServiceToken"]
        if cause := unknown.get(declared.get("Condition", "")) or cause_in(
            name, deciding, {**doubts, **unknown}, updated
        ):
            doubts[name] = cause
    return doubts


def conditions_on(body: Mapping[str, Any], unknown: Mapping[str, str]) -> dict[str, str]:
    """The conditions that an unknown parameter decides."""
    found: dict[str, str] = {}
    conditions = plain_map(body.get("Conditions"))
    for _ in conditions:
        for name, value in conditions.items():
            used = [each for _, each, _ in references(value)] + [
                v for path, v in walk(value) if path[-1:] == ("Condition",)
            ]
            if cause := next(filter(None, (unknown.get(each) or found.get(each) for each in map(str, used))), None):
                found[name] = cause
    return found


def cause_in(owner: str, value: object, unknown: Mapping[str, str], updated: Mapping[str, str]) -> str | None:
    for _, name, attribute in references(value):
        if name in unknown:
            return unknown[name]
        if name in updated and attribute and not attribute.endswith(("Arn", "Id", "Name")):
            return updated[name]
    for _, node in walk(value):
        match function(node):
            case "Fn::If", [str(condition), *_] if condition in unknown:
                return unknown[condition]
            case opaque, _ if opaque in _OPAQUE:
                return f"{owner} uses {opaque}, whose result is not known"
        if isinstance(node, str) and _DYNAMIC_REFERENCE.search(node):
            return f"{owner} has a dynamic reference, whose value may have changed"
    return None
