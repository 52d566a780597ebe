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
    deployed = [revision for revision in history if revision.was_deployed]
    # Only one is really held. Another that is marked so may be a failed deploy's, and must not use up the count.
    held = [revision for revision in deployed if revision.is_current]
    counted = [*(revision for revision in deployed if not revision.is_current), *held[-1:]]
    last = {revision.number for revision in counted[-policy.keep_last :]} if policy.keep_last else set()

    def is_kept(revision: ManagedRevision) -> bool:
        return revision.is_current or revision.number in last or _is_within_its_days(revision, policy, now)

    def due_beside(kept: Sequence[ManagedRevision]) -> list[ManagedRevision]:
        oldest = min((revision.number for revision in kept), default=float("inf"))
        due = [r for r in history if not is_kept(r) and (r.state.standing is Standing.RELEASED or r.number < oldest)]
        return _with_their_newest(history, due)

    # One that stays only for a newer revision with its definition counts as kept too.
    going = {revision.arn for revision in due_beside([r for r in deployed if is_kept(r)])}
    return due_beside([revision for revision in deployed if revision.arn not in going])


def expired_without_owner(history: Sequence[ManagedRevision], policy: Retention, now: float) -> list[ManagedRevision]:
    """Once the resource has gone, or has another name, nothing is left to count from. Only the days hold."""
    return _with_their_newest(
        history, [r for r in history if not (r.is_current or _is_within_its_days(r, policy, now))]
    )


def sparing_the_last(history: Sequence[ManagedRevision], due: Sequence[ManagedRevision]) -> list[ManagedRevision]:
    """While any revision stays, so does the last one deployed, with its copies. Else the name would run other code."""
    going, last = {r.arn for r in due}, last_deployed(history)
    if last is None or all(r.arn in going for r in history):
        return list(due)
    staying = {r.arn for r in history if r.number >= last.number and r.origin.input == last.origin.input}
    return [r for r in due if r.arn not in staying]


def last_deployed(history: Sequence[ManagedRevision]) -> ManagedRevision | None:
    return next((revision for revision in reversed(history) if revision.was_deployed), None)


def last_policy(history: Sequence[ManagedRevision]) -> Retention:
    """The one that governs a history whose resource has gone."""
    return (last_deployed(history) or history[-1]).state.retention


def kept_until(revision: ManagedRevision, policy: Retention) -> float | None:
    if policy.keep_for_days is None or revision.state.released_at is None:
        return None
    return revision.state.released_at + policy.keep_for_days * DAY


def _is_within_its_days(revision: ManagedRevision, policy: Retention, now: float) -> bool:
    return now < (kept_until(revision, policy) or 0)


def _with_their_newest(history: Sequence[ManagedRevision], due: Sequence[ManagedRevision]) -> list[ManagedRevision]:
    """Revisions with one definition go together. A stack that reads the ARN sees no change in a revert."""
    going = {revision.arn for revision in due}
    newest_staying = {r.origin.input: r.number for r in history if r.arn not in going}
    return [r for r in due if r.number > newest_staying.get(r.origin.input, 0)]
