"""All that the rest of the project needs to know of a resource type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime.protocol.resource import Resource

# What the protocol itself calls, for every type.
PROTOCOL_OPERATIONS = {
    "cloudformation": ("DescribeStackEvents", "DescribeStackResource", "DescribeStacks"),
    "secretsmanager": ("CreateSecret", "DeleteSecret", "GetSecretValue", "ListSecrets"),
    "stepfunctions": ("StartExecution",),
}


@dataclass(frozen=True)
class Descriptor:
    """The handler, lint, the schemas and the zip's service models all follow from this."""

    # Makes the resource, with its clients, for one invocation.
    make: Callable[[], Resource[Any, Any]]
    # Raises Invalid.
    parse: Callable[[Mapping[str, object]], object]
    shape: Callable[[], StructureShape]
    attributes: tuple[str, ...]
    # Every operation that the type calls, by service.
    operations: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The native type whose schema describes the properties that the two share.
    native_type: str | None = None
    required: tuple[str, ...] = ()
