"""A job definition's ACTIVE revisions, as a person needs to see them. Pure."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from cfn_rollout.live import revision_standings, wrong_revision
from cfn_rollout.live.revision_needs import needs_of
from cfn_rollout.live.revision_stacks import Registrant
from cfn_rollout.live.wrong_revision import WrongRevision
from cfn_rollout.runtime.job_definition import ownership, retention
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
    # A plain --prune spares it, as its resource's retention still covers it, or may.
    is_protected: bool = False
    # Still tagged as held, so the provider will never retire it.
    is_left_behind: bool = False


@dataclass(frozen=True)
class Row:
    # With the state that CloudFormation bears out.
    corrected: Revision
    images: Sequence[str]
    outlook: Outlook
    # The uuid of the stack that registered it, and what became of that. Neither for someone else's revision.
    stack: str | None
    registrant: Registrant
    # The roles and secrets that its jobs need.
    needs: Sequence[str] = ()
    # On the newest, if the name ought to run another.
    wrong_revision: WrongRevision | None = None
    held_by: Sequence[str] = ()
    # Held, or not known to be free.
    may_be_in_use: bool = False

    @property
    def arn(self) -> str:
        return self.corrected.arn

    @property
    def name(self) -> str:
        return self.corrected.name

    @property
    def revision(self) -> int:
        return self.corrected.number

    def with_holds(self, holds: Holds) -> "Row":
        revision = self.corrected
        released_at = revision.state.released_at if isinstance(revision, ManagedRevision) else None
        return replace(self, held_by=holds.of(revision), may_be_in_use=holds.spares(revision, released_at))

    def is_prunable(self, *, despite_retention: bool) -> bool:
        is_spared = self.registrant.unsettled or (self.outlook.is_protected and not despite_retention)
        return self.outlook.is_released and not is_spared


def rows(described: Sequence[Mapping[str, Any]], registrants: Mapping[str, Registrant], now: float) -> list[Row]:
    """Of one name, oldest first."""
    ours: dict[str, tuple[Outlook, str | None, Registrant]] = {
        arn: (outlook, stack, registrants[stack])
        for stack, resource, history in revision_standings.histories(described)
        for arn, outlook in _outlooks(resource, history, registrants[stack], now)
    }
    foreign = Outlook("someone else's", "never touched"), None, Registrant()
    bodies = {each["jobDefinitionArn"]: each for each in described}
    revisions = revision_standings.of_name(described, registrants, now)
    wrong = wrong_revision.find(revisions, registrants, now)
    return [
        Row(
            each,
            list(dict.fromkeys(images_of(bodies[each.arn]))),
            *ours.get(each.arn, foreign),
            needs_of(bodies[each.arn]),
            wrong if each is revisions[-1] else None,
        )
        for each in revisions
    ]


def registrants_of(listed: Sequence[Row]) -> dict[str, Registrant]:
    return {row.stack: row.registrant for row in listed if row.stack}


def _outlooks(
    resource: str, history: Sequence[ManagedRevision], registrant: Registrant, now: float
) -> Iterator[tuple[str, Outlook]]:
    held = ownership.from_arn(registrant.held.get(resource))
    current = next((each for each in history if held and each.arn == held.arn), None)
    if registrant.not_checked:
        # The tags are all there is. They never call a revision released that a resource holds.
        current = next((each for each in reversed(history) if each.is_current), None)
    corrected = revision_standings.corrected(history, registrant, now)
    if current and current.is_current:
        reasons = _under_policy(corrected, current.state.retention, {r.arn for r in history if r.is_current}, now)
    elif held and held.name == history[0].name:
        # The revision that carries the policy was deregistered, or lost its tags.
        reasons = {each.arn: ("kept: its resource's retention cannot be read", True) for each in history}
    else:
        reasons = _without_owner(
            corrected, "its resource has another name now" if held else "its resource is gone", now
        )
    for tagged in history:
        if tagged.arn in registrant.held.values():
            outlook = Outlook("current", "kept while its stack holds it")
        elif importer := registrant.imported_by.get(tagged.arn):
            outlook = Outlook("current", f"kept while {importer} holds it")
        elif registrant.unsettled or (registrant.not_checked and tagged.is_current):
            outlook = _undecided(tagged, registrant)
        else:
            state = "left behind" if tagged.is_current else _released_since(tagged)
            text, is_protected = reasons[tagged.arn]
            outlook = Outlook(state, text, True, is_protected, tagged.is_current)
        yield tagged.arn, outlook


def _undecided(revision: ManagedRevision, registrant: Registrant) -> Outlook:
    text = f"kept while {registrant.unsettled}" if registrant.unsettled else "kept: its stack was not checked"
    if revision.is_current:
        return Outlook("undecided" if registrant.unsettled else "current", text)
    return Outlook(_released_since(revision), text, is_released=True, is_protected=True)


def _under_policy(
    history: Sequence[ManagedRevision], policy: Retention, left_behind: Collection[str], now: float
) -> dict[str, tuple[str, bool]]:
    """By ARN, what becomes of each, and whether a bound covers it."""
    expired = {each.arn for each in retention.expired(history, policy, now)}
    newest = {each.origin.input: each for each in history if each.arn not in expired}

    def reason(revision: ManagedRevision) -> tuple[str, bool]:
        if policy.keep_last is None and policy.keep_for_days is None:
            return "kept: retention has no bound", False
        if revision.arn in expired:
            due = "retired with the next new revision" + ", unless in use" * policy.keep_while_in_use
            return "kept until pruned: outside retention" if revision.arn in left_behind else due, False
        if text := _for_days_or_twin(revision, policy, newest, now):
            return text, True
        if revision.state.standing is Standing.RELEASED:
            return f"kept while among the last {policy.keep_last}", True
        return "kept while an older revision is", True

    return {each.arn: reason(each) for each in history}


def _without_owner(history: Sequence[ManagedRevision], why: str, now: float) -> dict[str, tuple[str, bool]]:
    policy = retention.last_policy(history)
    due = retention.expired_without_owner(history, policy, now)
    going = {each.arn for each in retention.sparing_the_last(history, due)}
    newest = {each.origin.input: each for each in history if each.arn not in going}

    def reason(revision: ManagedRevision) -> tuple[str, bool]:
        if revision.arn in going:
            return f"kept until pruned: {why}", False
        return _for_days_or_twin(revision, policy, newest, now) or "kept for the name while another revision is", True

    return {each.arn: reason(each) for each in history}


def _for_days_or_twin(
    revision: ManagedRevision, policy: Retention, newest: Mapping[str, ManagedRevision], now: float
) -> str:
    """`newest` is the newest revision that stays, of each definition."""
    if (until := retention.kept_until(revision, policy) or 0) > now:
        return f"kept until at least {_date(until)}"
    twin = newest[revision.origin.input]
    return f"kept with {twin.number}, which has the same definition" if twin is not revision else ""


def _released_since(revision: ManagedRevision) -> str:
    return f"{_STATES[revision.state.standing]} since {_date(revision.state.released_at or 0)}"


def _date(moment: float) -> str:
    # KeepForDays may reach past the year 9999.
    return datetime.fromtimestamp(min(moment, 253_402_300_799), UTC).strftime("%Y-%m-%d %H:%M UTC")
