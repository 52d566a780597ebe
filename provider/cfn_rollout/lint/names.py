"""Which properties make up a resource's physical name, by its type's schema."""

import functools

from cfn_rollout.templates import resource_schemas

_SCOPES = ("Arn", "Cluster", "Id", "Identifier", "Name", "Scope", "Version")
# Their identifier is an opaque id, and yet their names are unique.
_UNIQUELY_NAMED = ("AWS::SecretsManager::Secret", "AWS::WAFv2::")


@functools.cache
def naming(resource_type: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The properties that give the name, and those that say within what it is unique. Nested ones have a slash."""
    primary, read_only, fixed, conditional = (
        resource_schemas.listed(resource_type, key)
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
