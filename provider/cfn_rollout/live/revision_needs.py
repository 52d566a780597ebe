"""The roles and secrets that a revision's jobs need, and whether they still exist."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.live.revision_images import Presence
from cfn_rollout.runtime import aws
from cfn_rollout.runtime.intrinsics import walk

_KEYS = ("jobRoleArn", "executionRoleArn", "taskRoleArn", "valueFrom", "credentialsParameter")
_USERS_MAPS = ("tags", "parameters", "options", "labels", "annotations")


def needs_of(described: Mapping[str, Any]) -> list[str]:
    found = (
        value for path, value in walk(described) if len(path) > 1 and path[-1] in _KEYS and path[-2] not in _USERS_MAPS
    )
    return list(dict.fromkeys(each for each in found if isinstance(each, str) and each))


def noun(reference: str) -> str:
    return "role" if reference.startswith("arn:") and reference.split(":")[2:3] == ["iam"] else "secret"


@dataclass(frozen=True)
class Need:
    # An ARN, or the name of an SSM parameter.
    reference: str
    kind: str
    status: Presence
    reason: str = ""


class Needs:
    """Asks about each once. It reads no secret's value."""

    def __init__(self, client: Callable[..., Any], own_arn: str) -> None:
        """`own_arn` is of anything in the caller's account and region."""
        self._client = functools.cache(client)
        self._region, self._account = own_arn.split(":")[3:5]
        self._denied: dict[str, str] = {}
        self.check = functools.cache(self._check)

    def _check(self, reference: str) -> Need:
        parts = reference.split(":") if reference.startswith("arn:") else []
        service, region, account = parts[2:5] if len(parts) > 5 else ("ssm", self._region, self._account)
        need = functools.partial(Need, reference, noun(reference))
        if account != self._account:
            return need(Presence.NOT_CHECKED, "it is in another account")
        if service not in self._denied:
            try:
                exists = self._exists(service, self._client(service, region_name=region or self._region), reference)
                return need(Presence.PRESENT if exists else Presence.GONE)
            except (ClientError, BotoCoreError) as error:
                if aws.error_code(error) in ("NoSuchEntity", "ResourceNotFoundException"):
                    return need(Presence.GONE)
                if not aws.is_denied(error):
                    return need(Presence.NOT_CHECKED, aws.describe_error(error))
                self._denied[service] = aws.describe_error(error)
        return need(Presence.NOT_CHECKED, self._denied[service])

    @staticmethod
    def _exists(service: str, client: Any, reference: str) -> bool:
        if service == "iam":
            return bool(client.get_role(RoleName=reference.rpartition("/")[2]))
        if service == "secretsmanager":
            # A JSON key, stage and version may follow the ARN. A secret that awaits deletion cannot be read.
            return "DeletedDate" not in client.describe_secret(SecretId=":".join(reference.split(":")[:7]))
        # An ARN does not show whether the name starts with a slash.
        name = reference.partition(":parameter")[2] or reference
        name = name.partition(":")[0].lstrip("/")
        filters = [{"Key": "Name", "Option": "Equals", "Values": [name, f"/{name}"]}]
        pages = client.get_paginator("describe_parameters").paginate(ParameterFilters=filters)
        return name.startswith("aws/") or any(page["Parameters"] for page in pages)
