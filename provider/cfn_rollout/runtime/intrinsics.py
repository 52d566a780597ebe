"""Finding a template's intrinsic functions, and what they refer to. Pure."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime.problems import Path

NO_VALUE = {"Ref": "AWS::NoValue"}
VARIABLE = re.compile(r"\$\{([^}]*)\}")


def function(value: object) -> tuple[str, Any] | tuple[None, None]:
    """An intrinsic function's name and argument."""
    if isinstance(value, dict) and len(value) == 1:
        ((name, argument),) = value.items()
        if name == "Ref" or str(name).startswith("Fn::"):
            return str(name), argument
    return None, None


def reference(value: object) -> tuple[str, str] | tuple[None, None]:
    """The logical id and the attribute ("" for a Ref) that a value is, however that is spelt."""
    name, argument = function(value)
    if name == "Fn::Sub" and isinstance(argument, str) and (whole := VARIABLE.fullmatch(argument)):
        name, argument = "Fn::GetAtt", whole[1].strip()
    if name == "Fn::GetAtt" and isinstance(argument, list) and all(isinstance(part, str) for part in argument):
        argument = ".".join(argument)
    if name in ("Ref", "Fn::GetAtt") and isinstance(argument, str):
        logical_id, _, attribute = argument.partition(".")
        return logical_id, attribute
    return None, None


def plain_map(value: object) -> Mapping[str, Any]:
    """The value if it is a map written out, or else an empty one."""
    return value if isinstance(value, dict) and function(value)[0] is None else {}


def properties_of(resource: object) -> Mapping[str, Any]:
    return plain_map(plain_map(resource).get("Properties"))


def walk(value: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*path, key))


def references(value: object, path: Path = ()) -> Iterator[tuple[Path, str, str]]:
    """The place, the name and the attribute of each Ref, GetAtt and Sub variable in a value."""
    for place, node in walk(value, path):
        name, argument = function(node)
        if name is None:
            continue
        if name == "Fn::Sub":
            pattern, own = argument if isinstance(argument, list) and len(argument) == 2 else (argument, {})
            for variable in map(str.strip, VARIABLE.findall(pattern) if isinstance(pattern, str) else []):
                if not variable.startswith("!") and variable not in plain_map(own):
                    yield place, variable.partition(".")[0], variable.partition(".")[2]
        elif (found := reference(node))[0] is not None:
            yield place, *found


def targets(value: object) -> set[tuple[str, str]]:
    return {(name, attribute) for _, name, attribute in references(value)}


def is_loop(key: object) -> bool:
    return str(key).startswith("Fn::ForEach")
