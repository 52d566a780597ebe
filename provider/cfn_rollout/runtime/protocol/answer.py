"""The verdict, its limits, and its delivery."""

import functools
import json
import time
from dataclasses import dataclass, field
from enum import Enum, auto

import urllib3

from cfn_rollout.runtime import watchdog
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.runtime.protocol.log import log

LARGEST_BODY = 4096
_CUT = " ... (cut; the provider's log has it all)"
_RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)
_ATTEMPTS = 4


@dataclass(frozen=True)
class Verdict:
    status: str
    physical_id: str
    reason: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


class Delivery(Enum):
    ACCEPTED = auto()
    # Expired or refused for good: nobody can hear us.
    REFUSED = auto()
    UNREACHABLE = auto()


def encode(event: Event, verdict: Verdict) -> bytes:
    """The answer's body. An oversized one is unreadable to CloudFormation, so the reason loses its end."""

    def body(reason: str) -> bytes:
        answer = {
            "Status": verdict.status,
            "Reason": reason,
            "PhysicalResourceId": verdict.physical_id,
            "StackId": event.stack_id,
            "RequestId": event.request_id,
            "LogicalResourceId": event.logical_id,
            "Data": verdict.attributes,
        }
        return json.dumps(answer, separators=(",", ":")).encode()

    if len(whole := body(verdict.reason)) <= LARGEST_BODY:
        return whole
    if (room := LARGEST_BODY - len(body(_CUT))) < 0:
        reason = f"The attributes do not fit into CloudFormation's {LARGEST_BODY}-byte answer."
        return encode(event, Verdict("FAILED", event.physical_id or verdict.physical_id, reason))
    return body(clip(verdict.reason, room) + _CUT)


def clip(text: str, room: int) -> str:
    """The longest start of `text` that takes at most `room` bytes inside a JSON string."""
    for index, character in enumerate(text):
        room -= len(json.dumps(character)) - 2
        if room < 0:
            return text[:index]
    return text


def deliver(event: Event, verdict: Verdict, limit: float) -> Delivery:
    def put() -> int:
        return (
            _pool()
            .request(
                "PUT",
                event.response_url,
                body=encode(event, verdict),
                # The URL is signed for an empty content type.
                headers={"Content-Type": ""},
                timeout=urllib3.Timeout(total=min(max((limit - time.time()) / _ATTEMPTS, 0.25), 5)),
                retries=urllib3.Retry(_ATTEMPTS - 1, backoff_factor=0.2, status_forcelist=_RETRIED_STATUSES),
            )
            .status
        )

    try:
        status = watchdog.run_until(limit, put)
    except (urllib3.exceptions.HTTPError, watchdog.OutOfTime) as error:
        # Only the type: urllib3's messages quote the URL, which is a credential.
        log("The answer did not get through", resource=event.logical_id, error=type(error).__name__)
        return Delivery.UNREACHABLE
    accepted = 200 <= status < 300
    log(
        "Answered" if accepted else "The answer was refused",
        resource=event.logical_id,
        stack=event.stack_id,
        status=verdict.status,
        physical_id=verdict.physical_id,
        reason=verdict.reason,
        warnings=verdict.attributes.get("Warnings", ""),
        http_status=status,
    )
    return Delivery.ACCEPTED if accepted else Delivery.REFUSED


@functools.cache
def _pool() -> urllib3.PoolManager:
    return urllib3.PoolManager()
