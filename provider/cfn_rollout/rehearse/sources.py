"""What can be rehearsed: a template file, or the stacks of a cdk.out folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cfn_rollout.sandbox.account import DEFAULT_STACK
from cfn_rollout.templates import assembly, nested
from cfn_rollout.templates.reading import read_template


@dataclass(frozen=True)
class Source:
    path: Path
    template: Mapping[str, Any]
    stack: str = DEFAULT_STACK
    tags: Mapping[str, str] = field(default_factory=dict)
    # The templates of its nested stacks, by location.
    children: Mapping[str, nested.TemplateFile] = field(default_factory=dict)
    environment: str = assembly.ANYWHERE


def read(path: Path) -> list[Source]:
    """In the order in which they are deployed."""
    return [replace(each, children=nested.read_children(each.path, each.template)) for each in _roots(path)]


def _roots(path: Path) -> list[Source]:
    if not path.is_dir():
        return [Source(path, read_template(path))]
    return [
        Source(each.path, read_template(each.path), each.name, each.tags, environment=each.environment)
        for each in assembly.stacks(path)
    ]
