"""Which properties make up a resource's physical name, by its type's schema."""

import functools

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER, ResourceNotFoundError

# The region with the most types.
REGION = "us-east-1"
_SCOPES = ("Arn", "Cluster", "Id", "Identifier", "Name", "Scope", "Version")
# Their identifier is an opaque id, and yet their names are unique.
_UNIQUELY_NAMED = ("AWS::SecretsManager::Secret", "AWS::WAFv2::")


def create_only(resource_type: str) -> list[str]:
    """The properties whose change replaces a resource. Nested ones have a slash."""
    return _listed(resource_type, "createOnlyProperties")


def _listed(resource_type: str, key: str) -> list[str]:
    try:
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, resource_type).schema
    except ResourceNotFoundError:
        return []
    return [pointer.removeprefix("/properties/") for pointer in schema.get(key, [])]


@functools.cache
def naming(resource_type: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The properties that give the name, and those that say within what it is unique. Nested ones have a slash."""
    primary, read_only, fixed, conditional = (
        _listed(resource_type, key)
        for key in (
            "primaryIdentifier",
            "readOnlyProperties",
            "createOnlyProperties",
            "conditionalCreateOnlyProperties",
        )
    )
    scope = tuple(name for name in (*primary, *fixed, *conditional) if name.endswith(_SCOPES) and name not in read_only)
    if primary and not set(primary) & set(read_only):
        # Beside a plain Name, the rest of an identifier may be optional, as a record's SetIdentifier is.
        return ("Name",) if "Name" in primary else tuple(primary), (*primary, *scope)
    kind = resource_type.rpartition("::")[2].lower()
    has_opaque_id = any(name.endswith("Id") for name in primary) and not resource_type.startswith(_UNIQUELY_NAMED)
    for name in fixed:
        stem = name.removesuffix("Name").lower()
        if name.endswith("Name") and kind.endswith(stem) and (stem or not has_opaque_id):
            return (name,), scope
    return (), ()
