"""Expands Fn::ForEach, as AWS::LanguageExtensions does. Pure.

cfn-lint's version takes no parameter values and guesses what it cannot resolve, so it cannot say what is deployed.
"""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from cfn_rollout.runtime import parameters
from cfn_rollout.runtime.evaluator import Evaluator
from cfn_rollout.runtime.intrinsics import NO_VALUE, function, is_loop, walk
from cfn_rollout.runtime.problems import Invalid, Path, Problem
from cfn_rollout.runtime.transform.expand import NAME, transform_names
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.runtime.values import TemplateError, text

TRANSFORM = "AWS::LanguageExtensions"
SECTIONS = ("Conditions", "Resources", "Outputs")
# In nodes and characters. What is larger is over CloudFormation's limit of 1 MB too.
_LARGEST = 1024 * 1024
_VARIABLE = re.compile(r"([$&])\{([^${}&]*)\}")
_NAMING = ("Ref", "Fn::GetAtt", "DependsOn", "Condition")

_Bound = Mapping[str, str]


class _AnyItem(str):
    """Stands for each item of a collection that is not known. It goes into logical ids, and is unknown elsewhere."""


def hold_our_key(template: Mapping[str, Any]) -> bool:
    found = (path for path, _ in walk(template.get("Resources")) if path[-2:] == ("Metadata", KEY))
    return any(is_loop(path[0]) for path in found)


def come_first(template: Mapping[str, Any]) -> bool:
    """Whether the loops are expanded, and before our macro sees them."""
    relevant = (name for name in transform_names(template) if name == TRANSFORM or name.startswith(NAME))
    return next(relevant, None) == TRANSFORM


def expand(
    template: Mapping[str, Any], evaluator_of: Callable[[Mapping[str, Any]], Evaluator], lenient: Collection[str] = ()
) -> Mapping[str, Any]:
    """Raises Invalid. In the `lenient` sections, a loop over an unknown collection is written out once."""
    result, size = dict(template), 0
    for section in (each for each in SECTIONS if each in template):
        loops = _Loops(result, evaluator_of(result), size, is_lenient=section in lenient)
        result, size = {**result, section: loops.expanded(template[section], {}, (section,))}, loops.size
    return result


class _Loops:
    def __init__(self, template: Mapping[str, Any], evaluator: Evaluator, size: int, *, is_lenient: bool) -> None:
        self._evaluator, self._is_lenient, self.size = evaluator, is_lenient, size
        self._without_parameters = Evaluator(template, {})
        self._parameters = parameters.declared(template)

    def expanded(self, value: Any, bound: _Bound, at: Path) -> Any:
        self._count(1 + (len(value) if isinstance(value, str) else 0), bound, at)
        if isinstance(value, list):
            return _like(value, [self.expanded(each, bound, (*at, index)) for index, each in enumerate(value)])
        if not isinstance(value, Mapping):
            return value
        match function(value) if bound else None:
            case "Fn::Sub", str(pattern):
                return self._sub(pattern, {}, bound, at)
            case "Fn::Sub", [str(pattern), Mapping() as own]:
                return self._sub(pattern, self.expanded(own, bound, at), bound, at)
        result = self._members(value, bound, at)
        match function(result) if bound else None:
            case "Ref", str(name) if name in bound and not isinstance(bound[name], _AnyItem):
                self._count(len(bound[name]), bound, at)
                return bound[name]
            case "Fn::FindInMap", [str(), str(), str(), *_]:
                # A later macro gets the entry, and not the function.
                entry = self._without_parameters.value(result)
                self._count(len(str(entry)), bound, at)
                return entry
        return _like(value, result)

    def _members(self, value: Mapping[Any, Any], bound: _Bound, at: Path) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for key, each in value.items():
            members = self._loop(each, bound, (*at, key)) if is_loop(key) else self._member(key, each, bound, at)
            for name, member in members:
                if name in result:
                    raise _invalid((*at, key), f"{name} is declared twice once the loops are expanded.")
                result[name] = member
        return result

    def _member(self, key: Any, value: Any, bound: _Bound, at: Path) -> list[tuple[Any, Any]]:
        as_names = {identifier: str(item) for identifier, item in bound.items()}
        is_name = key in _NAMING and (key != "Condition" or "Properties" not in at)
        made = self.expanded(value, as_names if is_name else bound, (*at, key))
        made = self._name(made) if is_name else made
        if made == NO_VALUE != value and (is_name or key != "DefaultValue"):
            return []
        return [(_like(key, self._filled(key, as_names, at)) if bound and isinstance(key, str) else key, made)]

    def _loop(self, loop: object, bound: _Bound, at: Path) -> list[tuple[Any, Any]]:
        match loop:
            case [str(identifier), collection, Mapping() as fragment]:
                items = self._items(identifier, self.expanded(collection, bound, at), at)
            case _:
                raise _invalid(at, "expected a list of an identifier, a collection and a map.")
        members: list[tuple[Any, Any]] = []
        for item in items:
            inner = {**bound, identifier: item}
            self._count(len(inner), inner, at)
            members += self._members(fragment, inner, at).items()
        return members

    def _items(self, identifier: str, collection: object, at: Path) -> list[str]:
        try:
            items = self._evaluator.value(collection)
        except TemplateError as error:
            raise _invalid(at, f"its collection cannot be worked out: {error}") from error
        if self._evaluator.is_known(items):
            if not isinstance(items, list) or not all(isinstance(each, str | int | float) for each in items):
                raise _invalid(at, "its collection is not a list of strings.")
            return list(map(text, items))
        if self._is_lenient:
            return [_AnyItem(identifier)]
        raise _invalid(at, f"its collection cannot be worked out: {self._why_unknown()}")

    def _why_unknown(self) -> str:
        name = next(reversed(self._evaluator.missed), "its value")
        if parameters.is_from_ssm(self._parameters.get(name)):
            return f"only a deploy knows {name}, which SSM holds."
        return f"only a deploy knows {name}." + f" Give it with -p {name}=VALUE." * (name in self._parameters)

    def _name(self, value: Any) -> Any:
        """CloudFormation itself takes no function where a logical id belongs."""
        if isinstance(value, list):
            return _like(value, [name for name in map(self._name, value) if name != NO_VALUE])
        try:
            return self._evaluator.value(value) if function(value)[0] else value
        except TemplateError:
            return value

    def _sub(self, pattern: str, own: Mapping[str, Any], bound: _Bound, at: Path) -> Any:
        filled = self._filled(pattern, {name: item for name, item in bound.items() if name not in own}, at)
        return {"Fn::Sub": [filled, own] if own else filled} if "${" in filled else filled

    def _filled(self, pattern: str, bound: _Bound, at: Path) -> str:
        def item(match: re.Match[str]) -> str:
            if match[2] not in bound:
                return match[0]
            self._count(len(bound[match[2]]), bound, at)
            if isinstance(bound[match[2]], _AnyItem) and not _is_inside_variable(pattern, match.start()):
                return "${" + match[2] + "}"
            return bound[match[2]] if match[1] == "$" else re.sub(r"[^A-Za-z0-9]", "", bound[match[2]])

        self._count(len(pattern), bound, at)
        return _VARIABLE.sub(item, pattern)

    def _count(self, size: int, bound: _Bound, at: Path) -> None:
        """Only what loops make counts."""
        self.size += size if bound else 0
        if self.size > _LARGEST:
            raise _invalid(at[:2], "the loops expand to more than CloudFormation's limit of 1 MB.")


def _is_inside_variable(pattern: str, position: int) -> bool:
    return pattern.rfind("${", 0, position) > pattern.rfind("}", 0, position)


def _like(original: Any, value: Any) -> Any:
    """With the original's place in its file, if it knows one, so that a finding names the line in the loop."""
    return type(original)(value, original.start_mark, original.end_mark) if hasattr(original, "end_mark") else value


def _invalid(at: Path, message: str) -> Invalid:
    return Invalid([Problem(at, message)])
