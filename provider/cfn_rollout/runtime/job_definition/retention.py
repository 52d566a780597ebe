"""Whose policy governs a revision, and which revisions that policy retires. Pure."""

from collections.abc import Sequence

from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Standing

DAY = 86400


def histories(ours: Sequence[ManagedRevision]) -> dict[str, list[ManagedRevision]]:
    """One stack's revisions of one name, by the resource whose policy governs them. Oldest first, like `ours`."""
    found: dict[str, list[ManagedRevision]] = {}
    governed_by: dict[str, str] = {}
    for revision in reversed(ours):
        resource, successor = revision.origin.owner.resource, revision.state.successor
        if successor:
            governed_by[resource] = governed_by.get(successor, successor)
        found.setdefault(governed_by.get(resource, resource), []).append(revision)
    return {resource: history[::-1] for resource, history in found.items()}


def expired(history: Sequence[ManagedRevision], policy: Retention, now: float) -> list[ManagedRevision]:
    """`history` is what one resource governs under one name, and `policy` the one that it has today."""
    if policy.keep_last is None and policy.keep_for_days is None:
        return []
    deployed = [revision for revision in history if revision.state.standing in (Standing.CURRENT, Standing.RELEASED)]
    # Only one is really held. Another that is marked so may be a failed deploy's, and must not use up the count.
    held = [revision for revision in deployed if revision.is_current]
    counted = [*(revision for revision in deployed if not revision.is_current), *held[-1:]]
    last = {revision.number for revision in counted[-policy.keep_last :]} if policy.keep_last else set()

    def is_kept(revision: ManagedRevision) -> bool:
        until = kept_until(revision, policy)
        return revision.is_current or revision.number in last or (until is not None and now < until)

    oldest_kept = min((revision.number for revision in deployed if is_kept(revision)), default=float("inf"))
    return [
        revision
        for revision in history
        if not is_kept(revision) and (revision.state.standing is Standing.RELEASED or revision.number < oldest_kept)
    ]


def kept_until(revision: ManagedRevision, policy: Retention) -> float | None:
    if policy.keep_for_days is None or revision.state.released_at is None:
        return None
    return revision.state.released_at + policy.keep_for_days * DAY
