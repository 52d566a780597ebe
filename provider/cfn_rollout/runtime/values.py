"""A template's values as CloudFormation passes them on: as text."""

from typing import Any


class TemplateError(Exception):
    pass


def text(value: object) -> str:
    if isinstance(value, dict | list) or value is None:
        raise TemplateError("expected a single value.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def stringified(value: Any) -> Any:
    """As a custom resource gets it."""
    if isinstance(value, dict):
        return {key: stringified(item) for key, item in value.items()}
    return [stringified(item) for item in value] if isinstance(value, list) else text(value)
