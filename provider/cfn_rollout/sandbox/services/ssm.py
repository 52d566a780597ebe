"""SSM parameters, kept in moto."""

import functools
from typing import Any

import botocore.session
from botocore.exceptions import ClientError, ParamValidationError

from cfn_rollout.sandbox.services.base import REGION, ServiceError


class Parameters:
    def __init__(self) -> None:
        # Which stack made each. Looking here first spares most runs moto's import.
        self.owners: dict[str, str] = {}

    @functools.cached_property
    def _client(self) -> Any:
        return botocore.session.get_session().create_client("ssm", region_name=REGION)

    def put(self, name: str, value: str, owner: str) -> None:
        try:
            self._client.put_parameter(Name=name, Value=value, Type="String", Overwrite=True)
        except (ClientError, ParamValidationError) as error:
            raise ServiceError("ValidationException", str(error)) from error
        self.owners[name] = owner

    def get(self, name: str) -> str | None:
        return self._client.get_parameter(Name=name)["Parameter"]["Value"] if name in self.owners else None

    def delete(self, name: str) -> None:
        if self.owners.pop(name, None):
            self._client.delete_parameter(Name=name)
