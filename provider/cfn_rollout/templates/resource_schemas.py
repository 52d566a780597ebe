"""What cfn-lint's schemas say of AWS's resource types."""

import functools
from collections.abc import Mapping
from typing import Any

# The region with the most types.
_REGION = "us-east-1"


@functools.cache
def of(kind: str) -> Mapping[str, Any]:
    """Empty for a type that has none."""
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER, ResourceNotFoundError

    try:
        return dict(PROVIDER_SCHEMA_MANAGER.get_resource_schema(_REGION, kind).schema)
    except ResourceNotFoundError:
        return {}


def listed(kind: str, section: str) -> list[str]:
    """The properties in a section such as createOnlyProperties. Nested ones have a slash."""
    return [str(pointer).removeprefix("/properties/") for pointer in of(kind).get(section, [])]


def create_only(kind: str) -> list[str]:
    return listed(kind, "createOnlyProperties")
