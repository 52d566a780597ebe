"""SSM parameters: the account's own, and those that AWS publishes."""

import re
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, World
from cfn_rollout.sandbox.services.public_parameters import published

_NAME = re.compile(r"(/[\w.-]+){1,15}|[\w.-]+", re.ASCII)
_RESERVED = re.compile(r"/?(aws|ssm)", re.IGNORECASE)


class Parameters:
    def __init__(self, world: World) -> None:
        self._world = world
        # Every name that was asked for.
        self.asked: set[str] = set()
        # Those that a template read and nobody had set, with what AWS is taken to publish.
        self.made_up: dict[str, str | None] = {}
        # A public name here overrides what AWS publishes.
        self.values: dict[str, str] = {}
        # Which stack made each.
        self.owners: dict[str, str] = {}

    def put(self, name: str, value: str, owner: str) -> None:
        if _RESERVED.match(name):
            raise ServiceError("ValidationException", f'Parameter name {name} cannot start with "aws" or "ssm".')
        if not _NAME.fullmatch(name):
            raise ServiceError("ValidationException", f"Parameter name {name} is not a name, nor a full path.")
        if not value:
            raise ServiceError("ValidationException", "Value must have length greater than or equal to 1")
        self.values[name], self.owners[name] = value, owner

    def get(self, name: str) -> str | None:
        """For a template."""
        value = self._read(name)
        if name not in self.values:
            self.made_up[name] = value
        return value

    def _read(self, name: str) -> str | None:
        self.asked.add(name)
        return self.values.get(name) or published(name, self._world.newer_releases)

    def delete(self, name: str) -> None:
        if self.owners.pop(name, None):
            del self.values[name]

    def get_parameter(self, request: dict[str, Any]) -> dict[str, Any]:
        if (value := self._read(request["Name"])) is None:
            raise ServiceError("ParameterNotFound", "")
        return {"Parameter": {"Name": request["Name"], "Type": "String", "Value": value}}

    def describe_parameters(self, request: dict[str, Any]) -> dict[str, Any]:
        names = [name for each in request["ParameterFilters"] if each["Key"] == "Name" for name in each["Values"]]
        return {"Parameters": [{"Name": name} for name in names if name in self.values]}
