"""What comes after what in a stack and its nested stacks, before CDK has worked that out."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from aws_cdk import CfnResource, Stack
from constructs import IConstruct

from cfn_rollout.runtime.chain.guards import names_in
from cfn_rollout_cdk._synth import by_logical_id, path_of, properties_of, tree_node, type_of

# A construct's path, and one of: the resource itself, what it and its children wait for, all that is within it.
Node = tuple[str, str]
_ITSELF, _START, _WHOLE = "itself", "start", "whole"


def node_of(resource: IConstruct) -> Node:
    return path_of(resource), _ITSELF


class Graph:
    """CDK does not show raw overrides to constructs, so references in those are missing."""

    def __init__(self, top: Stack) -> None:
        self._top = top
        self.resources = functools.cache(by_logical_id)
        self._node = functools.cache(lambda stack, name: node_of(self.resources(stack)[name]))
        self.describe = functools.cache(self._describe)

    def named_by(self, value: object, stack: Stack) -> set[Node]:
        """What a resolved value in `stack` waits for. For a nested stack's output, that is the whole nested stack."""
        found: set[Node] = set()
        for name in names_in(value):
            if name in self.resources(stack):
                found.add(self._node(stack, name))
                continue
            for other in self._stacks:
                if name in self.resources(other):
                    is_outer = path_of(stack).startswith(f"{path_of(other)}/")
                    found.add(self._node(other, name) if is_outer else (path_of(other), _WHOLE))
        return found

    def order(self, resource: CfnResource, after_start_of: IConstruct) -> None:
        self._followers[path_of(after_start_of), _START].add(node_of(resource))

    def from_(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and all that waits for one of them."""
        seen, pending = set[Node](), set(nodes)
        while pending:
            seen |= pending
            pending = {follower for each in pending for follower in self._followers[each]} - seen
        return seen

    def _describe(self, stack: Stack, name: str) -> tuple[str, Mapping[str, Any]] | None:
        resource = self.resources(stack).get(name)
        return (type_of(resource), stack.resolve(properties_of(resource)) or {}) if resource else None

    @functools.cached_property
    def _constructs(self) -> list[IConstruct]:
        return self._top.node.find_all()

    @functools.cached_property
    def _stacks(self) -> list[Stack]:
        return [each for each in self._constructs if isinstance(each, Stack)]

    @functools.cached_property
    def _followers(self) -> dict[Node, set[Node]]:
        followers: dict[Node, set[Node]] = defaultdict(set)
        for construct in self._constructs:
            path = path_of(construct)
            parent = path.rpartition("/")[0]
            followers[parent, _START].add((path, _START))
            followers[path, _START].add((path, _ITSELF))
            followers[path, _ITSELF].add((path, _WHOLE))
            followers[path, _WHOLE].add((parent, _WHOLE))
            for needed in tree_node(construct).dependencies:
                followers[path_of(needed), _WHOLE].add((path, _START))
        for stack in self._stacks:
            for name, resource in self.resources(stack).items():
                _, properties = self.describe(stack, name) or ("", {})
                itself = self._node(stack, name)
                for each in (*self.named_by(properties, stack), *map(node_of, resource.obtain_dependencies())):
                    followers[each].add(itself)
        return followers
