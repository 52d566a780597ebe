"""The images that a definition names, in the API's form. Pure."""

from collections.abc import Iterator, Mapping
from typing import Any

# The keys that lead to a container. A label or a log option may be called "image" too.
_PATH = (
    "containerProperties",
    "ecsProperties",
    "eksProperties",
    "nodeProperties",
    "nodeRangeProperties",
    "taskProperties",
    "podProperties",
    "container",
    "containers",
    "initContainers",
)


def images_of(part: Mapping[str, Any]) -> Iterator[str]:
    """Of every container in a definition, the main ones first."""
    if "image" in part:
        yield str(part["image"])
    for key in _PATH:
        value = part.get(key, [])
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, Mapping):
                yield from images_of(child)


def first_image(definition: Mapping[str, Any]) -> str:
    return next(images_of(definition), "")
