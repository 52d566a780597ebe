"""Registry schemas of our types, for cfn-lint and editors. What a native type has comes from its schema."""

import copy
from typing import Any

from botocore.model import ListShape, Shape, StructureShape

from cfn_rollout.runtime.handler import (
    RESOURCES,
    descriptor,
)
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT
from cfn_rollout.runtime.shapes import template_name
from cfn_rollout.templates import resource_schemas

_PROTOCOL = {
    "ServiceToken": {"type": "string"},
    "ServiceTimeout": {"type": "integer", "minimum": 1, "maximum": LONGEST_TIMEOUT},
}


def build() -> dict[str, dict[str, Any]]:
    """By file name."""
    return {name.replace("::", "-").lower() + ".json": _schema(name) for name in RESOURCES}


def _schema(type_name: str) -> dict[str, Any]:
    described = descriptor(type_name)
    shape, native = (
        described.shape(),
        copy.deepcopy(resource_schemas.of(described.native_type)) if described.native_type else {},
    )
    members = {template_name(name): member for name, member in shape.members.items()}
    properties = {
        name: native.get("properties", {}).get(name) or _from_shape(member) for name, member in members.items()
    }
    _complete({"properties": properties}, shape, native.get("definitions", {}))
    only_attributes = [name for name in described.attributes if name not in properties]
    return {
        "typeName": type_name,
        "description": f"{type_name}, served by cfn-rollout.",
        "additionalProperties": False,
        "definitions": native.get("definitions", {}),
        "properties": {**_PROTOCOL, **properties, **{name: {"type": "string"} for name in only_attributes}},
        "required": ["ServiceToken", *described.required],
        "readOnlyProperties": [f"/properties/{name}" for name in only_attributes],
    }


def _complete(node: dict[str, Any], shape: Shape, definitions: dict[str, Any]) -> None:
    """Adds the fields that the handler takes and the native schema lacks, as that of an older cfn-lint does."""
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if isinstance(shape, ListShape) and "items" in node:
        _complete(node["items"], shape.member, definitions)
    elif isinstance(shape, StructureShape) and "properties" in node:
        for name, member in shape.members.items():
            child = node["properties"].setdefault(template_name(name), _from_shape(member))
            _complete(child, member, definitions)


def _from_shape(shape: Shape) -> dict[str, Any]:
    if isinstance(shape, StructureShape):
        members = {template_name(name): _from_shape(member) for name, member in shape.members.items()}
        return (
            {} if shape.is_document_type else {"type": "object", "additionalProperties": False, "properties": members}
        )
    if isinstance(shape, ListShape):
        return {"type": "array", "items": _from_shape(shape.member)}
    limits = {
        "enumCaseInsensitive": [each.lower() for each in shape.metadata.get("enum", [])] or None,
        "minimum": shape.metadata.get("min"),
        "maximum": shape.metadata.get("max"),
    }
    return {"type": shape.type_name, **{keyword: value for keyword, value in limits.items() if value is not None}}
