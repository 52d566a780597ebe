"""A job definition's ACTIVE revisions, as a person needs to see them. Pure."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cfn_rollout.runtime.job_definition import ownership, retention
from cfn_rollout.runtime.job_definition.batch import as_revision
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Retention, Standing

_STATES = {Standing.RELEASED: "released", Standing.ROLLED_BACK: "rolled back", Standing.STAND_IN: "rollback copy"}


@dataclass(frozen=True)
class Outlook:
    state: str
    text: str
    is_released: bool = False
    # A bound in the retention of a deployed resource still covers it.
    is_protected: bool = False


@dataclass(frozen=True)
class Row:
    arn: str
    revision: int
    image: str
    outlook: Outlook


def rows(described: Sequence[Mapping[str, Any]], now: float) -> list[Row]:
    """Oldest first. Retire them in that order too, so that a rolled-back revision is never left on top."""
    revisions = [as_revision(each) for each in described]
    outlooks: dict[str, Outlook] = {}
    for stack in {managed.origin.owner.stack for managed in map(ownership.read, revisions) if managed}:
        for history in retention.histories(ownership.owned_by(stack, revisions)).values():
            policy = next((each.state.retention for each in reversed(history) if each.is_current), None)
            expired = {each.arn for each in retention.expired(history, policy, now)} if policy else set()
            outlooks |= {each.arn: _outlook(each, policy, each.arn in expired, now) for each in history}
    foreign = Outlook("someone else's", "never touched")
    listed = (
        Row(each.arn, each.number, first_image(body), outlooks.get(each.arn, foreign))
        for each, body in zip(revisions, described, strict=True)
    )
    return sorted(listed, key=lambda row: row.revision)


def first_image(definition: Mapping[str, Any]) -> str:
    body = {key: value for key, value in definition.items() if key.endswith("Properties")}
    _, found, rest = json.dumps(body).partition('"image": ')
    return str(json.JSONDecoder().raw_decode(rest)[0]) if found else ""


def _outlook(revision: ManagedRevision, policy: Retention | None, is_expired: bool, now: float) -> Outlook:
    if revision.is_current:
        return Outlook("current", "kept while its stack holds it")
    state = f"{_STATES[revision.state.standing]} since {_date(revision.state.released_at or 0)}"
    if policy is None:
        return Outlook(state, "kept until pruned: its resource is gone", is_released=True)
    if policy.keep_last is None and policy.keep_for_days is None:
        return Outlook(state, "kept: retention has no bound", is_released=True)
    if is_expired:
        return Outlook(state, "retired with the next new revision", is_released=True)
    until = retention.kept_until(revision, policy) or 0
    if until > now:
        outlook = f"kept until at least {_date(until)}"
    elif revision.state.standing is Standing.RELEASED:
        outlook = f"kept while among the last {policy.keep_last}"
    else:
        outlook = "kept while an older revision is"
    return Outlook(state, outlook, is_released=True, is_protected=True)


def _date(moment: float) -> str:
    # KeepForDays may reach past the year 9999.
    return datetime.fromtimestamp(min(moment, 253_402_300_799), UTC).strftime("%Y-%m-%d %H:%M UTC")
