"""Where revisions stand by CloudFormation's word. A Retain policy or a lost request leaves their tags behind. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cfn_rollout.live.revision_stacks import Registrant
from cfn_rollout.runtime.job_definition import ownership, retention
from cfn_rollout.runtime.job_definition.batch import as_revision
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Revision, Standing, State


def by_stack(described: Sequence[Mapping[str, Any]]) -> dict[str, list[ManagedRevision]]:
    revisions = [as_revision(each) for each in described]
    stacks = {managed.origin.owner.stack for managed in map(ownership.read, revisions) if managed}
    return {stack: ours for stack in stacks if (ours := ownership.owned_by(stack, revisions))}


def histories(described: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str, list[ManagedRevision]]]:
    """Of one name: each stack, each of its resources, and the revisions that this one governs."""
    for stack, ours in by_stack(described).items():
        for resource, history in retention.histories(ours).items():
            yield stack, resource, history


def of_name(
    described: Sequence[Mapping[str, Any]], registrants: Mapping[str, Registrant], now: float
) -> list[Revision]:
    """All of its revisions, corrected, oldest first. Only those of a stack are ManagedRevisions."""
    found = {each.arn: each for each in map(as_revision, described)}
    for stack, _, history in histories(described):
        found |= {each.arn: each for each in corrected(history, registrants[stack], now)}
    return sorted(found.values(), key=lambda each: each.number)


def corrected(history: Sequence[ManagedRevision], registrant: Registrant, now: float) -> list[ManagedRevision]:
    """With the states that they would have if every Delete had arrived."""
    if registrant.not_checked:
        return list(history)

    def held_until(revision: ManagedRevision) -> float | None:
        if revision.arn in registrant.held.values():
            return float("inf")
        return registrant.left_at.get(revision.arn, revision.state.released_at)

    def state_of(revision: ManagedRevision) -> State:
        if revision.arn in registrant.held.values() or revision.arn in registrant.imported_by:
            return replace(revision.state, standing=Standing.CURRENT)
        if not revision.is_current:
            return revision.state
        left_at = held_until(revision) or registrant.quiet_since or now
        # A stack keeps an earlier revision for longer only by rolling back.
        earlier = (each for each in history if each.was_deployed and each.number < revision.number)
        has_failed = any((held_until(each) or 0) > left_at for each in earlier)
        standing = Standing.ROLLED_BACK if has_failed else Standing.RELEASED
        return replace(revision.state, standing=standing, released_at=int(left_at))

    return [with_state(revision, state_of(revision)) for revision in history]


def with_state(revision: ManagedRevision, state: State) -> ManagedRevision:
    return replace(revision, state=state, tags={**revision.tags, **state.tag()})
