"""Secrets Manager. Of the secrets that stacks have made, it knows only that they exist."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.sandbox.services.base import ServiceError, arn, page, scrambled


@dataclass(frozen=True)
class Secret:
    name: str
    value: str = field(repr=False)
    created: float
    token: str | None


class Secrets:
    def __init__(self, now: Callable[[], float], physical_ids: Callable[[], Collection[str]]) -> None:
        self._now, self._physical_ids = now, physical_ids
        # Those made through the API, by ARN.
        self.stored: dict[str, Secret] = {}
        # Those in their recovery window, by ARN.
        self.recoverable: dict[str, Secret] = {}
        # Seconds until a new secret can be read.
        self.read_lag = 0

    def create_secret(self, request: dict[str, Any]) -> dict[str, Any]:
        name, token = request["Name"], request.get("ClientRequestToken")
        secret_arn = arn("secretsmanager", f"secret:{name}-{scrambled(name)[:6]}")
        if secret_arn in self.recoverable:
            raise ServiceError("InvalidRequestException", "A secret with this name is scheduled for deletion.")
        new = Secret(name, request["SecretString"], self._now(), token)
        kept = self.stored.setdefault(secret_arn, new)
        if kept is not new and (token is None or (kept.token, kept.value) != (token, new.value)):
            raise ServiceError("ResourceExistsException", f"The secret {name} already exists.")
        return {"ARN": secret_arn, "Name": name}

    def get_secret_value(self, request: dict[str, Any]) -> dict[str, Any]:
        secret_arn = request["SecretId"]
        if secret_arn in self.recoverable:
            raise ServiceError("InvalidRequestException", "The secret was marked for deletion.")
        secret = self.stored.get(secret_arn)
        if secret is None or self._now() < secret.created + self.read_lag:
            raise _not_found()
        return {"ARN": secret_arn, "Name": secret.name, "SecretString": secret.value}

    def delete_secret(self, request: dict[str, Any]) -> dict[str, Any]:
        """A forced deletion does not mind a secret that is gone."""
        secret_arn = request["SecretId"]
        secret = self.stored.pop(secret_arn, None) or self.recoverable.pop(secret_arn, None)
        if not request.get("ForceDeleteWithoutRecovery"):
            if secret is None:
                raise _not_found()
            self.recoverable[secret_arn] = secret
        return {"ARN": secret_arn}

    def list_secrets(self, request: dict[str, Any]) -> dict[str, Any]:
        names = [each["Values"] for each in request.get("Filters", []) if each["Key"] == "name"]
        found = [
            {"ARN": secret_arn, "Name": secret.name, "CreatedDate": secret.created}
            for secret_arn, secret in self.stored.items()
            if all(secret.name.startswith(tuple(prefixes)) for prefixes in names)
        ]
        listed, more = page(
            found, lambda each: str(each["ARN"]), request.get("MaxResults", 100), request.get("NextToken")
        )
        return {"SecretList": listed, **({"NextToken": more["nextToken"]} if more else {})}

    def describe_secret(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["SecretId"] not in self._physical_ids() and request["SecretId"] not in self.stored:
            raise _not_found()
        return {"ARN": request["SecretId"]}


def _not_found() -> ServiceError:
    return ServiceError("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
