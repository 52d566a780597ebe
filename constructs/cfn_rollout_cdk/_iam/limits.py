"""A policy's size as IAM counts it, with each value that only a deploy knows at its longest. Pure."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime import resource_types
from cfn_rollout.runtime.intrinsics import VARIABLE, function, reference

INLINE_LIMIT = 10_240
MANAGED_LIMIT = 6_144
MANAGED_POLICIES = 10

# The type and the resolved properties behind a logical id, if the stack has it.
Lookup = Callable[[str], tuple[str, Mapping[str, Any]] | None]

_UNKNOWN = "\0"
_PSEUDO = {"AWS::Partition": 10, "AWS::Region": 15, "AWS::AccountId": 12, "AWS::StackName": 128}
_ROLE_NAME = 64
_ROLE_ARN = f"arn:{'x' * _PSEUDO['AWS::Partition']}:iam::{'x' * _PSEUDO['AWS::AccountId']}:role"
# IAM allows 512, but few paths have more than a word or two, and 100 roles would then fill every policy.
_UNKNOWN_PATH = 64
_UUID = 36
_ANYTHING_ELSE = 256
# The longest names in an ARN, by its resource type.
_NAMES = {"job-definition": [128], "cluster": [100], "nodegroup": [100, 63], "role": [_UNKNOWN_PATH + _ROLE_NAME]}


def size(value: object) -> int:
    """IAM does not count white space between the parts of a document."""
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


def at_longest(value: Any, lookup: Lookup, *, of_roles: bool = False) -> Any:
    """The document, or the part of one, with text in place of each intrinsic function."""
    name, argument = function(value)
    if name == "Fn::If" and isinstance(argument, list):
        return max((at_longest(branch, lookup, of_roles=of_roles) for branch in argument[1:]), key=size)
    if name:
        text = _text(value, lookup)
        return _filled(f"{_ROLE_ARN}/{text}" if of_roles and text == _UNKNOWN else text)
    if isinstance(value, Mapping):
        of_roles = "iam:PassRole" in value.get("Action", ())
        return {key: at_longest(inner, lookup, of_roles=of_roles) for key, inner in value.items()}
    return [at_longest(inner, lookup, of_roles=of_roles) for inner in value] if isinstance(value, list) else value


def _text(value: Any, lookup: Lookup) -> str:
    match function(value):
        case None, _:
            return str(value)
        case "Fn::Join", [delimiter, list(parts)]:
            return str(delimiter).join(_text(part, lookup) for part in parts)
        case "Fn::Sub", str(pattern):
            return VARIABLE.sub(lambda found: _text({"Fn::GetAtt": found[1]}, lookup), pattern)
        case "Fn::Select", [2, {"Fn::Split": ["/", {"Ref": "AWS::StackId"}]}]:
            return "x" * _UUID
    name, attribute = reference(value)
    if name in _PSEUDO:
        return "x" * _PSEUDO[name]
    match name and lookup(name), attribute:
        case (resource_types.ROLE, role), "Arn":
            path = _known(role.get("path", "/"), _UNKNOWN_PATH)
            return _ROLE_ARN + path + _known(role.get("roleName"), _ROLE_NAME)
        case (resource_types.NODEGROUP, group), "":
            return "/".join(_text(group.get(key, _UNKNOWN), lookup) for key in ("clusterName", "nodegroupName"))
    return _UNKNOWN


def _known(value: object, longest: int) -> str:
    return value if isinstance(value, str) else "x" * longest


def _filled(text: str) -> str:
    if found := re.fullmatch(rf"(.*:({'|'.join(_NAMES)})/)(.*?)(:\*|\*|)", text):
        start, kind, names, wildcard = found.groups()
        parts = names.split("/")
        for index, longest in enumerate(_NAMES[kind][: len(parts)]):
            parts[index] = "x" * longest if _UNKNOWN in parts[index] else parts[index]
        text = start + "/".join(parts) + wildcard
    return text.replace(_UNKNOWN, "x" * _ANYTHING_ELSE)
