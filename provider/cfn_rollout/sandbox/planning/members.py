"""Which of a template's resources concern which node group. Pure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.handler import NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.templates import native_group

Properties = Mapping[str, Any]


@dataclass
class Members:
    """The resources that concern one group, as resolved properties by logical id."""

    native: dict[str, Properties] = field(default_factory=dict)
    links: dict[str, Properties] = field(default_factory=dict)
    guards: dict[str, Properties] = field(default_factory=dict)

    @property
    def first_links(self) -> list[Properties]:
        return [link for link in self.links.values() if shapes.lookup(link, "Continues") is None]


def by_group(template: Template, resources: Mapping[str, tuple[str, Properties]]) -> dict[GroupName, Members]:
    """`resources` has the physical id, or "", and the resolved properties of each."""
    found: dict[GroupName, Members] = defaultdict(Members)
    named: dict[str, GroupName] = {}
    ordered = sorted(template.resources.keys() & resources.keys(), key=lambda name: (len(template.after[name]), name))
    kinds = {name: template.resources[name]["Type"] for name in ordered}
    for name in (each for each in ordered if kinds[each] in (native_group.TYPE, NODEGROUP_UPDATE)):
        (physical_id, given), written = resources[name], plain_map(template.resources[name].get("Properties"))
        is_link = kinds[name] == NODEGROUP_UPDATE
        # A link that the rehearsal did not reach is of the group of the link, or the native resource, that it names.
        sources = targets([shapes.lookup(written, key) for key in ("Continues", "NodegroupName")]) if is_link else ()
        group = next((named[each] for each, _ in sorted(sources) if each in named), None)
        by_names = None if isinstance(given.get("ClusterName"), MadeUp) else properties.group_in(given)
        by_id = GroupName.from_reference(physical_id)
        if group := group or ((by_names or by_id) if is_link else (by_id or by_names)):
            named[name] = group
            (found[group].links if is_link else found[group].native)[name] = given
    for name in (each for each in ordered if kinds[each] == NODEGROUP_GUARD):
        given = resources[name][1]
        if group := named.get(str(given.get("NodegroupLogicalId"))) or properties.group_in(given):
            found[group].guards[name] = given
    return found
