"""Finds the templates of nested stacks on disk."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cfn_rollout.runtime.intrinsics import is_loop, plain_map, walk
from cfn_rollout.runtime.resource_types import STACK
from cfn_rollout.templates.reading import Unreadable, read_template

APPLICATION = "AWS::Serverless::Application"
TYPES = (STACK, APPLICATION)

_DEEPEST = 50
_CDK_OBJECT_KEY = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}\.json$")


@dataclass(frozen=True)
class TemplateFile:
    """A template and those nested in it, as they were when they were read."""

    path: Path
    template: Mapping[str, Any] = field(repr=False)
    # By `location`.
    children: Mapping[str, "TemplateFile"] = field(default_factory=dict, repr=False)


def location(resource: object) -> str | None:
    """The relative path or the CDK asset by which a nested stack names its template, if it does."""
    declared = plain_map(resource)
    if declared.get("Type") not in TYPES:
        return None
    url = plain_map(declared.get("Properties")).get("TemplateURL" if declared["Type"] == STACK else "Location")
    for path in (url, plain_map(declared.get("Metadata")).get("aws:asset:path")):
        if isinstance(path, str) and "://" not in path:
            return str(path)
    keys = (_CDK_OBJECT_KEY.search(part) for _, part in walk(url) if isinstance(part, str))
    return next((key[0] for key in keys if key), None)


def find(parent: Path, resource: object) -> Path | None:
    """The template of a nested stack that the file `parent` declares. None if it is not on disk."""
    if (named := location(resource)) is None:
        return None
    candidates = [named, *(_asset_paths(parent.parent, named) if _CDK_OBJECT_KEY.fullmatch(named) else ())]
    # Unlike Path.is_file, this does not raise for a name that is too long.
    return next((parent.parent / each for each in candidates if os.path.isfile(parent.parent / each)), None)


def read_children(path: Path, template: Mapping[str, Any]) -> Mapping[str, TemplateFile]:
    """By `location`, to any depth. Raises Unreadable, also for a template that includes itself."""
    return _children(template, (path,), {})


def _children(
    template: Mapping[str, Any], trail: tuple[Path, ...], read: dict[Path, TemplateFile]
) -> dict[str, TemplateFile]:
    if len(trail) > _DEEPEST:
        raise Unreadable(f"{trail[0]}: its stacks are nested more than {_DEEPEST} deep.")
    found = {}
    for resource in _resources(template.get("Resources")):
        if (path := find(trail[-1], resource)) is None:
            continue
        real = path.resolve()
        if real in (each.resolve() for each in trail):
            raise Unreadable(f"{path}: includes itself as a nested stack: {' -> '.join(map(str, (*trail, path)))}.")
        if real not in read:
            child = read_template(path)
            read[real] = TemplateFile(path, child, _children(child, (*trail, path), read))
        found[str(location(resource))] = read[real]
    return found


def _resources(section: object) -> Iterator[object]:
    for name, body in section.items() if isinstance(section, Mapping) else ():
        if is_loop(name) and isinstance(body, list) and body:
            yield from _resources(body[-1])
        else:
            yield body


def _asset_paths(folder: Path, object_key: str) -> Iterator[str]:
    for manifest in sorted(folder.glob("*.assets.json")):
        # A manifest that is broken, or is another stack's, does not have it.
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            yield str(json.loads(manifest.read_bytes())["files"][object_key.removesuffix(".json")]["source"]["path"])
