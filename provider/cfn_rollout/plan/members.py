"""Which of a template's resources concern which node group. Pure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain.members import Members
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp
from cfn_rollout.sandbox.cloudformation.template import Template

Properties = Mapping[str, Any]
_SECTIONS = {NODEGROUP: "native", NODEGROUP_UPDATE: "links", NODEGROUP_GUARD: "guards"}


@dataclass
class GroupResources:
    """The resources that concern one group, as resolved properties by logical id."""

    native: dict[str, Properties] = field(default_factory=dict)
    links: dict[str, Properties] = field(default_factory=dict)
    guards: dict[str, Properties] = field(default_factory=dict)

    @property
    def first_links(self) -> list[Properties]:
        return [link for link in self.links.values() if shapes.lookup(link, "Continues") is None]


def by_group(template: Template, resources: Mapping[str, tuple[str, Properties]]) -> dict[GroupName, GroupResources]:
    """`resources` has the physical id, or "", and the resolved properties of each."""
    members = Members(template.resources)

    def own_name(name: str) -> GroupName | None:
        physical_id, given = resources.get(name, ("", {}))
        by_names = None if isinstance(given.get("ClusterName"), MadeUp) else properties.group_in(given)
        by_id = GroupName.from_reference(physical_id)
        return (by_id or by_names) if name in members.of_type(NODEGROUP) else (by_names or by_id)

    found: dict[GroupName, GroupResources] = defaultdict(GroupResources)
    for name in sorted(
        template.resources.keys() & resources.keys(), key=lambda name: (len(template.after[name]), name)
    ):
        if section := _SECTIONS.get(template.resources[name]["Type"]):
            # A link that the rehearsal did not reach has no values of its own yet.
            sources = members.group_of(name) or "", members.first_link_of(name), name
            if group := next(filter(None, map(own_name, sources)), None):
                getattr(found[group], section)[name] = resources[name][1]
    return found
