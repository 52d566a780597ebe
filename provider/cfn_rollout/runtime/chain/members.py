"""Which of a template's resources make up a chain, and which native group that is about."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import NO_VALUE, plain_map, properties_of, targets
from cfn_rollout.runtime.nodegroup.group import split_reference
from cfn_rollout.runtime.protocol.event import read_timeout
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_BASELINE, NODEGROUP_UPDATE


def timeout_in(properties: Mapping[str, Any]) -> int:
    """The longest, for one that only a deploy can tell."""
    return read_timeout(shapes.lookup(properties, "ServiceTimeout"))


class Members:
    """Resources go by their logical ids."""

    def __init__(self, resources: Mapping[str, Any]) -> None:
        self._resources = resources
        self._by_type: dict[object, list[str]] = defaultdict(list)
        for name, body in resources.items():
            self._by_type[str(plain_map(body).get("Type"))].append(name)
        self._groups: dict[str, str | None] = {}

    def of_type(self, kind: str) -> list[str]:
        return self._by_type[kind]

    def group_of(self, name: str) -> str | None:
        """The native group that a link, a guard or a baseline is about, if the template declares it."""
        if name not in self._groups:
            self._groups[name] = self._find_group(name)
        return self._groups[name]

    def _find_group(self, name: str) -> str | None:
        groups = self.of_type(NODEGROUP)
        if name in groups:
            return name
        name = self.first_link_of(name)
        if (named := self._get(name, "NodegroupLogicalId")) in groups:
            return str(named)
        return self.group_named(self._get(name, "ClusterName"), self._get(name, "NodegroupName"))

    def group_named(self, cluster: object, given: object) -> str | None:
        """The native group that a name, a Ref or an ARN stands for, if the template declares it."""
        groups = self.of_type(NODEGROUP)
        referred = {each for each, attribute in targets(given) if each in groups and attribute != "ClusterName"}
        if referred or given is None:
            # Fn::If may choose between two groups, and no guard can precede both.
            return referred.pop() if len(referred) == 1 else None
        within, bare = split_reference(given) if isinstance(given, str) else (None, None)
        wanted = within or cluster, bare or given
        own_names = ((each, (self._get(each, "ClusterName"), self._get(each, "NodegroupName"))) for each in groups)
        return next((each for each, names in own_names if names == wanted), None)

    def baselines_of(self, group: str) -> list[str]:
        referred = {name for name, _ in targets(properties_of(self._resources[group]))}
        baselines = self.of_type(NODEGROUP_BASELINE)
        return [each for each in baselines if each in referred or self._get(each, "NodegroupLogicalId") == group]

    def is_first_link(self, name: str) -> bool:
        return self._get(name, "Continues") is None

    def first_link_of(self, name: str) -> str:
        seen = {name}
        while earlier := [each for each in self._predecessors.get(name, ()) if each not in seen]:
            seen.add(name := earlier[0])
        return name

    def successors(self, link: str) -> list[str]:
        """The links that take its Continuation."""
        return [name for name, earlier in self._predecessors.items() if link in earlier]

    def may_hand_over(self, link: str) -> bool:
        return str(self._get(link, "OnDeadline") or "FAIL").strip().upper() != "FAIL"

    def links_from(self, link: str) -> list[str]:
        """The link, and each that may get its work."""
        chain = [link]
        for each in chain:
            chain += [later for later in self.successors(each) if later not in chain and self.may_hand_over(each)]
        return chain

    def timeouts_from(self, link: str) -> list[int]:
        return [timeout_in(properties_of(self._resources.get(each))) for each in self.links_from(link)]

    @functools.cached_property
    def _predecessors(self) -> dict[str, list[str]]:
        links = self.of_type(NODEGROUP_UPDATE)
        known = {(each, "Continuation") for each in links}
        return {name: [each for each, _ in sorted(targets(self._get(name, "Continues")) & known)] for name in links}

    def _get(self, name: str, key: str) -> Any:
        value = shapes.lookup(properties_of(self._resources.get(name)), key)
        return None if value in ("", NO_VALUE) else value
