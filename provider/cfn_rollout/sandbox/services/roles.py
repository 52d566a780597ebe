"""IAM knows of the roles that stacks have made, and no more than that they exist."""

from collections.abc import Callable, Collection
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError


class Roles:
    def __init__(self, physical_ids: Callable[[], Collection[str]]) -> None:
        self._physical_ids = physical_ids

    def get_role(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["RoleName"] not in self._physical_ids():
            raise ServiceError("NoSuchEntity", f"The role with name {request['RoleName']} cannot be found.", 404)
        return {"Role": request}
