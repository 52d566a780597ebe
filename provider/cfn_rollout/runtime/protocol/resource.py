"""What a resource type implements. It returns or raises; the protocol layer owns the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from cfn_rollout.runtime.protocol.deadline import USUAL_PAUSE, Deadline
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.runtime.protocol.stack import StackWatch

P = TypeVar("P")
S = TypeVar("S")


@dataclass(frozen=True)
class Context:
    event: Event
    stack: StackWatch
    deadline: Deadline
    # True inside the waiter, whose execution name is the lock.
    holds_lock: bool
    function_arn: str


@dataclass(frozen=True)
class Request(Context, Generic[P]):
    """A Create or an Update."""

    properties: P
    # None on a Create, and when the earlier properties were refused.
    previous: P | None


@dataclass(frozen=True)
class Done:
    physical_id: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Proceed(Generic[S]):
    """Take the next step now. If that step meets a transient error, the waiter resumes from `state`."""

    state: S


@dataclass(frozen=True)
class Wait(Generic[S]):
    """Poll again later: the longer ago `since` is, the later. Without it, as soon as the waiter runs."""

    # None starts over.
    state: S | None
    note: str
    since: float | None = None
    longest_pause: int = USUAL_PAUSE
    # What `note` says, for programs that read the log.
    facts: Mapping[str, object] = field(default_factory=dict)


class Failed(Exception):
    """Waiting will not help. The message leads with the cause and says what to do."""


class Resource(Protocol[P, S]):
    @property
    def state_type(self) -> type[S]:
        """A frozen dataclass of JSON values. It travels in the waiter's payload."""

    @property
    def needs_lock(self) -> bool:
        """True admits one delivery of a request to the waiter. False admits each that has a state of its own."""

    def parse(self, raw: Mapping[str, object]) -> P:
        """Raises Invalid."""

    def reconcile(self, request: Request[P], state: S | None) -> Done | Proceed[S] | Wait[S]:
        """One step of a Create or an Update. Raises Invalid or Failed."""

    def delete(self, deletion: Context, state: S | None) -> Done | Proceed[S] | Wait[S]:
        """One step of a Delete. It never parses, so that bad input cannot block it."""

    def identify(self, raw: Mapping[str, object]) -> str | None:
        """The physical id for a Create that fails, if the properties decide it."""

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        """The answer to a rollback whose properties cannot be used: what there is now."""

    def is_watching(self, context: Context, state: S | None) -> bool:
        """Whether it only waits for work that goes on without us. No transient error is then a reason to stop."""

    def expire(self, request: Request[P], state: S | None) -> Done | None:
        """The answer when it cannot wait any longer, made without calling AWS. None fails the request."""
