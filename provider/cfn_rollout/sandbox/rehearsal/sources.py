"""What can be rehearsed: a template file, or the stacks of a cdk.out folder."""

import graphlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cfn_rollout.sandbox.account import DEFAULT_STACK
from cfn_rollout.templates.reading import Unreadable, read_template


@dataclass(frozen=True)
class Source:
    path: Path
    template: Mapping[str, Any]
    stack: str = DEFAULT_STACK
    tags: Mapping[str, str] = field(default_factory=dict)


def read(path: Path) -> list[Source]:
    """In the order in which they are deployed."""
    if not path.is_dir():
        return [Source(path, read_template(path))]
    try:
        sources = list(_assembly(path))
    except FileNotFoundError as error:
        raise Unreadable(f"{path}: a folder, but not one that `cdk synth` wrote: it has no manifest.json.") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"{path}: its manifest.json cannot be read. Run `cdk synth` again.") from error
    if not sources:
        raise Unreadable(f"{path}: holds no stack.")
    return sources


def _assembly(folder: Path) -> Iterator[Source]:
    artifacts = json.loads((folder / "manifest.json").read_bytes())["artifacts"]
    order = graphlib.TopologicalSorter({name: artifact.get("dependencies", []) for name, artifact in artifacts.items()})
    for name in order.static_order():
        kind, settings = artifacts[name]["type"], artifacts[name].get("properties", {})
        if kind == "cdk:cloud-assembly":
            yield from _assembly(folder / settings["directoryName"])
        elif kind == "aws:cloudformation:stack":
            path = folder / settings["templateFile"]
            yield Source(path, read_template(path), settings.get("stackName", name), settings.get("tags", {}))
