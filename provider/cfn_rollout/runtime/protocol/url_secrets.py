"""Keeps a response URL in Secrets Manager for the length of a wait, since read-only rights show the waiter's history.

Each delivery of a request has a secret of its own, so no duplicate can delete one that another still needs.
"""

import os
import time
import uuid
from collections.abc import Callable
from typing import Any

from cfn_rollout.runtime import aws, watchdog
from cfn_rollout.runtime.protocol.event import URL_LIFETIME, Event, UrlSecret
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.waiter import ARN_VARIABLE

_NOT_FOUND = "ResourceNotFoundException"
_BEING_DELETED = "InvalidRequestException"
# Secrets Manager is eventually consistent: for this long, a secret that is not found may yet appear.
_LONGEST_LAG = 300

# The URLs that this process stored. Lambda tends to reuse it for the polls, which can then answer through an outage.
_stored_here: dict[UrlSecret, str] = {}


class Gone(Exception):
    """The secret was deleted, as it is once its request has been answered."""


class Unreadable(Exception):
    """The secret may be readable later."""


def name_prefix(waiter_name: str) -> str:
    """The waiter's name tells this provider's secrets from another's."""
    return f"cfn-rollout/{waiter_name}/"


def store(event: Event, limit: float) -> UrlSecret | None:
    """None if that cannot be relied on. The waiter then carries the URL itself: the answer matters more."""
    name, secret = _own_prefix() + uuid.uuid4().hex, None
    description = f"The response URL of {event.logical_id}, until cfn-rollout has answered."
    try:
        made = _call(
            limit, lambda api: api.create_secret(Name=name, Description=description, SecretString=event.response_url)
        )
        secret = UrlSecret(made["ARN"], event.key, time.time())
        _prove_readable(secret, limit)
    except Exception as error:
        _log_error("The response URL could not be kept in a secret, so the waiter's history shows it", event, error)
        if secret:
            delete(secret, event, limit)
        return None
    for expired in [each for each in _stored_here if each.stored_at < time.time() - URL_LIFETIME]:
        del _stored_here[expired]
    _stored_here[secret] = event.response_url
    return secret


def read(secret: UrlSecret, event: Event, limit: float) -> str:
    """Raises Gone or Unreadable."""
    try:
        return _value(secret, limit)
    except Exception as error:
        if secret in _stored_here:
            return _stored_here[secret]
        code = aws.error_code(error)
        if code == _BEING_DELETED or (code == _NOT_FOUND and time.time() > secret.stored_at + _LONGEST_LAG):
            log("The response URL's secret is gone, so no answer is sent", resource=event.logical_id)
            raise Gone from error
        _log_error("The response URL's secret could not be read", event, error)
        raise Unreadable from error


def delete(secret: UrlSecret, event: Event, limit: float) -> None:
    _stored_here.pop(secret, None)
    try:
        _call(limit, lambda api: api.delete_secret(SecretId=secret.arn, ForceDeleteWithoutRecovery=True))
    except Exception as error:
        _log_error("The response URL's secret is left for the schedule to delete", event, error)


def delete_leftovers() -> int:
    """Of this provider's secrets, those whose URL has expired. Returns how many there were."""
    api, prefix, expired = aws.client("secretsmanager"), _own_prefix(), time.time() - URL_LIFETIME
    request: dict[str, Any] = {"Filters": [{"Key": "name", "Values": [prefix]}], "MaxResults": 100}
    listed = []
    while True:
        page = api.list_secrets(**request)
        listed += page["SecretList"]
        if not page.get("NextToken"):
            break
        request["NextToken"] = page["NextToken"]
    leftovers = [
        each["ARN"] for each in listed if each["Name"].startswith(prefix) and each["CreatedDate"].timestamp() < expired
    ]
    for arn in leftovers:
        api.delete_secret(SecretId=arn, ForceDeleteWithoutRecovery=True)
    return len(leftovers)


def _prove_readable(secret: UrlSecret, limit: float) -> None:
    """A boundary may allow writing and not reading, which must show while we still have the URL."""
    try:
        _value(secret, limit)
    except Exception as error:
        if aws.error_code(error) != _NOT_FOUND:
            raise


def _value(secret: UrlSecret, limit: float) -> str:
    return str(_call(limit, lambda api: api.get_secret_value(SecretId=secret.arn))["SecretString"])


def _call(limit: float, call: Callable[[Any], Any]) -> Any:
    return watchdog.run_until(limit, lambda: call(aws.client("secretsmanager")))


def _own_prefix() -> str:
    return name_prefix(os.environ[ARN_VARIABLE].rpartition(":")[2])


def _log_error(message: str, event: Event, error: Exception) -> None:
    # Only the code: a message may quote the value that was sent.
    log(message, resource=event.logical_id, error=aws.error_code(error) or type(error).__name__)
