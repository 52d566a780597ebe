"""What a rollback, or a new try, knows of the deploy that failed."""

from dataclasses import dataclass, field

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.nodegroup.updates import Update


@dataclass(frozen=True)
class FailedDeploy:
    """A rollback leaves alone whatever that deploy did not bring about."""

    # Of its last attempt, where that differs from the target. They decide when there is no evidence.
    minor: str | None = None
    release: str | None = None
    template_version: str | None = None
    # None if the stack's events did not tell.
    began: float | None = None
    # Each attempt's values, by the name of an update's param. ANY stands for an alias, or LATEST.
    attempted: dict[str, list[str]] = field(default_factory=dict, metadata=stored_as("asked"))
    # When the chain was at work, as pairs of a start and an end.
    spans: tuple[tuple[float, ...], ...] | None = None
    # With KEEP_IF_HEALTHY: the nodes stay if no roll failed and they run these values.
    healthy: dict[str, str] | None = None

    def may_have_started(self, update: Update) -> bool:
        if self.spans is None:
            return update.created >= (self.began or 0)
        return any(start <= update.created <= end for start, end in self.spans)
