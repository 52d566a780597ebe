"""CloudFormation's request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from cfn_rollout.runtime import codec

LONGEST_TIMEOUT = 3600
URL_LIFETIME = 7200
_SECRET_KEY = "ResponseURLSecret"
_DATE = "X-Amz-Date"


@dataclass(frozen=True)
class UrlSecret:
    """Where a waiting request's response URL is."""

    arn: str
    # `Event.key`, which only the whole URL gives.
    request_key: str
    stored_at: float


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
    # If this is set, `response_url` is a stand-in that cannot be answered.
    url_secret: UrlSecret | None = None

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
            url_secret=codec.load(UrlSecret, raw.get(_SECRET_KEY)),
        )

    @property
    def key(self) -> str:
        """The same for every delivery of this request. The request id alone can return in a later deploy."""
        if self.url_secret:
            return self.url_secret.request_key
        return codec.digest([self.request_id, self.response_url], 48)

    @property
    def signed_at(self) -> float | None:
        """When the response URL was signed: the only timestamp in a request."""
        try:
            stamp = parse_qs(urlsplit(self.response_url).query)[_DATE][0]
            return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()
        except (KeyError, ValueError):
            return None


def without_url(raw: Mapping[str, Any], secret: UrlSecret) -> dict[str, Any]:
    """The request as the waiter may show it.

    The stand-in keeps the date, and the host. After a rollback to 0.3.0, that release so finds the request stale, has
    its answer refused, and ends the execution.
    """
    url = urlsplit(raw["ResponseURL"])
    date = urlencode({_DATE: parse_qs(url.query).get(_DATE, [])}, doseq=True)
    return {**raw, "ResponseURL": f"{url.scheme}://{url.netloc}/withheld?{date}", _SECRET_KEY: codec.dump(secret)}


def read_timeout(value: object) -> int:
    try:
        return min(max(int(float(str(value))), 1), LONGEST_TIMEOUT)
    except (ValueError, OverflowError):
        return LONGEST_TIMEOUT
