"""IAM and Secrets Manager know of the roles and secrets that stacks have made, and no more than that they exist."""

from collections.abc import Callable, Collection
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError


class RolesAndSecrets:
    def __init__(self, physical_ids: Callable[[], Collection[str]]) -> None:
        self._physical_ids = physical_ids

    def get_role(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["RoleName"] not in self._physical_ids():
            raise ServiceError("NoSuchEntity", f"The role with name {request['RoleName']} cannot be found.", 404)
        return {"Role": request}

    def describe_secret(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["SecretId"] not in self._physical_ids():
            raise ServiceError("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
        return {"ARN": request["SecretId"]}
