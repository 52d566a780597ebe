"""Who won, when a new revision did not get the number that we expected. Pure.

Batch numbers revisions in sequence, so the expected number proves that no duplicate came first. Otherwise the numbers
in between were deregistered, or taken by someone else or by another delivery of our own request.
"""

from collections.abc import Sequence

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.batch import PAGE
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Revision


def neighbours(fresh: Revision, expected: int) -> list[str]:
    """The ARNs to look at: the fresh revision, and those just below it that the listing did not show."""
    unversioned = fresh.arn.rpartition(":")[0]
    lowest = max(min(expected, fresh.number), fresh.number - PAGE + 1)
    return [f"{unversioned}:{number}" for number in range(lowest, fresh.number + 1)]


def all_visible(asked: Sequence[str], found: Sequence[Revision]) -> bool:
    """Whether a fresh duplicate could still be hidden. Below an INACTIVE one, a gap is an old revision purged."""
    by_arn = {revision.arn: revision for revision in found}
    for arn in reversed(asked):
        if arn not in by_arn:
            return False
        if not by_arn[arn].active:
            break
    return True


def winner(own: ManagedRevision, found: Sequence[Revision]) -> ManagedRevision:
    """Of duplicates, the lowest."""
    ours = ownership.owned_by(own.origin.owner.stack, found, own.origin.operation)
    return next((revision for revision in ours if revision.origin.is_duplicate_of(own.origin)), own)
