"""Loads and dumps a template so that each scalar keeps its spelling, and CloudFormation reads it as it did before."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import yaml

from cfn_rollout.runtime.intrinsics import plain_map, walk
from cfn_rollout.runtime.transform.settings import KEY
from cfn_rollout.runtime.values import text
from cfn_rollout.templates.loader import TAG, TemplateLoader
from cfn_rollout.templates.reading import is_json

_TEXT = TAG + "str"
# PyYAML would leave 089, 1e3 and n bare, and other readers take those for numbers or truths.
_MAY_BE_MISREAD = re.compile(r"[-+.]?[0-9][0-9a-fA-FoOxX_.:+-]*|[yYnN]")
# Only an escape keeps these: YAML takes them for the end of a line.
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def rewrite(source: str, change: Callable[[dict[str, Any]], Mapping[str, Any]]) -> str:
    """The changed template, in the format of `source`, which `reading` has accepted."""
    if is_json(source):
        return _as_json(change(json.loads(source, parse_float=_JsonNumber))) + "\n"
    changed = change(_load_yaml(source))
    return str(yaml.dump(changed, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize))


class _JsonNumber(float):
    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


def _as_json(value: object, indent: str = "\n") -> str:
    """json.dumps cannot be told how to spell a number."""
    inner = indent + "  "
    if isinstance(value, Mapping) and value:
        members = (f"{inner}{_as_json(key)}: {_as_json(each, inner)}" for key, each in value.items())
        return "{" + ",".join(members) + indent + "}"
    if isinstance(value, list) and value:
        return "[" + ",".join(inner + _as_json(each, inner) for each in value) + indent + "]"
    return value.spelling if isinstance(value, _JsonNumber) else json.dumps(value, ensure_ascii=False)


class _Scalar(str):
    """A YAML scalar as it was typed, whatever its type."""

    tag: str
    is_quoted: bool
    spelling: str

    @classmethod
    def of(cls, node: Any) -> Self:
        scalar = cls(node.value)
        scalar.tag, scalar.is_quoted, scalar.spelling = node.tag, bool(node.style), node.value
        return scalar


class _Loader(TemplateLoader):
    pass


for _kind in ("str", "int", "float", "bool", "timestamp"):
    _Loader.add_constructor(TAG + _kind, lambda _, node: _Scalar.of(node))


def _load_yaml(source: str) -> dict[str, Any]:
    document: dict[str, Any] = next(filter(None, yaml.load_all(source, partial(_Loader, filename=""))))  # type: ignore[arg-type]
    # The transform judges its settings, so it must get them as CloudFormation would hand them over.
    # They are written back as they were typed.
    for path, metadata in list(walk(document["Resources"])):
        if path[-1:] == ("Metadata",) and KEY in plain_map(metadata):
            metadata[KEY] = _as_handed_over(metadata[KEY])
    return document


def _as_handed_over(value: object) -> object:
    if isinstance(value, _Scalar) and value.tag in (TAG + "int", TAG + "float", TAG + "bool"):
        handed_over = _Scalar(text(yaml.safe_load(f"!<{value.tag}> {json.dumps(value)}")))
        vars(handed_over).update(vars(value))
        return handed_over
    if isinstance(value, list):
        return list(map(_as_handed_over, value))
    return (
        {key: _as_handed_over(each) for key, each in value.items()}
        if plain_map(value) and isinstance(value, dict)
        else value
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        """CloudFormation refuses them."""
        return True

    def choose_scalar_style(self) -> str:
        """One kind of quotes, so that the output expands to itself."""
        return str(super().choose_scalar_style()).replace("'", '"')


def _represent_text(dumper: _Dumper, value: str) -> yaml.ScalarNode:
    tag, is_quoted = (
        (value.tag, value.is_quoted) if isinstance(value, _Scalar) else (_TEXT, bool(_MAY_BE_MISREAD.fullmatch(value)))
    )
    style = (
        '"'
        if _LINE_BREAKS.search(value)
        else "|"
        if "\n" in value
        else '"'
        if is_quoted or value.startswith("%")
        else None
    )
    return dumper.represent_scalar(tag, getattr(value, "spelling", str(value)), style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_multi_representer(str, _represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.represent_list)
