"""Whether a group's nodes are smaller after a rehearsed deploy."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime import instance_types
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.sandbox.account import Sandbox

_DEFAULT_TYPE = "t3.medium"


def smaller_instances(box: Sandbox, live: Group, nodes: int, successor: GroupName, nodes_after: int) -> list[str]:
    """The types before and after, if the smallest of those after gives less in all than the smallest before."""
    before, after = _types(box, live.described), _types(box, box.eks.group(str(successor)).values)
    old, new = ([each for each in map(instance_types.size, names) if each] for names in (before, after))
    if not (old and new and nodes):
        return []
    for measure in ("vcpus", "gib"):
        least, least_after = (min(getattr(each, measure) or 0 for each in sizes) for sizes in (old, new))
        if 0 < least_after < least and least_after * nodes_after < least * nodes:
            return [" or ".join(before), " or ".join(after)]
    return []


def _types(box: Sandbox, group: Mapping[str, Any]) -> list[str]:
    used = group.get("launchTemplate", {})
    template = box.launch_templates.find(used.get("id")) if used else None
    version = template and box.launch_templates.version(template, used["version"])
    own = version.data.get("InstanceType") if version else None
    return [str(own)] if own else list(group.get("instanceTypes") or [_DEFAULT_TYPE])
