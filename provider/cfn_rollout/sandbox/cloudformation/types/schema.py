"""Native properties, read as CloudFormation reads them: by the type's schema. Shares no leniency with the handler."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfn_rollout.runtime.problems import did_you_mean
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox.cloudformation.made_up import is_made_up
from cfn_rollout.templates import resource_schemas

Schema = Mapping[str, Any]
Path = tuple[str | int, ...]

_SCALARS = {
    "boolean": (re.compile(r"true|false", re.IGNORECASE), "true or false"),
    "integer": (re.compile(r"[+-]?[0-9]{1,18}(\.0+)?"), "a whole number"),
    "number": (re.compile(r"[+-]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"), "a number"),
}
_MOST_CHOICES_SHOWN = 8


@functools.cache
def of(kind: str) -> Schema:
    """Empty for a type that has none."""
    is_service = kind.startswith("AWS::") and not kind.startswith("AWS::CloudFormation::")
    return {"type": "object", **found} if is_service and (found := resource_schemas.of(kind)) else {}


def at(kind: str, path: Sequence[str | int]) -> Schema:
    """What the schema says of one property. Empty where it says nothing."""
    return functools.reduce(lambda node, key: _child(of(kind), node, key), path, of(kind))


def violations(kind: str, properties: Mapping[str, Any]) -> Iterator[str]:
    """Patterns and formats are passed over: made-up parts would break them."""
    for path, problem in _violations(of(kind), of(kind), properties, ()):
        yield f"{'.'.join(map(str, path))}: {problem}" if path else problem


def api_request(kind: str, properties: Mapping[str, Any]) -> dict[str, Any]:
    """As EKS and Batch spell and type them. It judges nothing, since deployed properties come through here too."""
    request = _converted(of(kind), of(kind), properties)
    return {key: value for key, value in request.items() if value not in ({}, [], "")}


def _child(root: Schema, node: Schema, key: str | int) -> Schema:
    if isinstance(key, int):
        found = node.get("items", {})
    else:
        found = node.get("properties", {}).get(key) or next(iter(node.get("patternProperties", {}).values()), {})
    while "$ref" in found:
        found = root["definitions"][found["$ref"].rpartition("/")[2]]
    return dict(found)


def _violations(root: Schema, node: Schema, value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if not node or is_made_up(value):
        return
    declared = node.get("type", [])
    kinds = {declared} if isinstance(declared, str) else set(declared)
    given = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
    if kinds and not (given in kinds if given else kinds - {"object", "array"}):
        yield path, f"expected {'a map' if 'object' in kinds else 'a list' if 'array' in kinds else 'a single value'}."
    elif isinstance(value, dict):
        yield from _wrong_names(node, value, path)
        for key, item in value.items():
            yield from _violations(root, _child(root, node, key), item, (*path, key))
    elif isinstance(value, list):
        if bound := _broken_bound(len(value), node.get("minItems"), node.get("maxItems")):
            yield path, f"must have {bound} items."
        for index, item in enumerate(value):
            yield from _violations(root, _child(root, node, index), item, (*path, index))
    elif problem := _wrong_scalar(node, text(value)):
        yield path, problem


def _wrong_names(node: Schema, value: Mapping[str, Any], path: Path) -> Iterator[tuple[Path, str]]:
    known = node.get("properties", {})
    if node.get("additionalProperties") is False and "patternProperties" not in node:
        yield from (((*path, key), f"unknown property.{did_you_mean(key, known)}") for key in value if key not in known)
    yield from (((*path, key), "required.") for key in node.get("required", []) if key not in value)
    if (choices := node.get("requiredXor")) and sum(key in value for key in choices) != 1:
        yield path, f"needs exactly one of {', '.join(choices)}."


def _wrong_scalar(node: Schema, value: str) -> str | None:
    kind = str(node.get("type"))
    if kind in _SCALARS and not _SCALARS[kind][0].fullmatch(value):
        return f"expected {_SCALARS[kind][1]}."
    if kind in ("integer", "number"):
        bound = _broken_bound(float(value), node.get("minimum"), node.get("maximum"))
        return bound and f"must be {bound}."
    exact, in_any_case = ([text(each) for each in node.get(key, [])] for key in ("enum", "enumCaseInsensitive"))
    if (choices := exact or in_any_case) and value not in exact and value.lower() not in in_any_case:
        listed = ", ".join(choices) if len(choices) <= _MOST_CHOICES_SHOWN else "the allowed values"
        return f"{value[:40]!r} is not one of {listed}.{did_you_mean(value[:40], choices)}"
    bound = _broken_bound(len(value), node.get("minLength"), node.get("maxLength"))
    return bound and f"must have {bound} characters."


def _broken_bound(size: float, least: float | None, most: float | None) -> str | None:
    if least is not None and size < least:
        return f"at least {least}"
    return f"at most {most}" if most is not None and size > most else None


def _converted(root: Schema, node: Schema, value: Any) -> Any:
    """None for a number or a truth value that is not known."""
    if isinstance(value, list):
        return [_converted(root, _child(root, node, index), item) for index, item in enumerate(value)]
    if isinstance(value, dict):
        members = node.get("properties", {})
        items = ((key, _converted(root, _child(root, node, key), item)) for key, item in value.items())
        return {_api_name(key) if key in members else key: item for key, item in items if item is not None}
    kind, given = str(node.get("type")), text(value)
    if kind == "array":
        return [given]
    if kind not in _SCALARS:
        return None if kind == "object" else given
    if not _SCALARS[kind][0].fullmatch(given):
        return None
    return given.lower() == "true" if kind == "boolean" else int(float(given))


def _api_name(name: str) -> str:
    return name[0].lower() + name[1:].replace("3Files", "3files")
