"""Frozen dataclasses to and from JSON, for state that outlives an invocation."""

import dataclasses
import functools
import hashlib
import json
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def dump(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: dump(item) for name, item in vars(value).items()}
    if isinstance(value, tuple):
        return [dump(item) for item in value]
    return value


def load(kind: type[T], data: Any) -> T:
    """A field that `data` lacks takes its default, so adding a field with a default keeps a format's version."""
    return typing.cast(T, _load(kind, data))


def _load(kind: Any, data: Any) -> Any:
    if data is None:
        return None
    if isinstance(kind, types.UnionType):
        return _load(typing.get_args(kind)[0], data)
    if typing.get_origin(kind) is tuple:
        return tuple(_load(typing.get_args(kind)[0], item) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _load(hint, data[name]) for name, hint in _hints(kind).items() if name in data})
    return data


def compact(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: object, length: int = 32) -> str:
    """Stored in tags and physical ids: the result for a given value must never change."""
    return hashlib.sha256(compact(value).encode()).hexdigest()[:length]
