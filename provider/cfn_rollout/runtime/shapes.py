"""Template values to API values. CloudFormation sends strings; botocore's shapes say what each one really is."""

import re
from collections.abc import Mapping
from typing import Any, cast

from botocore.model import ListShape, MapShape, Shape, ShapeResolver, StringShape, StructureShape

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.problems import Path, Problems, did_you_mean

PROTOCOL_PROPERTIES = ("ServiceToken", "ServiceTimeout")
ANYTHING = {"type": "structure", "members": {}, "document": True}
# Where the linter meets a value that only a deploy can tell.
UNRESOLVED = object()

# An empty value means "left out" (an unset parameter, CDK's empty structs), except for these members.
_MEANINGFUL_WHEN_EMPTY = {"emptyDir", "value"}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}(\.0*)?")


def structure(members: Mapping[str, str], required: tuple[str, ...] = ()) -> dict[str, Any]:
    """A structure in botocore's notation, from member name to shape name."""
    return {"type": "structure", "members": {k: {"shape": v} for k, v in members.items()}, "required": list(required)}


def extend(service: str, operation_input: str, members: Mapping[str, str], own: Mapping[str, Any]) -> StructureShape:
    """The shape of a resource's properties: an operation's input ("" for none), and `members` beside it."""
    shapes = {**aws.service_model(service)["shapes"], **own}
    base = shapes[operation_input]["members"] if operation_input else {}
    shapes["Properties"] = structure({**{name: member["shape"] for name, member in base.items()}, **members})
    return cast(StructureShape, ShapeResolver(shapes).get_shape_by_name("Properties"))


def member_name(name: str) -> str:
    """A property's name as the API has it."""
    return name[0].lower() + name[1:]


def template_name(member: str) -> str:
    return (member[0].upper() + member[1:]).replace("S3files", "S3Files")


def lookup(raw: Mapping[str, object], name: str) -> object:
    """One raw property, spelled in any case."""
    wanted = name.lower()
    for key, value in raw.items():
        if str(key).lower() == wanted:
            return value
    return None


def convert_properties(raw: Mapping[str, object], shape: StructureShape, problems: Problems) -> dict[str, Any]:
    own = {key: value for key, value in raw.items() if key not in PROTOCOL_PROPERTIES}
    return cast(dict[str, Any], convert(own, shape, (), problems))


def convert(value: object, shape: Shape, path: Path, problems: Problems) -> Any:
    """The API's form of `value`. What is wrong goes into `problems` and is left out of the result."""
    if value is UNRESOLVED:
        problems.pass_over(path)
        return None
    if isinstance(shape, StructureShape):
        return value if shape.is_document_type else _structure(value, shape, path, problems)
    if isinstance(shape, ListShape):
        return _list(value, shape, path, problems)
    if isinstance(shape, MapShape):
        return _map(value, shape, path, problems)
    try:
        return _scalar(value, shape)
    except ValueError as error:
        problems.add(path, str(error))
        return None


def _structure(value: object, shape: StructureShape, path: Path, problems: Problems) -> dict[str, Any] | None:
    if not isinstance(value, Mapping):
        problems.add(path, f"expected an object, not {_kind(value)}.")
        return None
    members = {name.lower(): name for name in shape.members}
    spelling: dict[str, str] = {}
    result: dict[str, Any] = {}
    for key, item in value.items():
        name = members.get(key.lower())
        if name is None:
            problems.add_unknown((*path, key), "property", map(template_name, shape.members))
        elif spelling.setdefault(name, key) != key:
            problems.add((*path, key), f"also given as {spelling[name]}. Keep one.")
        elif item is not None and (item != "" or _may_be_empty(name, shape)):
            converted = convert(item, shape.members[name], (*path, key), problems)
            if converted is not None and (converted not in ({}, []) or _keeps_empty(name, shape)):
                result[name] = converted
    missing = [name for name in shape.required_members if name not in result]
    for name in missing:
        if not problems.within(*path, name):
            problems.add((*path, template_name(name)), "required.")
    return None if missing else result


def _may_be_empty(name: str, parent: StructureShape) -> bool:
    return name in _MEANINGFUL_WHEN_EMPTY and isinstance(parent.members[name], StringShape)


def _keeps_empty(name: str, parent: StructureShape) -> bool:
    # At the top, `Labels: {}` and no Labels differ; each resource decides for itself.
    return name in _MEANINGFUL_WHEN_EMPTY or name in parent.required_members or parent.name == "Properties"


def _list(value: object, shape: ListShape, path: Path, problems: Problems) -> list[Any] | None:
    if not isinstance(value, list):
        problems.add(path, f"expected a list, not {_kind(value)}.")
        return None
    items = (convert(item, shape.member, (*path, index), problems) for index, item in enumerate(value))
    return [item for item in items if item is not None]


def _map(value: object, shape: MapShape, path: Path, problems: Problems) -> dict[str, Any] | None:
    if isinstance(value, list):
        value = _pairs_as_map(value, path, problems)
    if not isinstance(value, Mapping):
        problems.add(path, f"expected a map of names to values, not {_kind(value)}.")
        return None
    if "" in value:
        problems.add(path, "a name is empty.")
    items = {key: convert(item, shape.value, (*path, key), problems) for key, item in value.items()}
    return {key: item for key, item in items.items() if item is not None}


def _pairs_as_map(pairs: list[object], path: Path, problems: Problems) -> dict[str, object]:
    """Most resource types write tags as a list of Key and Value, so people do it here too."""
    result: dict[str, object] = {}
    for index, pair in enumerate(pairs):
        fields = {key.lower(): item for key, item in pair.items()} if isinstance(pair, Mapping) else {}
        key, item = fields.pop("key", None), fields.pop("value", "")
        if UNRESOLVED in (pair, key):
            problems.pass_over(path)
        elif not isinstance(key, str) or fields:
            problems.add((*path, index), "expected Key and Value. Or write a map of names to values.")
        elif result.setdefault(key, item) != item:
            problems.add((*path, index), f"{key} is given twice, with different values. Keep one.")
    return result


def _scalar(value: object, shape: Shape) -> object:
    if not isinstance(value, str | int | float):
        raise ValueError(f"expected a single value, not {_kind(value)}.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if shape.type_name == "boolean":
        if text.strip().lower() not in ("true", "false"):
            raise ValueError(f"expected true or false, not {_quoted(text)}.")
        return text.strip().lower() == "true"
    if shape.type_name in ("integer", "long"):
        return _integer(text, shape.metadata.get("min"), shape.metadata.get("max"))
    if shape.type_name in ("float", "double"):
        return float(text)
    if isinstance(shape, StringShape) and shape.enum:
        return _choice(text, shape.enum)
    if not text and shape.metadata.get("min"):
        raise ValueError("must not be empty. Give it a value, or leave it out.")
    return text


def _integer(text: str, least: int | None, most: int | None) -> int:
    if not _INTEGER.fullmatch(text.strip()):
        raise ValueError(f"expected a whole number, not {_quoted(text)}.")
    number = int(text.partition(".")[0])
    if least is not None and number < least:
        raise ValueError(f"must be at least {least}, not {number}.")
    if most is not None and number > most:
        raise ValueError(f"must be at most {most}, not {number}.")
    return number


def _choice(text: str, choices: list[str]) -> str:
    def bare(word: str) -> str:
        return re.sub(r"[\s_-]", "", word).lower()

    for choice in choices:
        if bare(choice) == bare(text):
            return choice
    raise ValueError(f"{_quoted(text)} is not one of {', '.join(choices)}.{did_you_mean(text, choices)}")


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _kind(value: object) -> str:
    """Never the value itself: reasons are logged, and this may be a secret in the wrong place."""
    if value is None:
        return "null"
    return "an object" if isinstance(value, Mapping) else "a list" if isinstance(value, list) else "a single value"
