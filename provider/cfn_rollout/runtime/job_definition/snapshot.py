"""What a request finds: the revisions of its names, and whose and from which deploy each is. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Owner, Revision
from cfn_rollout.runtime.protocol.event import Event
from cfn_rollout.runtime.protocol.history import Attempt
from cfn_rollout.runtime.protocol.phase import Operation


@dataclass(frozen=True)
class RevisionSnapshot:
    """One resource's request, and the ACTIVE revisions under the names that it concerns."""

    owner: Owner
    operation: str
    physical_id: str | None
    revisions: Sequence[Revision]
    now: float
    # The operations since the stack's last completed state: several, after a failure with rollback disabled.
    attempts: frozenset[str] = frozenset()
    # The physical ids that the events of those operations show.
    reported: frozenset[str] = frozenset()
    # None until a plan has asked for it.
    holds: Holds | None = None
    # Why Batch did not take a copy, once one was tried.
    copy_refusal: str = ""
    # The ARNs of the stack's revisions that it no longer holds, whatever their tags say.
    let_go: frozenset[str] = frozenset()
    # The stack's own, oldest first.
    ours: Sequence[ManagedRevision] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ours", ownership.owned_by(self.owner.stack, self.revisions, self.operation))

    @classmethod
    def of(
        cls, event: Event, operation: Operation, attempts: Sequence[Attempt], revisions: Sequence[Revision], now: float
    ) -> "RevisionSnapshot":
        """`attempts` are those of the present deploy, newest first, where they matter."""
        owner = Owner.of(event.stack_id, event.logical_id)
        managed = filter(None, map(ownership.read, revisions))
        ids = {revision.origin.operation for revision in managed if revision.origin.owner.stack == owner.stack}
        of_deploy = frozenset(each for each in ids if attempts and attempts[-1].began_by(each))
        # A rollback may have another id than the attempt that it undoes. The tags bear the attempt's.
        of_attempt = [each for each in of_deploy if attempts[0].began_by(each)]
        operation_id = min(of_attempt, key=int) if of_attempt and operation.is_rollback else operation.id
        shown = [each for attempt in attempts for each in attempt.of_resource(event.logical_id)]
        reported = frozenset(each.physical_id for each in shown if each.status == "UPDATE_COMPLETE")
        return cls(owner, operation_id, event.physical_id, revisions, now, of_deploy, reported)

    @property
    def mine(self) -> list[ManagedRevision]:
        return [revision for revision in self.ours if revision.origin.owner == self.owner]

    @property
    def requested(self) -> ManagedRevision | None:
        return next((revision for revision in self.mine if revision.arn == self.physical_id), None)

    @property
    def successors(self) -> list[ManagedRevision]:
        """Registered to replace the request's physical id."""
        base = ownership.base_of(self.physical_id)
        return [r for r in self.mine if r.is_current and r.origin.base == base and r.arn != self.physical_id]

    @property
    def unreported(self) -> list[ManagedRevision]:
        """The successors that this deploy registered. Without an answer, nobody can hold them."""
        own = [r for r in self.successors if r.origin.operation == self.operation and not r.origin.is_reused]
        return [revision for revision in own if revision.arn not in self.reported]

    @property
    def doubtful(self) -> list[ManagedRevision]:
        """Those that could run in the requested one's place, if their mark as held is still true."""
        newest = self.requested.number if self.requested else 0
        newer = [r for r in self.mine if r.number > newest and not self.is_from_this_deploy(r)]
        return [r for r in self.ours if r.is_current and (r.origin.owner != self.owner or r in newer)]

    @property
    def is_name_shared(self) -> bool:
        managed = filter(None, map(ownership.read, self.revisions))
        return any(revision.origin.owner.stack != self.owner.stack for revision in managed)

    def is_from_this_deploy(self, revision: ManagedRevision) -> bool:
        return revision.origin.operation in {self.operation, *self.attempts}

    def newest_number(self, name: str) -> int:
        return max((revision.number for revision in self.revisions if revision.name == name), default=0)
