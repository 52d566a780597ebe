"""Reads values that come from the API or from a template, where some are not known. For the sets of constraints."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime import shapes

# Where a condition decides whether there is a value at all. shapes.UNRESOLVED is a value that is not known.
MAYBE = object()


def member(value: object, *names: str) -> Any:
    """By its name in any case, and None if it is left out or empty."""
    for name in names:
        if not isinstance(value, Mapping):
            return MAYBE if is_unknown(value) else None
        value = shapes.lookup(value, name)
    return None if value in ("", {}, []) else value


def has(value: object, *names: str) -> bool:
    """Whatever the conditions are."""
    return member(value, *names) not in (None, MAYBE)


def lacks(value: object, *names: str) -> bool:
    return member(value, *names) is None


def is_unknown(value: object) -> bool:
    return value is MAYBE or value is shapes.UNRESOLVED


def items(value: object, *names: str) -> Iterator[tuple[int, Any]]:
    listed = member(value, *names)
    return enumerate(listed if isinstance(listed, list) else ())


def text(value: object, *names: str) -> str:
    """Empty unless it is known."""
    found = member(value, *names)
    return str(found).lower() if isinstance(found, bool) else str(found) if isinstance(found, str | int | float) else ""


def number(value: object, *names: str) -> float | None:
    written = text(value, *names).strip()
    return float(written) if re.fullmatch(r"-?[0-9]{0,12}\.?[0-9]{1,12}", written) else None
