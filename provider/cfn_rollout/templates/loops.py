"""Expands Fn::ForEach, as AWS::LanguageExtensions does. Pure.

cfn-lint's version takes no parameter values and guesses what it cannot resolve, so it cannot say what is deployed.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import function, walk
from cfn_rollout.runtime.problems import Invalid, Path, Problem
from cfn_rollout.runtime.transform.expand import NAME, transform_names

TRANSFORM = "AWS::LanguageExtensions"
# What an expression comes to, given the template's conditions. It raises ValueError if that cannot be told.
Resolve = Callable[[Any, Mapping[str, Any]], Any]

_PREFIX = "Fn::ForEach::"
# In nodes and characters. What is larger is over CloudFormation's limit of 1 MB too.
_LARGEST = 1024 * 1024
_VARIABLE = re.compile(r"([$&])\{([^${}&]*)\}")
_NAMING = ("Ref", "Fn::GetAtt", "DependsOn", "Condition")

_Bound = Mapping[str, str]


def is_loop(key: object) -> bool:
    return isinstance(key, str) and key.startswith(_PREFIX)


def has_loops(value: object) -> bool:
    return any(path and is_loop(path[-1]) for path, _ in walk(value))


def come_first(template: Mapping[str, Any]) -> bool:
    """Whether the loops are expanded, and before our macro sees them."""
    relevant = (name for name in transform_names(template) if name == TRANSFORM or name.startswith(NAME))
    return next(relevant, None) == TRANSFORM


def expand(template: Mapping[str, Any], resolve: Resolve) -> Mapping[str, Any]:
    """Raises Invalid."""
    if not has_loops(template):
        return template
    loops, result = _Loops(template.get("Mappings"), resolve), dict(template)
    for section in ("Conditions", "Resources", "Outputs"):
        if section in template:
            result[section] = loops.expanded(template[section], {}, (section,))
        if section == "Conditions":
            loops.conditions = result.get(section) or {}
    return result


class _Loops:
    def __init__(self, mappings: object, resolve: Resolve) -> None:
        self._mappings, self._resolve = mappings, resolve
        self.conditions: Mapping[str, Any] = {}
        self._size = 0

    def expanded(self, value: Any, bound: _Bound, at: Path) -> Any:
        self._count(1 + (len(value) if isinstance(value, str) else 0), bound, at)
        if isinstance(value, list):
            return [self.expanded(each, bound, (*at, index)) for index, each in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        match function(value) if bound else None:
            case "Fn::Sub", str(pattern):
                return self._sub(pattern, {}, bound, at)
            case "Fn::Sub", [str(pattern), Mapping() as own]:
                return self._sub(pattern, self.expanded(own, bound, at), bound, at)
        result = self._members(value, bound, at)
        match function(result) if bound else None:
            case "Ref", str(name) if name in bound:
                self._count(len(bound[name]), bound, at)
                return bound[name]
            case "Fn::FindInMap", [str(), str(), str(), *_] as arguments:
                # A later macro gets the entry, and not the function.
                entry = _entry(self._mappings, arguments[:3])
                self._count(len(str(entry)), bound, at)
                return result if entry is None else entry
        return result

    def _members(self, value: Mapping[Any, Any], bound: _Bound, at: Path) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for key, each in value.items():
            if is_loop(key):
                members = self._loop(each, bound, (*at, key))
            else:
                made = self.expanded(each, bound, (*at, key))
                is_name = key in _NAMING and (key != "Condition" or "Properties" not in at)
                name = self._filled(key, bound, at) if bound and isinstance(key, str) else key
                members = [(name, self._name(made) if bound and is_name else made)]
            for name, member in members:
                if name in result:
                    raise _invalid((*at, key), f"{name} is declared twice once the loops are expanded.")
                result[name] = member
        return result

    def _loop(self, loop: object, bound: _Bound, at: Path) -> list[tuple[Any, Any]]:
        match loop:
            case [str(identifier), collection, Mapping() as fragment]:
                items = self._items(self.expanded(collection, bound, at), at)
            case _:
                raise _invalid(at, "expected a list of an identifier, a collection and a map.")
        members: list[tuple[Any, Any]] = []
        for item in items:
            inner = {**bound, identifier: item}
            self._count(len(inner), inner, at)
            members += self._members(fragment, inner, at).items()
        return members

    def _items(self, collection: object, at: Path) -> list[str]:
        try:
            items = self._resolve(collection, self.conditions)
        except ValueError as error:
            raise _invalid(at, f"its collection cannot be worked out: {error}") from error
        if not isinstance(items, list) or not all(isinstance(each, str | int | float) for each in items):
            raise _invalid(at, "its collection is not a list of strings.")
        return [str(each).lower() if isinstance(each, bool) else str(each) for each in items]

    def _name(self, value: Any) -> Any:
        """CloudFormation itself takes no function where a logical id belongs."""
        if isinstance(value, list):
            return list(map(self._name, value))
        try:
            return self._resolve(value, self.conditions) if function(value)[0] else value
        except ValueError:
            return value

    def _sub(self, pattern: str, own: Mapping[str, Any], bound: _Bound, at: Path) -> Any:
        filled = self._filled(pattern, {name: item for name, item in bound.items() if name not in own}, at)
        return {"Fn::Sub": [filled, own] if own else filled} if "${" in filled else filled

    def _filled(self, pattern: str, bound: _Bound, at: Path) -> str:
        def item(match: re.Match[str]) -> str:
            if match[2] not in bound:
                return match[0]
            self._count(len(bound[match[2]]), bound, at)
            return bound[match[2]] if match[1] == "$" else re.sub(r"[^A-Za-z0-9]", "", bound[match[2]])

        self._count(len(pattern), bound, at)
        return _VARIABLE.sub(item, pattern)

    def _count(self, size: int, bound: _Bound, at: Path) -> None:
        """Only what loops make counts."""
        self._size += size if bound else 0
        if self._size > _LARGEST:
            raise _invalid(at[:2], "the loops expand to more than CloudFormation's limit of 1 MB.")


def _entry(mappings: Any, keys: list[str]) -> Any:
    for key in keys:
        mappings = mappings.get(key) if isinstance(mappings, Mapping) else None
    return None if isinstance(mappings, Mapping) else mappings


def _invalid(at: Path, message: str) -> Invalid:
    return Invalid([Problem(at, message)])
