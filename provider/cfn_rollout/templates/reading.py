"""Reads a template with cfn-lint's decoder, after ruling out what would hang or crash it."""

import codecs
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from cfnlint.decode import cfn_json
from cfnlint.decode.decode import decode_str

LARGEST_TEMPLATE = 1024 * 1024
_DEEPEST = 100
_MOST_NODES = 500_000


class Unreadable(Exception):
    """The message names the file and the cause."""


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_TEMPLATE + 1)
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}.") from error
    if len(data) > LARGEST_TEMPLATE:
        raise Unreadable(f"{path}: larger than CloudFormation's limit of 1 MB.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{path}:{line}: not UTF-8 text. Save it as UTF-8.") from error


def decode(text: str, name: str) -> Any:
    """YAML or JSON, as cfn-lint's nodes: plain values that also know their line."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    _check_bounds(text, name)
    # The decoder logs what it also returns.
    logging.getLogger("cfnlint.decode.decode").disabled = True
    document, errors = decode_str(text)
    if errors and text.lstrip().startswith("{"):
        # It tries YAML first, which refuses JSON's escape for an emoji: a surrogate pair.
        with suppress(ValueError, RecursionError, cfn_json.JSONDecodeError):
            json.loads(text)
            document, errors = cfn_json.loads(text), []
    if errors:
        raise Unreadable(f"{name}:{errors[0].linenumber}: not valid YAML or JSON: {errors[0].message.rstrip('.')}.")
    if _depth(document) > _DEEPEST:
        raise _too_deep(name)
    return document


def decode_template(text: str, name: str) -> dict[str, Any]:
    document = decode(text, name)
    resources = document.get("Resources") if isinstance(document, dict) else None
    if not isinstance(resources, dict) or not resources:
        raise Unreadable(f"{name}: not a CloudFormation template, since it has no Resources.")
    return document  # type: ignore[no-any-return]


def read_template(path: Path) -> dict[str, Any]:
    return decode_template(read_text(path), str(path))


def _check_bounds(text: str, name: str) -> None:
    """libyaml's parser is iterative, but its composer recurses in C and would take the process down."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    nodes = 0
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((event.anchor, nodes))
                sizes[event.anchor] = _MOST_NODES
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = open_nodes.pop()
                sizes[anchor] = nodes - start
            nodes += (
                sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else isinstance(event, yaml.NodeEvent)
            )
            if len(open_nodes) > _DEEPEST:
                raise _too_deep(name)
            if nodes > _MOST_NODES and isinstance(event, yaml.AliasEvent):
                raise Unreadable(f"{name}: its YAML aliases expand to more than CloudFormation's limit of 1 MB.")
    except yaml.YAMLError:
        # The decoder says it better, and may yet read the text as JSON.
        return


def _depth(document: object) -> int:
    level, depth = [document], 0
    while level := [child for node in level for child in _children(node)]:
        depth += 1
    return depth


def _children(node: object) -> list[object]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def _too_deep(name: str) -> Unreadable:
    return Unreadable(f"{name}: nested more than {_DEEPEST} levels deep.")


def line_of(document: object, path: Sequence[str | int]) -> int:
    """In a decoded document: that of the last key on the path that it has."""
    line = 1
    for part in path:
        key = next((key for key in document if key == part), None) if isinstance(document, dict) else None
        if not isinstance(document, dict) or key is None:
            break
        line = key.start_mark.line + 1 if hasattr(key, "start_mark") else line
        document = document[key]
    return line
