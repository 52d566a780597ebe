"""What `--prune` does to the revisions of a name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from cfn_rollout.live import wrong_revision
from cfn_rollout.live.revisions import Row, registrants_of
from cfn_rollout.runtime.job_definition import retention
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Revision
from cfn_rollout.runtime.job_definition.plan import Registration


@dataclass(frozen=True)
class Prune:
    # In the order to retire them in.
    retire: Sequence[Row]
    # Due, but held, or not known to be free.
    in_use: Sequence[Row]
    # Due, but the name needs them while other revisions stay.
    for_the_name: Sequence[Row]
    # To register first, since the name would be left on the wrong revision.
    copy: Registration | None = None
    # The failed revisions that go too if the copy is refused. None if that would not mend the name.
    without_copy: Sequence[Row] | None = None


@dataclass(frozen=True)
class Pruning:
    despite_retention: bool
    # With a number, others' revisions go too, and that many of the newest stay, whoever's they are.
    keep_last: int | None
    # With --stack, their uuids. Another stack's revisions of a shared name are not theirs to prune.
    stacks: Collection[str] | None

    def of(
        self, rows: Sequence[Row], stack_with: Callable[[str], str], now: float, agreed: Prune | None = None
    ) -> Prune:
        """`rows` are those of one name, oldest first. With `agreed`, it does only what the user was asked about."""
        histories = _histories(rows)
        due = self._due(rows, histories, stack_with, now)
        free = [row for row in due if not row.may_be_in_use]
        stays = [row for row in due if row.may_be_in_use], _without(free, _arns(_going(free, histories)))
        allowed = _arns(agreed.retire if agreed else free)
        retire = _going([row for row in free if row.arn in allowed], histories)
        left = _without(rows, _arns(retire))
        copy = _needed_copy(left, now)
        is_agreed = agreed is None or (copy and agreed.copy and agreed.copy.copy_of == copy.copy_of)
        if copy is None or not self._covers(copy.origin.owner.stack):
            return Prune(retire, *stays)
        if not is_agreed:
            return Prune([], *stays)
        held = [row.corrected for row in left if row.held_by]
        failed = set(wrong_revision.in_place_of(copy, [row.corrected for row in left], held, now))
        failed &= _arns(agreed.without_copy or ()) if agreed else failed
        is_enough = _needed_copy(_without(left, failed), now) is None
        return Prune(retire, *stays, copy, [row for row in left if row.arn in failed] if is_enough else None)

    def _due(
        self,
        rows: Sequence[Row],
        histories: Sequence[Sequence[ManagedRevision]],
        stack_with: Callable[[str], str],
        now: float,
    ) -> list[Row]:
        # Even with no retention, a revision stays with a current one that has its definition.
        loose = {
            each.arn for history in histories for each in retention.expired_without_owner(history, Retention(), now)
        }

        def is_due(row: Row) -> bool:
            if row.stack is None:
                return self.keep_last is not None and (row.may_be_in_use or not stack_with(row.arn))
            is_prunable = row.is_prunable(despite_retention=self.despite_retention)
            return is_prunable and row.arn in loose and self._covers(row.stack)

        return list(filter(is_due, rows[: -self.keep_last] if self.keep_last else rows))

    def _covers(self, stack: str) -> bool:
        return self.stacks is None or stack in self.stacks


def _going(free: Sequence[Row], histories: Sequence[Sequence[ManagedRevision]]) -> list[Row]:
    """The last one deployed goes last, if at all, so that a prune that is cut short leaves the name on no other."""
    arns, needed = _arns(free), set[str]()
    for history in histories:
        due = [each for each in history if each.arn in arns]
        needed |= _arns(due) - _arns(retention.sparing_the_last(history, due))
    last = {each.arn for each in map(retention.last_deployed, histories) if each}
    return sorted(_without(free, needed), key=lambda row: row.arn in last)


def _histories(rows: Sequence[Row]) -> list[list[ManagedRevision]]:
    by_stack: dict[str | None, list[ManagedRevision]] = {}
    for row in rows:
        if isinstance(row.corrected, ManagedRevision):
            by_stack.setdefault(row.stack, []).append(row.corrected)
    return [history for ours in by_stack.values() for history in retention.histories(ours).values()]


def _needed_copy(rows: Sequence[Row], now: float) -> Registration | None:
    return wrong_revision.needed_copy([row.corrected for row in rows], registrants_of(rows), now)


def _without(rows: Sequence[Row], arns: Collection[str]) -> list[Row]:
    return [row for row in rows if row.arn not in arns]


def _arns(revisions: Sequence[Row | Revision]) -> set[str]:
    return {each.arn for each in revisions}
