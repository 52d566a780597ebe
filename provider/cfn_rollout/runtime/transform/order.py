"""The order in which CloudFormation deploys a template's resources."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map, references, targets


def listed(body: object) -> list[Any]:
    """A resource's DependsOn."""
    given = plain_map(body).get("DependsOn")
    return [] if given is None else given if isinstance(given, list) else [given]


def always_refers_to(body: object, name: str) -> bool:
    """Then a DependsOn would add nothing, and cfn-lint warns of it."""
    found = references(plain_map(body).get("Properties"))
    return any(target == name and "Fn::If" not in path for path, target, _ in found)


def depending_on(body: Mapping[str, Any], more: Iterable[str]) -> Mapping[str, Any]:
    new = [name for name in more if name not in listed(body)]
    return {**body, "DependsOn": [*listed(body), *new]} if new else body


class Order:
    def __init__(self, resources: Mapping[str, Any]) -> None:
        self._needs: dict[str, set[str]] = defaultdict(set)
        self._needed_by: dict[str, set[str]] = defaultdict(set)
        for name, body in resources.items():
            explicit = {each for each in listed(body) if isinstance(each, str)}
            # A resource's Metadata may name the resource itself.
            in_metadata = {each for each, _ in targets(plain_map(body).get("Metadata"))} - {name}
            self.add(name, {*explicit, *in_metadata, *(each for each, _ in targets(plain_map(body).get("Properties")))})

    def add(self, name: str, needs: Iterable[str]) -> None:
        for needed in needs:
            self._needs[name].add(needed)
            self._needed_by[needed].add(name)

    def including(self, dependencies: Mapping[str, Iterable[str]]) -> "Order":
        for name, needs in dependencies.items():
            self.add(name, needs)
        return self

    def up_to(self, name: str) -> set[str]:
        """The resource, and all that comes before it."""
        return _reachable(name, self._needs)

    def onward_from(self, name: str) -> set[str]:
        """The resource, and all that comes after it."""
        return _reachable(name, self._needed_by)

    def cycle(self) -> list[str]:
        try:
            graphlib.TopologicalSorter({name: sorted(needs) for name, needs in self._needs.items()}).prepare()
        except graphlib.CycleError as error:
            return list(error.args[1])
        return []


def _reachable(start: str, edges: Mapping[str, set[str]]) -> set[str]:
    found, waiting = {start}, [start]
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
