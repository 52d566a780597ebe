"""What a stack's events and outputs tell of its resources' attributes, which no other call shows. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cfn_rollout.live.stack import StackResource, properties_in
from cfn_rollout.runtime.intrinsics import function, plain_map, reference

_DONE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")
_MASK = "****"


def last_properties(
    events: Iterable[Mapping[str, Any]], resources: Mapping[str, StackResource]
) -> dict[str, dict[str, Any]]:
    """Those with which each resource last completed. `events` come newest first."""
    found: dict[str, dict[str, Any]] = {}
    for event in events:
        name = event.get("LogicalResourceId", "")
        if is_last_completion(event, resources) and name not in found and (properties := properties_in(event)):
            found[name] = properties
    return found


def is_last_completion(event: Mapping[str, Any], resources: Mapping[str, StackResource]) -> bool:
    resource = resources.get(event.get("LogicalResourceId", ""))
    return bool(
        resource and event.get("ResourceStatus") in _DONE and event.get("PhysicalResourceId") == resource.physical_id
    )


def attributes_in(expression: object, value: object) -> Iterator[tuple[str, str, Any]]:
    """The logical id, the name and the value of each attribute that `expression` passes on unchanged."""
    logical_id, attribute = reference(expression)
    name, argument = function(expression)
    if logical_id and attribute and value not in (None, _MASK):
        yield logical_id, attribute, value
    elif name == "Fn::If" and isinstance(argument, list):
        # Which branch was taken is plain where only one can give a value.
        branches = [each for each in argument[1:] if reference(each)[0] != "AWS::NoValue"]
        yield from attributes_in(branches[0], value) if len(branches) == 1 else ()
    elif isinstance(expression, list) and isinstance(value, list) and len(expression) == len(value):
        for inner, item in zip(expression, value, strict=True):
            yield from attributes_in(inner, item)
    elif isinstance(value, Mapping):
        # The Batch API has the template's names, in another case.
        by_lower = {str(key).lower(): item for key, item in value.items()}
        for key, inner in plain_map(expression).items():
            yield from attributes_in(inner, by_lower.get(str(key).lower()))
