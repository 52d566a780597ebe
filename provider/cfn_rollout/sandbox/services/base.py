"""What the services share."""

import hashlib
import itertools
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from cfn_rollout.sandbox.aws_behaviour import AwsBehaviour

T = TypeVar("T")

ACCOUNT = "123456789012"
REGION = "us-east-1"


@dataclass(frozen=True)
class Place:
    partition: str = "aws"
    region: str = REGION
    account: str = ACCOUNT


_places = [Place()]


def place() -> Place:
    return _places[-1]


@contextmanager
def located(where: Place) -> Iterator[None]:
    """Inside, ARNs and pseudo parameters are those of a real account, of which the sandbox is to hold a copy."""
    _places.append(where)
    try:
        yield
    finally:
        _places.pop()


def arn(service: str, resource: str) -> str:
    here = place()
    return f"arn:{here.partition}:{service}:{'' if service == 'iam' else here.region}:{here.account}:{resource}"


class ServiceError(Exception):
    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status


@dataclass(frozen=True)
class Change:
    """One write to Batch or EKS."""

    at: float
    service: str
    action: str
    subject: str
    detail: str = ""
    # Those that it sets, and with None those that it removes.
    tags: Mapping[str, str | None] = field(default_factory=dict)


@dataclass
class World:
    now: Callable[[], float]
    behaviour: AwsBehaviour = field(default_factory=AwsBehaviour)
    changes: list[Change] = field(default_factory=list)
    # How many releases AWS has published since the start.
    newer_releases: int = 0
    _serial: "itertools.count[int]" = field(default_factory=itertools.count)

    def record(
        self, service: str, action: str, subject: str, detail: str = "", tags: Mapping[str, str | None] | None = None
    ) -> None:
        self.changes.append(Change(self.now(), service, action, subject, detail, dict(tags or {})))

    def new_id(self) -> str:
        """Looks random, but is the same in every run."""
        return str(uuid.uuid5(uuid.NAMESPACE_OID, str(next(self._serial))))


def scrambled(name: str) -> str:
    """A sort key for listings whose order is not documented."""
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def page(items: Sequence[T], key: Callable[[T], str], size: int, token: str | None) -> tuple[list[T], dict[str, str]]:
    rest = sorted((item for item in items if key(item) > (token or "")), key=key)
    return rest[:size], {"nextToken": key(rest[size - 1])} if len(rest) > size else {}
