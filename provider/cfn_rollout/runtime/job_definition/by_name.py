"""A job that names no revision runs the newest. That has to be code that a stack holds, or last held. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from cfn_rollout.runtime.job_definition import ownership
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Revision, Standing, State
from cfn_rollout.runtime.job_definition.plan import Plan, Registration, retag
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot


def mend(snapshot: RevisionSnapshot, plan: Plan, name: str, restored: ManagedRevision | None = None) -> Plan:
    """Adds what the name needs once the plan is applied. `restored` is the revision that a rollback goes back to."""
    if plan.search_for:
        return plan
    left = sorted((r for r in plan.leaves(snapshot.revisions) if r.name == name), key=lambda r: r.number)
    managed = ownership.of_any_stack(left, snapshot.operation)
    # Whoever registers by hand wants that to run.
    if not managed or managed[-1].arn != left[-1].arn:
        return plan
    held = [*_held(snapshot, managed), *(r for r in managed if restored and r.arn == restored.arn)]
    last = [r for r in managed if r.arn == snapshot.physical_id and r.state.standing is Standing.RELEASED]
    source = _to_put_on_top(managed, held or last, restored)
    if source is None:
        return _without_spare_copies(snapshot, plan, managed, restored) if restored else plan
    if not snapshot.copy_refusal:
        return replace(plan, register=copy_of(source, left[-1].number + 1, snapshot.operation, snapshot.now))
    return _uncovering(snapshot, plan, source, left)


def copy_of(source: ManagedRevision, number: int, operation: str, now: float) -> Registration:
    origin = replace(source.origin, base=ownership.base_of(source.arn), operation=operation, number=number)
    tags = {
        **ownership.user_tags(source),
        **ownership.keys_tag(ownership.keys_we_set(source)),
        **State(Standing.STAND_IN, source.state.retention, int(now)).tag(),
    }
    return Registration(source.name, replace(origin, is_reused=False), tags, copy_of=source.arn)


def copies_of(revision: ManagedRevision, among: Sequence[ManagedRevision]) -> list[ManagedRevision]:
    base = ownership.base_of(revision.arn)
    return [r for r in among if r.state.standing is Standing.STAND_IN and r.origin.base == base]


def _held(snapshot: RevisionSnapshot, managed: Sequence[ManagedRevision]) -> list[ManagedRevision]:
    """Oldest first. Of one resource only the newest counts: Retain or a lost request leaves others marked so."""
    newest = {r.origin.owner: r for r in managed if r.was_deployed and r.arn not in snapshot.let_go}
    return sorted((r for r in newest.values() if r.is_current), key=lambda r: r.number)


def _to_put_on_top(
    managed: Sequence[ManagedRevision], held: Sequence[ManagedRevision], restored: ManagedRevision | None
) -> ManagedRevision | None:
    top = managed[-1]
    has_failed = top.state.standing is Standing.ROLLED_BACK
    if not has_failed and any(r.origin.input == top.origin.input for r in held):
        return None
    of_its_stack = [r for r in held if r.origin.owner.stack == top.origin.owner.stack]
    best_last = [
        *(r for r in managed if has_failed and r.was_deployed),
        *held,
        *of_its_stack,
        *(r for r in of_its_stack if ownership.base_of(r.arn) == top.origin.base),
        *(r for r in held if restored and r.arn == restored.arn),
    ]
    return best_last[-1] if best_last else None


def _without_spare_copies(
    snapshot: RevisionSnapshot, plan: Plan, managed: Sequence[ManagedRevision], restored: ManagedRevision
) -> Plan:
    """An earlier try may have died before it saw whether its copy was the only one."""
    copies = [r for r in copies_of(restored, managed) if r.origin.operation == snapshot.operation]
    confirming = (change for r in copies[:1] for change in retag(r, r.confirming_tag()))
    return replace(plan, retags=[*plan.retags, *confirming], deregister=[*plan.deregister, *copies[1:]])


def _uncovering(snapshot: RevisionSnapshot, plan: Plan, source: ManagedRevision, left: Sequence[Revision]) -> Plan:
    """With no copy to be had, the failed revisions on top go, whatever their KeepForDays."""
    own = ownership.owned_by(snapshot.owner.stack, left, snapshot.operation)
    rolled_back = {r.arn: r for r in own if r.state.standing is Standing.ROLLED_BACK}
    failed = [rolled_back[r.arn] for r in takewhile(lambda r: r.arn in rolled_back, reversed(left))]
    guarded, holds = [r for r in failed if r.state.retention.keep_while_in_use], snapshot.holds
    if guarded and holds is None:
        return Plan(plan.retags, search_for=source.name)
    # An execution that is too new to be listed is no reason to leave the name on failed code.
    spared = [r for r in guarded if holds and holds.spares(r, released_at=None)]
    retired = list(takewhile(lambda r: r not in spared, failed))
    top = left[-1 - len(retired)]
    warning = f"No copy of {source.name}:{source.number} could be registered: {snapshot.copy_refusal}"
    warning += "".join(f" So the failed revision {r.number} was retired." for r in retired)
    if top.arn != source.arn and top.arn not in (r.arn for r in copies_of(source, own)):
        warning += f" Jobs that are submitted by name get revision {top.number}."
    return replace(plan, deregister=[*plan.deregister, *retired], spared=[*plan.spared, *spared], warnings=(warning,))
