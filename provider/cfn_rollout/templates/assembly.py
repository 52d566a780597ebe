"""The stacks of a cdk.out folder."""

import graphlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cfn_rollout.templates.reading import Unreadable, read_text

# With stack traces, that of a large app is far larger than any template.
_LARGEST_MANIFEST = 256 * 1024 * 1024
ANYWHERE = "aws://unknown-account/unknown-region"


@dataclass(frozen=True)
class Stack:
    path: Path
    name: str
    tags: Mapping[str, str]
    environment: str


def stacks(folder: Path) -> list[Stack]:
    """Those of stages too, in the order in which they are deployed."""
    if not (folder / "manifest.json").exists():
        raise Unreadable(f"{folder}: a folder, but not one that `cdk synth` wrote: it has no manifest.json.")
    try:
        found = list(_stacks(folder, set()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"{folder}: its manifest.json cannot be read. Run `cdk synth` again.") from error
    if not found:
        raise Unreadable(f"{folder}: holds no stack.")
    return found


def named(folder: Path, name: str) -> Stack:
    """By its name or its ARN."""
    found = stacks(folder)
    matching = [each for each in found if each.name in (name, *name.split("/")[1:2])]
    if not matching:
        raise Unreadable(f"{folder} has no stack {name}. It has {', '.join(each.name for each in found)}.")
    if len(matching) > 1:
        paths = ", ".join(str(each.path) for each in matching)
        raise Unreadable(f"{folder} has {len(matching)} stacks named {name}. Give one of their templates: {paths}.")
    return matching[0]


def construct_paths(template: Path) -> dict[str, str]:
    """By logical id, for a stack's template in a cdk.out. The template has them only if the CDK CLI asked for that."""
    try:
        artifacts = _read_json(template.parent / "manifest.json")["artifacts"].values()
        (own,) = (each for each in artifacts if each.get("properties", {}).get("templateFile") == template.name)
        apart = own.get("additionalMetadataFile")
        metadata = {**own.get("metadata", {}), **(_read_json(template.parent / apart) if apart else {})}
        # The deepest first, since a nested stack may use a logical id again.
        entries = ((path, each) for path in sorted(metadata, key=len, reverse=True) for each in metadata[path])
        return {each["data"]: path.lstrip("/") for path, each in entries if each["type"] == "aws:cdk:logicalId"}
    except (Unreadable, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        # Any folder may hold a manifest.json.
        return {}


def _read_json(path: Path) -> Any:
    return json.loads(read_text(path, _LARGEST_MANIFEST))


def _stacks(folder: Path, seen: set[Path]) -> Iterator[Stack]:
    if folder.resolve() in seen:
        raise ValueError("A stage is listed twice.")
    seen.add(folder.resolve())
    artifacts = _read_json(folder / "manifest.json")["artifacts"]
    order = graphlib.TopologicalSorter({name: artifact.get("dependencies", []) for name, artifact in artifacts.items()})
    for name in order.static_order():
        kind, settings = artifacts[name]["type"], artifacts[name].get("properties", {})
        if kind == "cdk:cloud-assembly":
            yield from _stacks(folder / settings["directoryName"], seen)
        elif kind == "aws:cloudformation:stack":
            tags = dict(settings.get("tags") or {})
            yield Stack(
                folder / settings["templateFile"],
                str(settings.get("stackName", name)),
                tags,
                str(artifacts[name].get("environment", ANYWHERE)),
            )
