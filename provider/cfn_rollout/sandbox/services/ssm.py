"""SSM parameters: the account's own, and those that AWS publishes."""

import re
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError
from cfn_rollout.sandbox.services.public_parameters import published

_NAME = re.compile(r"(/[\w.-]+){1,15}|[\w.-]+", re.ASCII)
_RESERVED = re.compile(r"/?(aws|ssm)", re.IGNORECASE)


class Parameters:
    def __init__(self) -> None:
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
        return self.values.get(name) or published(name)

    def delete(self, name: str) -> None:
        if self.owners.pop(name, None):
            del self.values[name]

    def get_parameter(self, request: dict[str, Any]) -> dict[str, Any]:
        if (value := self.get(request["Name"])) is None:
            raise ServiceError("ParameterNotFound", "")
        return {"Parameter": {"Name": request["Name"], "Type": "String", "Value": value}}
