"""What the native types share."""

import functools
from collections.abc import Mapping
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.problems import Problems
from cfn_rollout.runtime.values import stringified
from cfn_rollout.sandbox.clock import Clock
from cfn_rollout.sandbox.cloudformation.stack import Deployed, ResourceFailed, Stack
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.service_models import full_model
from cfn_rollout.sandbox.services.base import World


class Native:
    is_custom, takes_stack_tags = False, True
    create_only: tuple[str, ...] = ()

    def __init__(self, clock: Clock, world: World) -> None:
        self._clock, self._world = clock, world

    def replaces(self, old: Deployed, new: Deployed) -> bool:
        return bool(changed(old, new) & set(self.create_only))

    def _name(self, stack: Stack, new: Deployed, property_name: str) -> str:
        return str(new.properties.get(property_name) or f"{new.logical_id[:40]}-{self._world.new_id()[:8]}")


def changed(old: Deployed, new: Deployed) -> set[str]:
    """The properties that differ. The stack's tags count as Tags."""
    before, after = stringified(old.properties), stringified(new.properties)
    names = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    return names | ({"Tags"} if old.tags != new.tags else set())


def validate(resource: Deployed) -> None:
    if problem := next(schema.violations(resource.type, resource.properties), None):
        raise ResourceFailed(f"Model validation failed: {problem}", changed_nothing=True)


def as_request(properties: Mapping[str, Any], service: str, shape_name: str) -> dict[str, Any]:
    """What the API's shape has of them, read as the handler would. It judges nothing: `validate` does."""
    request = shapes.convert_properties(stringified(properties), _shape(service, shape_name), Problems())
    return {key: value for key, value in request.items() if value not in ({}, [])}


@functools.cache
def _shape(service: str, name: str) -> StructureShape:
    return shapes.extend(service, name, {}, full_model(service)["shapes"])
