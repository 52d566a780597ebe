"""What is left of a plan, between invocations."""

from dataclasses import dataclass, field

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.job_definition import (
    shared_search,
)
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.protocol.resource import Done, Proceed, Wait


@dataclass(frozen=True)
class Fresh:
    arn: str
    expected: int
    at: float


@dataclass(frozen=True)
class ToDeregister:
    unversioned_arn: str
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Work:
    """What is left of a plan."""

    answer: str | None = None
    fresh: Fresh | None = None
    to_deregister: tuple[ToDeregister, ...] = field(default=(), metadata=stored_as("doomed"))
    plan_again: bool = False
    # A name that other stacks use too, whose newest revision is looked at once more when ours have gone.
    shared_name: str | None = None
    search: shared_search.Wanted | None = None
    holds: Holds | None = None
    copy_refusal: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def is_planned(self) -> bool:
        """Otherwise the next step is to look at the revisions, and to plan."""
        return bool(self.fresh or self.to_deregister or not self.plan_again)


Outcome = Done | Proceed[Work] | Wait[Work]
