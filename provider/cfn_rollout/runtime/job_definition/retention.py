"""Which of a stack's released revisions a policy retires. Pure."""

from collections.abc import Sequence

from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Standing

DAY = 86400


def governing_policy(ours: Sequence[ManagedRevision]) -> Retention | None:
    """That of the newest revision held. A Delete carries the old policy, which may be the one just relaxed."""
    return next((revision.state.retention for revision in reversed(ours) if revision.is_current), None)


def expired(ours: Sequence[ManagedRevision], policy: Retention, now: float) -> list[ManagedRevision]:
    """`ours` is one stack's revisions of one name, oldest first."""
    if policy.keep_last is None and policy.keep_for_days is None:
        return []
    deployed = [revision for revision in ours if revision.state.standing in (Standing.CURRENT, Standing.RELEASED)]
    last = {revision.number for revision in deployed[-policy.keep_last :]} if policy.keep_last else set()

    def is_kept(revision: ManagedRevision) -> bool:
        until = kept_until(revision, policy)
        return revision.is_current or revision.number in last or (until is not None and now < until)

    oldest_kept = min((revision.number for revision in deployed if is_kept(revision)), default=float("inf"))
    return [
        revision
        for revision in ours
        if not is_kept(revision) and (revision.state.standing is Standing.RELEASED or revision.number < oldest_kept)
    ]


def kept_until(revision: ManagedRevision, policy: Retention) -> float | None:
    if policy.keep_for_days is None or revision.state.released_at is None:
        return None
    return revision.state.released_at + policy.keep_for_days * DAY
