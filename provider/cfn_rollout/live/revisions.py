"""A job definition's ACTIVE revisions, as a person needs to see them. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from cfn_rollout.live.revision_stacks import Holder
from cfn_rollout.runtime.job_definition import ownership, retention
from cfn_rollout.runtime.job_definition.batch import as_revision
from cfn_rollout.runtime.job_definition.images import images_of
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Standing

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
    holder: Holder

    def is_prunable(self, *, despite_retention: bool) -> bool:
        is_spared = self.holder.unsettled or (self.outlook.is_protected and not despite_retention)
        return self.outlook.is_released and not is_spared


def by_stack(described: Sequence[Mapping[str, Any]]) -> dict[str, list[ManagedRevision]]:
    revisions = [as_revision(each) for each in described]
    stacks = {managed.origin.owner.stack for managed in map(ownership.read, revisions) if managed}
    return {stack: ours for stack in stacks if (ours := ownership.owned_by(stack, revisions))}


def rows(described: Sequence[Mapping[str, Any]], holders: Mapping[str, Holder], now: float) -> list[Row]:
    """Of one name, oldest first. Retire them in that order too, so that a rolled-back one is never left on top."""
    ours: dict[str, tuple[Outlook, str | None, Holder]] = {
        arn: (outlook, stack, holders[stack])
        for stack, revisions in by_stack(described).items()
        for resource, history in retention.histories(revisions).items()
        for arn, outlook in _outlooks(resource, history, holders[stack], now)
    }
    foreign = Outlook("someone else's", "never touched"), None, Holder()
    listed = (
        Row(each.arn, each.name, each.number, list(dict.fromkeys(images_of(body))), *ours.get(each.arn, foreign))
        for each, body in zip(map(as_revision, described), described, strict=True)
    )
    return sorted(listed, key=lambda row: row.revision)


def _outlooks(
    resource: str, history: Sequence[ManagedRevision], holder: Holder, now: float
) -> Iterator[tuple[str, Outlook]]:
    held = ownership.from_arn(holder.held.get(resource))
    current = next((each for each in history if held and each.arn == held.arn), None)
    if holder.not_checked:
        # The tags are all there is. They never call a revision released that a resource holds.
        current = next((each for each in reversed(history) if each.is_current), None)
    policy = current.state.retention if current and current.is_current else None
    corrected = history if holder.not_checked else [_corrected(each, current, holder, now) for each in history]
    expired = {each.arn for each in retention.expired(corrected, policy, now)} if policy else set()
    for tagged, revision in zip(history, corrected, strict=True):
        if revision.arn in holder.held.values():
            outlook = Outlook("current", "kept while its stack holds it")
        elif importer := holder.imported_by.get(revision.arn):
            outlook = Outlook("current", f"kept while {importer} holds it")
        elif holder.unsettled or (holder.not_checked and tagged.is_current):
            outlook = _undecided(tagged, holder)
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
    revision: ManagedRevision, current: ManagedRevision | None, holder: Holder, now: float
) -> ManagedRevision:
    """With the state that it would have if its Delete had arrived."""
    if revision is current or not revision.is_current:
        return revision
    standing = Standing.ROLLED_BACK if current and revision.number > current.number else Standing.RELEASED
    released_at = int(holder.left_at.get(revision.arn, now))
    return replace(revision, state=replace(revision.state, standing=standing, released_at=released_at))


def _undecided(revision: ManagedRevision, holder: Holder) -> Outlook:
    text = f"kept while {holder.unsettled}" if holder.unsettled else "kept: its stack was not checked"
    if revision.is_current:
        return Outlook("undecided" if holder.unsettled else "current", text)
    return Outlook(_released_since(revision), text, is_released=True, is_protected=True)


def _under_policy(
    revision: ManagedRevision, policy: Retention, is_expired: bool, is_left_behind: bool, now: float
) -> tuple[str, bool]:
    """What becomes of it, and whether a bound covers it."""
    if policy.keep_last is None and policy.keep_for_days is None:
        return "kept: retention has no bound", False
    if is_expired:
        return "kept until pruned: outside retention" if is_left_behind else "retired with the next new revision", False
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
