"""Frozen dataclasses to and from JSON, for state that outlives an invocation."""

import dataclasses
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_PLAIN = frozenset({str, int, float, bool, dict, types.NoneType})

# A field's metadata, for a dataclass whose own fields are stored among those of its owner.
INLINE = {"key": ""}


def stored_as(key: str) -> dict[str, str]:
    """A field's metadata, for one that was renamed after a release stored it."""
    return {"key": key}


@functools.cache
def _keys(kind: Any) -> dict[str, str]:
    return {each.name: each.metadata.get("key", each.name) for each in dataclasses.fields(kind)}


@functools.cache
def _empty_by_default(kind: Any) -> frozenset[str]:
    return frozenset(each.name for each in dataclasses.fields(kind) if not each.default)


def dump(value: Any, *, is_sparse: bool = False) -> Any:
    """With `is_sparse`, a field is left out if it is as empty as its default."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, tuple):
        return [dump(item, is_sparse=is_sparse) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    kind: Any = type(value)
    stored: dict[str, Any] = {}
    for name, key in _keys(kind).items():
        own = getattr(value, name)
        if not (is_sparse and name in _empty_by_default(kind) and own == getattr(kind, name)):
            dumped = dump(own, is_sparse=is_sparse)
            stored |= {key: dumped} if key else dumped
    return stored


def load(kind: type[T], data: Any) -> T:
    """A field that `data` lacks takes its default, so adding a field with a default keeps a format's version."""
    return typing.cast(T, None if data is None else _loader(kind)(data))  # type: ignore[arg-type]


@functools.cache
def _loader(kind: Any) -> Callable[[Any], Any]:
    """Type hints are slow to inspect, so that is done once for each type."""
    if isinstance(kind, types.UnionType):
        return _loader(typing.get_args(kind)[0])
    if typing.get_origin(kind) is tuple:
        load_item = _loader(typing.get_args(kind)[0])
        return lambda data: tuple(None if item is None else load_item(item) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        fields = [(name, key, _loader(hints[name])) for name, key in _keys(kind).items()]

        def load_fields(data: Any) -> Any:
            stored = ((name, data[key] if key else data, each) for name, key, each in fields if key in data or not key)
            return kind(**{name: None if value is None else convert(value) for name, value, convert in stored})

        return load_fields
    return lambda data: data


def compact(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: object, length: int = 32) -> str:
    """Stored in tags and physical ids: the result for a given value must never change."""
    return hashlib.sha256(compact(value).encode()).hexdigest()[:length]
