"""Reads a template as cfn-lint's nodes, after ruling out what would hang or crash it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from cfn_rollout.templates import growth
from cfn_rollout.templates.loader import TemplateLoader

LARGEST_TEMPLATE = 1024 * 1024
_DEEPEST = 100
_BYTES_PER_NODE = 3
_LONGEST_UNMARKED_KEY = 1000
_JSON_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|\t')
# In a JSON string: escaped surrogates, any other escape, or a character that YAML refuses or takes for a line's end.
_JSON_ONLY = re.compile(
    r"(?:\\u[dD][89abAB]\w\w(?=\\u[dD][c-fC-F]))?\\u[dD][89a-fA-F]\w\w|\\.|[\x7f-\x9f\u2028\u2029\ufffe\uffff]"
)
# Causes that the parser's own words do not give away.
_HINTS = {
    r"\A\s*```": " Remove the ``` lines around it.",
    r"\A\s*//|\A\s*[\[{][\s\S]*^ *//": " JSON has no comments: remove the // lines.",
    r":\xa0|^ *\xa0": " It has a no-break space: type a plain one.",
    r"^ *\t": " YAML is indented with spaces, not tabs.",
}


class Unreadable(Exception):
    """The message names the file and the cause."""


class NotATemplate(Unreadable):
    pass


class Malformed(Unreadable):
    def __init__(self, name: str, line: int, problem: str, text: str = "") -> None:
        hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text, re.MULTILINE)), "")
        super().__init__(f"{name}:{line}: not valid YAML or JSON: {problem.rstrip('.')}.{hint}")
        # The parser's words may quote the file.
        self.without_content = f"{name}:{line}: not valid YAML or JSON.{hint}"


def read_text(path: Path, largest: int = LARGEST_TEMPLATE) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}.") from error
    if len(data) > largest:
        whose = "CloudFormation's" if largest == LARGEST_TEMPLATE else "the"
        raise Unreadable(f"{path}: larger than {whose} limit of {largest // 1024**2} MB.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{path}:{line}: not UTF-8 text. Save it as UTF-8.") from error


def decode(text: str, name: str, loader: type[TemplateLoader] = TemplateLoader) -> Any:
    """YAML or JSON, as cfn-lint's nodes: plain values that also know their line."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise NotATemplate(f"{name}: the file is empty.")
    document = _load(_JSON_TOKEN.sub(_token_as_yaml, text) if is_json(text) else text, name, loader)
    if _depth(document) > _DEEPEST:
        raise _too_deep(name)
    return document


def is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _token_as_yaml(token: re.Match[str]) -> str:
    """JSON is YAML but for a few spellings. Every token stays on its line."""
    if not token["string"]:
        return " "
    string, colon = _JSON_ONLY.sub(_character_as_yaml, token["string"]), (token["colon"] or "").replace("\t", " ")
    needs_key_mark = colon and ("\n" in colon or len(string + colon) > _LONGEST_UNMARKED_KEY)
    return f"? {string}{colon}" if needs_key_mark else string + colon


def _character_as_yaml(found: re.Match[str]) -> str:
    if len(found[0]) == 2:
        return found[0]
    # Half a surrogate pair is no character, and becomes a question mark.
    character = json.loads(f'"{found[0]}"').encode(errors="replace").decode()
    return f"\\U{ord(character):08x}"


def _load(text: str, name: str, loader: type[TemplateLoader]) -> Any:
    try:
        _check_bounds(text, name)
        stream, documents = loader(text, name), []
        while stream.check_data():  # type: ignore[no-untyped-call]
            documents.append(stream.get_data())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Malformed(name, line, str(error.problem), text) from error
    except yaml.reader.ReaderError as error:
        raise Malformed(name, text.encode().count(b"\n", 0, error.position) + 1, error.reason) from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Malformed(name, 1, "a value does not suit its tag") from error
    # A --- on the last line starts an empty document.
    documents = [each for each in documents if each is not None]
    if len(documents) > 1:
        raise Malformed(name, text.count("\n", 0, text.rfind("\n---") + 1) + 1, "it holds several documents")
    return documents[0] if documents else {}


def decode_template(text: str, name: str) -> dict[str, Any]:
    document = decode(text, name)
    resources = document.get("Resources") if isinstance(document, dict) else None
    if not isinstance(resources, dict) or not resources:
        raise NotATemplate(f"{name}: not a CloudFormation template, since it has no Resources.")
    try:
        growth.check(document)
    except growth.TooMuchText as error:
        raise Unreadable(f"{name}: {error}.") from error
    return document  # type: ignore[no-any-return]


def read_template(path: Path) -> dict[str, Any]:
    return decode_template(read_text(path), str(path))


def may_be_template(path: Path) -> bool:
    """Judged by its words alone, so that a broken template is still told from a file of another kind."""
    try:
        with path.open("rb") as file:
            # Without its zeros, UTF-16 reads as ASCII.
            data = file.read(LARGEST_TEMPLATE).replace(b"\0", b"")
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}.") from error
    return all(re.search(word, data) for word in (rb"""\bResources["']?\s*:""", rb"""\bType["']?\s*:\s*["']?\w+::"""))


def _check_bounds(text: str, name: str) -> None:
    """libyaml's parser is iterative, but its composer recurses in C and would take the process down."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    size = 0
    for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            if size > LARGEST_TEMPLATE:
                raise Unreadable(f"{name}: its YAML aliases expand to more than CloudFormation's limit of 1 MB.")
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + _BYTES_PER_NODE
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            # An alias inside what it names has no end.
            sizes[event.anchor] = LARGEST_TEMPLATE
            size += _BYTES_PER_NODE
            if len(open_nodes) > _DEEPEST:
                raise _too_deep(name)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = size - start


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
