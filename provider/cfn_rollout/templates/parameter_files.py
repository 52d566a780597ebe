"""Reads a file of parameter values, in the forms that AWS's tools take. No message quotes a value: it may be secret."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cfn_rollout.templates.loader import TextLoader
from cfn_rollout.templates.reading import Malformed, Unreadable, decode, read_text

_FORMS = 'a list of ParameterKey and ParameterValue, a list of "Key=Value", or a map of names to values'
# Of CodePipeline's template configuration and of Git sync's deployment file.
_SECTIONS = ("Parameters", "parameters", "Tags", "tags", "StackPolicy")


@dataclass(frozen=True)
class Given:
    # None stands for UsePreviousValue.
    parameters: Mapping[str, str | None] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, str]:
        return {name: value for name, value in self.parameters.items() if value is not None}


def read(locations: Iterable[str], overrides: Iterable[tuple[str, str]] = ()) -> Given:
    """A later file wins over an earlier one, and `overrides` over all."""
    files = [_read(Path(each.removeprefix("file://")).expanduser()) for each in locations]
    return Given(
        {**{name: value for each in files for name, value in each.parameters.items()}, **dict(overrides)},
        {name: value for each in files for name, value in each.tags.items()},
    )


def _read(path: Path) -> Given:
    try:
        document = decode(read_text(path), str(path), TextLoader)
    except Malformed as error:
        raise Unreadable(error.without_content) from None
    if not isinstance(document, dict | list):
        raise Unreadable(f"{path}: not a parameter file. Expected {_FORMS}.")
    if isinstance(document, dict) and isinstance(document.get("Resources"), dict):
        raise Unreadable(f"{path}: a template, not a parameter file. Expected {_FORMS}.")
    if not isinstance(document, dict) or not _has_sections(document):
        return Given(dict(_entries(document, path, "Parameter")))
    parameters, tags = (document.get(name) or document.get(name.lower()) or {} for name in ("Parameters", "Tags"))
    return Given(
        dict(_entries(parameters, path, "Parameter")), {key: value or "" for key, value in _entries(tags, path, "")}
    )


def _has_sections(document: Mapping[str, object]) -> bool:
    """A plain map may have a parameter that is called Tags, but its value is no map."""
    return (
        "template-file-path" in document
        or any(isinstance(document.get(name), dict) for name in _SECTIONS)
        or any(name in document and not isinstance(document[name], str) for name in _SECTIONS[:2])
    )


def _entries(section: object, path: Path, prefix: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(section, dict):
        yield from ((str(name), _text(value, path, name)) for name, value in section.items())
        return
    if not isinstance(section, list):
        raise Unreadable(f"{path}: not a parameter file. Expected {_FORMS}.")
    key_field, value_field = f"{prefix}Key", f"{prefix}Value"
    for number, item in enumerate(section, start=1):
        if isinstance(item, str) and "=" in item and item.partition("=")[0].strip():
            name, _, value = item.partition("=")
            yield name.strip(), value
        elif isinstance(item, dict) and isinstance(item.get(key_field), str):
            name = str(item[key_field]).strip()
            keeps = str(item.get("UsePreviousValue")).lower() in ("true", "yes")
            if keeps and item.get(value_field):
                raise Unreadable(f"{path}: {name} has both a {value_field} and UsePreviousValue. Keep one.")
            if not keeps and value_field not in item:
                raise Unreadable(f"{path}: {name} has no {value_field}.")
            yield name, None if keeps else _text(item[value_field], path, name)
        else:
            raise Unreadable(f'{path}: item {number} is neither "Key=Value" nor a map with a {key_field}.')


def _text(value: object, path: Path, name: str) -> str:
    items = value if isinstance(value, list) else [value]
    if not all(each is None or isinstance(each, str | bool) for each in items):
        raise Unreadable(f"{path}: the value of {name} is neither text nor a list of texts. Put it in quotes.")
    return ",".join(str(each).lower() if isinstance(each, bool) else str(each or "") for each in items)
