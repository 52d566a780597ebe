"""CloudFormation's request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cfn_rollout.runtime.codec import digest

LONGEST_TIMEOUT = 3600


@dataclass(frozen=True)
class Event:
    action: str
    resource_type: str
    request_id: str
    stack_id: str
    logical_id: str
    physical_id: str | None
    response_url: str = field(repr=False)
    properties: Mapping[str, object] = field(repr=False)
    old_properties: Mapping[str, object] | None = field(repr=False)
    timeout: int

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> "Event":
        properties, old = raw.get("ResourceProperties"), raw.get("OldResourceProperties")
        properties = properties if isinstance(properties, Mapping) else {}
        return cls(
            action=raw["RequestType"],
            resource_type=str(raw.get("ResourceType")),
            request_id=raw["RequestId"],
            stack_id=raw["StackId"],
            logical_id=raw["LogicalResourceId"],
            physical_id=raw.get("PhysicalResourceId") or None,
            response_url=raw["ResponseURL"],
            properties=properties,
            old_properties=old if isinstance(old, Mapping) else None,
            timeout=read_timeout(raw.get("ServiceTimeout") or properties.get("ServiceTimeout")),
        )

    @property
    def key(self) -> str:
        """The same for every delivery of this request. The request id alone can return in a later deploy."""
        return digest([self.request_id, self.response_url], 48)

    @property
    def signed_at(self) -> float | None:
        """When the response URL was signed: the only timestamp in a request."""
        try:
            stamp = parse_qs(urlsplit(self.response_url).query)["X-Amz-Date"][0]
            return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()
        except (KeyError, ValueError):
            return None


def read_timeout(value: object) -> int:
    try:
        return min(max(int(float(str(value))), 1), LONGEST_TIMEOUT)
    except (ValueError, OverflowError):
        return LONGEST_TIMEOUT
