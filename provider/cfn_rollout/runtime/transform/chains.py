"""Finds the resources that carry Metadata.CfnRollout, and all that stands against expanding them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import function, plain_map, targets, walk
from cfn_rollout.runtime.problems import Path, Problems
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.resource_types import NODEGROUP_BASELINE, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import native, settings
from cfn_rollout.runtime.transform.settings import KEY, Settings

# Time enough for a late delivery, in a link that is there only to be the last.
_SHORTEST_LINK = 300
_LONGEST_ID = 255

Resources = Mapping[str, Any]


@dataclass(frozen=True)
class Chain:
    """The logical ids that it makes are a stored format."""

    # The resource that carries the key: a native group, or the first link.
    owner: str
    settings: Settings
    # The native group, if the template declares it.
    group: str | None
    baseline: str | None

    @property
    def is_native(self) -> bool:
        return self.owner == self.group

    @property
    def timeouts(self) -> list[int]:
        """One for each link. There are always two, so that the first and the last keep their ids."""
        whole, rest = divmod(math.ceil(self.settings.hours * 3600), LONGEST_TIMEOUT)
        found = [LONGEST_TIMEOUT] * whole + ([max(rest, _SHORTEST_LINK)] if rest else [])
        return found if len(found) > 1 else [*found, _SHORTEST_LINK]

    @property
    def links(self) -> list[str]:
        numbered = [f"{self.owner}RolloutLink{number}" for number in range(1, len(self.timeouts))]
        return [numbered[0] if self.is_native else self.owner, *numbered[1:], f"{self.owner}Rollout"]

    @property
    def guards(self) -> list[str]:
        """As many as it would like. The template may have room for fewer."""
        return [f"{self.owner}RolloutGuard{number}" for number in range(1, math.ceil(self.settings.hours) + 1)]

    @property
    def new_ids(self) -> list[str]:
        baseline = [self.baseline] if self.is_native and self.baseline else []
        return [*baseline, *self.guards, *(link for link in self.links if link != self.owner)]


def find(template: Mapping[str, Any], problems: Problems) -> list[Chain]:
    declared = template.get("Resources")
    # Not plain_map: a loop that is the only resource looks like a function.
    resources = declared if isinstance(declared, Mapping) else {}
    chains = []
    for name, body in resources.items():
        for at in _keys_in(name, body, problems):
            given = settings.read(body["Metadata"][KEY], at, problems)
            chain = _chain(name, given, resources)
            for message in _objections(chain, resources):
                problems.add(at, message)
            chains.append(chain)
    taken = {*resources, *plain_map(template.get("Parameters"))}
    for chain in chains:
        at = ("Resources", chain.owner, "Metadata", KEY)
        if clashing := [new for new in chain.new_ids if new in taken]:
            problems.add(
                at, f"needs the logical id {', '.join(clashing)}, which the template has already. Rename that."
            )
        if max(map(len, chain.new_ids)) > _LONGEST_ID:
            problems.add(at, f"would make logical ids of over {_LONGEST_ID} characters. Shorten the resource's.")
    return chains


def owners(template: Mapping[str, Any]) -> list[str]:
    """The resources that carry the key."""
    resources = plain_map(template.get("Resources"))
    return [name for name, body in resources.items() if KEY in plain_map(plain_map(body).get("Metadata"))]


def properties_of(body: object) -> Mapping[str, Any]:
    return plain_map(plain_map(body).get("Properties"))


def _keys_in(name: str, body: object, problems: Problems) -> Iterator[Path]:
    if str(name).startswith("Fn::ForEach"):
        if any(path[-2:] == ("Metadata", KEY) for path, _ in walk(body)):
            message = f"holds Metadata.{KEY}. List AWS::LanguageExtensions before {KEY}."
            problems.add(("Resources", name), message)
        return
    for key in plain_map(plain_map(body).get("Metadata")):
        at, kind = ("Resources", name, "Metadata", key), plain_map(body).get("Type")
        if key != KEY and str(key).lower().replace("-", "") == KEY.lower():
            problems.add(at, f"would be ignored. Write {KEY}.")
        elif key == KEY and kind not in (native.TYPE, NODEGROUP_UPDATE):
            problems.add(at, f"belongs on an {native.TYPE} or a {NODEGROUP_UPDATE}, and this is {kind}.")
        elif key == KEY:
            yield at


def _chain(name: str, given: Settings, resources: Resources) -> Chain:
    if resources[name]["Type"] == native.TYPE:
        return Chain(name, given, name, f"{name}RolloutBaseline")
    group = _declared_group(properties_of(resources[name]), resources)
    return Chain(name, given, group, next(_baselines_of(group, resources), None) if group else None)


def _declared_group(link: Mapping[str, Any], resources: Resources) -> str | None:
    cluster, name = shapes.lookup(link, "ClusterName"), shapes.lookup(link, "NodegroupName")
    groups = {each: properties_of(resources[each]) for each in _of_type(resources, native.TYPE)}
    referred = {each for each, _ in targets(name)} & groups.keys()
    # Fn::If may choose between two groups, and no guard can precede both.
    if referred:
        return referred.pop() if len(referred) == 1 else None
    for logical_id, group in groups.items():
        own_cluster, own_name = group.get("ClusterName"), group.get("NodegroupName")
        if own_name and ((cluster, name) == (own_cluster, own_name) or name == f"{own_cluster}/{own_name}"):
            return logical_id
    return None


def _baselines_of(group: str, resources: Resources) -> Iterator[str]:
    referred = {name for name, _ in targets(properties_of(resources[group]))}
    for name in _of_type(resources, NODEGROUP_BASELINE):
        if name in referred or shapes.lookup(properties_of(resources[name]), "NodegroupLogicalId") == group:
            yield name


def _objections(chain: Chain, resources: Resources) -> Iterator[str]:
    body = resources[chain.owner]
    given = properties_of(body)
    if not given:
        yield "needs the resource's Properties written out as a map."
    elif chain.is_native:
        for baseline in _baselines_of(chain.owner, resources):
            yield f"makes a baseline, and the group has {baseline} already. Put the key on its {NODEGROUP_UPDATE}."
        if "LaunchTemplate" in given and not native.is_readable_template(given["LaunchTemplate"]):
            form = function(given["LaunchTemplate"])[0] or "no map"
            yield f"cannot find the version in a LaunchTemplate that is {form}. Write out its Id and its Version."
    else:
        if shapes.lookup(given, "Continues") is not None:
            yield "belongs on the first link, and this one has Continues."
        for name in _of_type(resources, NODEGROUP_UPDATE):
            if (chain.owner, "Continuation") in targets(properties_of(resources[name])):
                yield f"makes the later links, and {name} is one already. Remove it."
        for name in sorted({name for name, _ in targets(given)} & {*_of_type(resources, NODEGROUP_GUARD)}):
            yield f"makes the guards, and {name} is one already. Remove it."


def _of_type(resources: Resources, kind: str) -> Iterator[str]:
    return (name for name, body in resources.items() if plain_map(body).get("Type") == kind)
