"""The properties of Custom::NodegroupGuard."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup import group
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.problems import Problems


@dataclass(frozen=True)
class Properties:
    # One of these two is set.
    logical_id: str | None
    group: GroupName | None
    triggers: Any = None


@functools.cache
def shape() -> StructureShape:
    members = {**dict.fromkeys(("nodegroupLogicalId", "nodegroupName", "clusterName"), "Text"), "triggers": "Anything"}
    return shapes.extend("eks", "", members, {"Text": {"type": "string"}, "Anything": shapes.ANYTHING})


def parse(raw: Mapping[str, object]) -> Properties:
    problems = Problems()
    given = shapes.convert_properties(raw, shape(), problems)
    logical_id, name = group.read_logical_id(given, problems), None
    if logical_id or problems.within("NodegroupLogicalId"):
        for extra in sorted(given.keys() & {"nodegroupName", "clusterName"}):
            problems.add((shapes.template_name(extra),), "NodegroupLogicalId names the group already. Keep one.")
    else:
        name = group.read_name(given, problems, "For a group of this stack, give NodegroupLogicalId instead.")
    problems.raise_if_any()
    return Properties(logical_id, name, given.get("triggers"))
