"""A name that runs something other than its stack's revision, by the provider's own rule. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cfn_rollout.live import revision_standings
from cfn_rollout.live.revision_stacks import Registrant, held_in, uuid_of
from cfn_rollout.runtime.job_definition import by_name
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Owner, Revision
from cfn_rollout.runtime.job_definition.plan import Plan, Registration
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot

# An operation's id is the time when it began. A copy from the command line belongs to none.
_NO_OPERATION = "0"


@dataclass(frozen=True)
class WrongRevision:
    """These fields are the keys of the JSON."""

    runs: int
    instead_of: int

    def in_words(self, name: str) -> str:
        return (
            f"Jobs that are submitted by the name {name} run revision {self.runs}, and not the stack's revision "
            f"{self.instead_of}. `cfn-rollout revisions {name} --prune` mends that."
        )


def needed_copy(
    revisions: Sequence[Revision], registrants: Mapping[str, Registrant], now: float
) -> Registration | None:
    """`revisions` are those of one name, corrected, oldest first."""
    if not revisions or not isinstance(top := revisions[-1], ManagedRevision):
        return None
    copy = by_name.mend(_snapshot(top.origin.owner, revisions, now), Plan(), top.name).register
    if copy is None:
        return None
    # A deploy has yet to decide, or the tags alone would have to say which revision is the good one.
    wanted, failed = registrants[copy.origin.owner.stack], registrants[top.origin.owner.stack]
    return None if wanted.unsettled or wanted.not_checked or failed.unsettled else copy


def find(revisions: Sequence[Revision], registrants: Mapping[str, Registrant], now: float) -> WrongRevision | None:
    copy = needed_copy(revisions, registrants, now)
    source = next((each for each in revisions if copy and each.arn == copy.copy_of), None)
    return WrongRevision(revisions[-1].number, source.number) if source else None


def in_stack(
    stack_id: str, physical_ids: Mapping[str, str], described: Sequence[Mapping[str, Any]], now: float
) -> WrongRevision | None:
    """For one name of a stack that is at rest. Other stacks are taken at their tags' word."""
    registrants = dict.fromkeys(revision_standings.by_stack(described), Registrant(not_checked="It was not read."))
    registrants[uuid_of(stack_id)] = Registrant(held=held_in(stack_id, physical_ids))
    return find(revision_standings.of_name(described, registrants, now), registrants, now)


def in_place_of(copy: Registration, revisions: Sequence[Revision], held: Iterable[Revision], now: float) -> list[str]:
    """The ARNs of the failed revisions that go if the copy is refused. What is held stays, whatever its policy."""
    holds = Holds((copy.name,), now, {f"{each.name}:{each.number}": ["a holder"] for each in held})
    guarded = [_kept_while_in_use(each) if isinstance(each, ManagedRevision) else each for each in revisions]
    snapshot = replace(_snapshot(copy.origin.owner, guarded, now), holds=holds, copy_refusal="refused")
    return [each.arn for each in by_name.mend(snapshot, Plan(), copy.name).deregister]


def _kept_while_in_use(revision: ManagedRevision) -> ManagedRevision:
    policy = replace(revision.state.retention, keep_while_in_use=True)
    return revision_standings.with_state(revision, replace(revision.state, retention=policy))


def _snapshot(owner: Owner, revisions: Sequence[Revision], now: float) -> RevisionSnapshot:
    return RevisionSnapshot(owner, _NO_OPERATION, None, revisions, now)
