"""A job definition's ACTIVE revisions, as a person needs to see them. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from cfn_rollout.live.revision_needs import needs_of
from cfn_rollout.live.revision_stacks import Registrant
from cfn_rollout.runtime.job_definition import ownership, retention
from cfn_rollout.runtime.job_definition.batch import as_revision
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.images import images_of
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Revision, Standing

_STATES = {Standing.RELEASED: "released", Standing.ROLLED_BACK: "rolled back", Standing.STAND_IN: "rollback copy"}


@dataclass(frozen=True)
class Outlook:
    state: str
    text: str
    # No resource holds it, as far as is known.
    is_released: bool = False
    # A plain --prune spares it, as a bound in the retention of a deployed resource still covers it, or may.
    is_protected: bool = False
    # Still tagged as held, so the provider will never retire it.
    is_left_behind: bool = False


@dataclass(frozen=True)
class Row:
    arn: str
    name: str
    revision: int
    images: Sequence[str]
    outlook: Outlook
    # The uuid of the stack that registered it, and what became of that. Neither for someone else's revision.
    stack: str | None
    registrant: Registrant
    # The roles and secrets that its jobs need.
    needs: Sequence[str] = ()
    released_at: float | None = None
    held_by: Sequence[str] = ()
    # Held, or not known to be free.
    may_be_in_use: bool = False

    @property
    def is_unmanaged(self) -> bool:
        return self.stack is None

    def with_holds(self, holds: Holds) -> "Row":
        revision = Revision(self.arn, self.name, self.revision)
        return replace(self, held_by=holds.of(revision), may_be_in_use=holds.spares(revision, self.released_at))

    def is_prunable(self, *, despite_retention: bool) -> bool:
        is_spared = self.registrant.unsettled or (self.outlook.is_protected and not despite_retention)
        return self.outlook.is_released and not is_spared


def by_stack(described: Sequence[Mapping[str, Any]]) -> dict[str, list[ManagedRevision]]:
    revisions = [as_revision(each) for each in described]
    stacks = {managed.origin.owner.stack for managed in map(ownership.read, revisions) if managed}
    return {stack: ours for stack in stacks if (ours := ownership.owned_by(stack, revisions))}


def rows(described: Sequence[Mapping[str, Any]], registrants: Mapping[str, Registrant], now: float) -> list[Row]:
    """Of one name, oldest first. Retire them in that order too, so that a rolled-back one is never left on top."""
    ours: dict[str, tuple[Outlook, str | None, Registrant]] = {
        arn: (outlook, stack, registrants[stack])
        for stack, revisions in by_stack(described).items()
        for resource, history in retention.histories(revisions).items()
        for arn, outlook in _outlooks(resource, history, registrants[stack], now)
    }
    foreign = Outlook("someone else's", "never touched"), None, Registrant()
    listed = []
    for each, body in zip(map(as_revision, described), described, strict=True):
        outlook, stack, registrant = ours.get(each.arn, foreign)
        managed = ownership.read(each)
        released_at = (managed.state.released_at if managed else None) or registrant.left_at.get(each.arn)
        images = list(dict.fromkeys(images_of(body)))
        listed.append(
            Row(each.arn, each.name, each.number, images, outlook, stack, registrant, needs_of(body), released_at)
        )
    return sorted(listed, key=lambda row: row.revision)


def _outlooks(
    resource: str, history: Sequence[ManagedRevision], registrant: Registrant, now: float
) -> Iterator[tuple[str, Outlook]]:
    held = ownership.from_arn(registrant.held.get(resource))
    current = next((each for each in history if held and each.arn == held.arn), None)
    if registrant.not_checked:
        # The tags are all there is. They never call a revision released that a resource holds.
        current = next((each for each in reversed(history) if each.is_current), None)
    policy = current.state.retention if current and current.is_current else None
    corrected = history if registrant.not_checked else [_corrected(each, current, registrant, now) for each in history]
    expired = {each.arn for each in retention.expired(corrected, policy, now)} if policy else set()
    for tagged, revision in zip(history, corrected, strict=True):
        if revision.arn in registrant.held.values():
            outlook = Outlook("current", "kept while its stack holds it")
        elif importer := registrant.imported_by.get(revision.arn):
            outlook = Outlook("current", f"kept while {importer} holds it")
        elif registrant.unsettled or (registrant.not_checked and tagged.is_current):
            outlook = _undecided(tagged, registrant)
        else:
            state = "left behind" if tagged.is_current else _released_since(tagged)
            if policy:
                text, is_protected = _under_policy(revision, policy, revision.arn in expired, tagged.is_current, now)
            elif held and held.name == revision.name:
                # The revision that carries the policy was deregistered, or lost its tags.
                text, is_protected = "kept: its resource's retention cannot be read", True
            else:
                reason = "its resource has another name now" if held else "its resource is gone"
                text, is_protected = f"kept until pruned: {reason}", False
            outlook = Outlook(state, text, True, is_protected, tagged.is_current)
        yield revision.arn, outlook


def _corrected(
    revision: ManagedRevision, current: ManagedRevision | None, registrant: Registrant, now: float
) -> ManagedRevision:
    """With the state that it would have if its Delete had arrived."""
    if revision is current or not revision.is_current:
        return revision
    standing = Standing.ROLLED_BACK if current and revision.number > current.number else Standing.RELEASED
    released_at = int(registrant.left_at.get(revision.arn, now))
    return replace(revision, state=replace(revision.state, standing=standing, released_at=released_at))


def _undecided(revision: ManagedRevision, registrant: Registrant) -> Outlook:
    text = f"kept while {registrant.unsettled}" if registrant.unsettled else "kept: its stack was not checked"
    if revision.is_current:
        return Outlook("undecided" if registrant.unsettled else "current", text)
    return Outlook(_released_since(revision), text, is_released=True, is_protected=True)


def _under_policy(
    revision: ManagedRevision, policy: Retention, is_expired: bool, is_left_behind: bool, now: float
) -> tuple[str, bool]:
    """What becomes of it, and whether a bound covers it."""
    if policy.keep_last is None and policy.keep_for_days is None:
        return "kept: retention has no bound", False
    if is_expired:
        due = "retired with the next new revision" + ", unless in use" * policy.keep_while_in_use
        return "kept until pruned: outside retention" if is_left_behind else due, False
    until = retention.kept_until(revision, policy) or 0
    if until > now:
        return f"kept until at least {_date(until)}", True
    if revision.state.standing is Standing.RELEASED:
        return f"kept while among the last {policy.keep_last}", True
    return "kept while an older revision is", True


def _released_since(revision: ManagedRevision) -> str:
    return f"{_STATES[revision.state.standing]} since {_date(revision.state.released_at or 0)}"


def _date(moment: float) -> str:
    # KeepForDays may reach past the year 9999.
    return datetime.fromtimestamp(min(moment, 253_402_300_799), UTC).strftime("%Y-%m-%d %H:%M UTC")
