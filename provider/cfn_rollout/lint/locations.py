"""Tells findings apart: each names its resource, and stands at a line of that resource."""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.problems import Path
from cfn_rollout.templates.model import follow


def with_resource(template: Any, path: Path, message: str, construct_paths: Mapping[str, str]) -> str:
    """A line is no help in a template that is on one line, or that CDK wrote."""
    if len(path) < 2:
        return message
    _, construct = follow(template, (*path[:2], "Metadata", "aws:cdk:path"))
    if isinstance(construct := construct_paths.get(str(path[1]), construct), str):
        return f"{message} (in {path[1]}, at {construct})"
    return f"{message} (in {path[1]})"


def own_place(template: Any, path: Path) -> Path:
    """As much of the path as is written here: a YAML alias leads up to the lines of another resource."""
    node, reached = template, -1
    for depth, part in enumerate(path):
        key = next((each for each in node if each == part), None) if isinstance(node, Mapping) else None
        line = getattr(getattr(key, "start_mark", None), "line", reached)
        if line < reached and depth > 1:
            return path[:depth]
        node, reached = follow(node, (part,))[1], line
    return path
