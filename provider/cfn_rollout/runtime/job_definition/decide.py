"""What each event does to the revisions of a name. Pure: revisions in, a plan out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cfn_rollout.runtime.job_definition import ownership, retention
from cfn_rollout.runtime.job_definition.ownership import (
    ManagedRevision,
    Origin,
    Retention,
    Revision,
    Standing,
    State,
)
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot


@dataclass(frozen=True)
class Wanted:
    name: str
    input: str
    tags: Mapping[str, str]
    retention: Retention


@dataclass(frozen=True)
class Retag:
    arn: str
    put: Mapping[str, str]
    remove: Sequence[str] = ()


@dataclass(frozen=True)
class Registration:
    name: str
    # Its nonce is drawn when the call is made.
    origin: Origin
    tags: Mapping[str, str]
    # The revision to copy. Without one, the template's definition is registered.
    copy_of: str | None = None


@dataclass(frozen=True)
class Plan:
    """Applied in the order of these fields."""

    retags: Sequence[Retag] = ()
    register: Registration | None = None
    deregister: Sequence[ManagedRevision] = ()
    # The revision to answer with, unless it is the one being registered.
    answer: str | None = None
    # Something is due that must stay if it is held. Search, then decide again.
    needs_holds: bool = False
    spared: Sequence[ManagedRevision] = ()


def deploy(snapshot: RevisionSnapshot, wanted: Wanted) -> Plan:
    """A Create, or a forward Update."""
    current = snapshot.requested
    if current and current.origin.input == wanted.input:
        return Plan(_retags(snapshot, current, wanted), answer=current.arn)
    newest = snapshot.newest_number(wanted.name)
    origin = Origin(
        snapshot.owner, wanted.input, ownership.base_of(snapshot.physical_id), snapshot.operation, newest + 1, ""
    )
    # An earlier try may have got this far. One from a deploy that was never rolled back counts if it is still on top.
    tries = [
        r
        for r in snapshot.successors
        if r.origin.is_duplicate_of(origin) or (r.origin.input, r.number) == (wanted.input, newest)
    ]
    if tries:
        winner, *duplicates = tries
        is_reused = winner.origin.is_reused or winner.origin.operation != snapshot.operation
        claim = replace(winner.origin, number=winner.number, operation=snapshot.operation, is_reused=is_reused)
        return Plan([*_retag(winner, claim.tag()), *_retags(snapshot, winner, wanted)], None, duplicates, winner.arn)
    state = State(Standing.CURRENT, wanted.retention)
    tags = {**wanted.tags, **ownership.keys_tag(wanted.tags), **state.tag()}
    return Plan(register=Registration(wanted.name, origin, tags))


def restore(snapshot: RevisionSnapshot, wanted: Wanted) -> Plan:
    """A reverse Update. It registers no definition: the earlier revision was never let go."""
    matching = [revision for revision in snapshot.mine if revision.is_current and revision.origin.input == wanted.input]
    # When the request names the new revision, the one to go back to is the one that it replaced.
    replaced = snapshot.requested.origin.base if snapshot.requested else None
    near = [r for r in matching if r.arn == snapshot.physical_id or ownership.base_of(r.arn) == replaced]
    # After several attempts it lies further back.
    older = [r for r in [*near, *reversed(matching)] if not snapshot.is_from_this_deploy(r)]
    restored = next(iter([*older, *near]), None)
    unreported = snapshot.unreported
    # Whether an earlier deploy handed these out cannot be known, so they are treated as if it had.
    # A reported one gets its own Delete, and this request may be just a late duplicate of the one that made it.
    doubtful = [r for r in snapshot.successors if r not in unreported and r.arn not in snapshot.reported]
    plan = _withdraw(snapshot, doubtful, unreported, snapshot.requested)
    if restored is None:
        return replace(plan, answer=snapshot.physical_id)
    return replace(plan, retags=[*plan.retags, *_retags(snapshot, restored, wanted)], answer=restored.arn)


def supersede(snapshot: RevisionSnapshot, deployed_id: str | None) -> Plan:
    """A Delete in cleanup: the revision was superseded, renamed or removed.

    `deployed_id` is the physical id that CloudFormation now shows for the resource.
    """
    target = snapshot.requested
    if target is None:
        return Plan()
    # CloudFormation holds one successor. Its duplicates go; tries of failed deploys never counted as deployed.
    successors = snapshot.successors
    tries = [revision for revision in successors if revision.origin.is_duplicate_of(successors[-1].origin)]
    changes = {r.arn: _released(r, Standing.ROLLED_BACK, snapshot.now) for r in successors if r not in tries}
    if target.is_current:
        has_failed = snapshot.is_from_this_deploy(target) and not target.origin.is_reused
        changes[target.arn] = _released(target, Standing.ROLLED_BACK if has_failed else Standing.RELEASED, snapshot.now)

    # A Delete carries the old policy, and a revision whose cleanup was lost still shows one. Neither counts.
    if deployed_id not in (None, target.arn):
        governing = next((r for r in snapshot.mine if r.arn == deployed_id and r.is_current), None)
    elif tries:
        governing = tries[0] if tries[0].origin.operation == snapshot.operation else None
    elif governing := _heir(snapshot):
        last = next(r for r in reversed(snapshot.mine) if r.arn in changes or not r.is_current)
        changes[last.arn] = replace(changes.get(last.arn, last.state), successor=governing.origin.owner.resource)

    after = [replace(r, state=changes[r.arn]) if r.arn in changes else r for r in snapshot.ours if r not in tries[1:]]
    expired = []
    if governing:
        history = retention.histories(after).get(governing.origin.owner.resource, [])
        expired = retention.expired(history, governing.state.retention, snapshot.now)
    plan = Plan([Retag(arn, state.tag()) for arn, state in changes.items()], None, [*tries[1:], *expired])
    return _sparing(snapshot, plan, expired if governing and governing.state.retention.keep_while_in_use else [])


def _sparing(snapshot: RevisionSnapshot, plan: Plan, guarded: Sequence[ManagedRevision]) -> Plan:
    """`guarded` are those of its revisions to deregister that stay if they are held."""
    if snapshot.holds is None:
        return Plan(plan.retags, needs_holds=True) if guarded else plan
    spared = {r.arn: r for r in guarded if snapshot.holds.spares(r, r.state.released_at or snapshot.now)}
    return replace(plan, deregister=[r for r in plan.deregister if r.arn not in spared], spared=list(spared.values()))


def _heir(snapshot: RevisionSnapshot) -> ManagedRevision | None:
    """The revision of the one new logical id that took the name, in the deploy that removes this resource."""
    created = {
        r.origin.owner: r
        for r in snapshot.ours
        if r.is_current and r.origin.operation == snapshot.operation and r.origin.base == ownership.base_of(None)
    }
    return next(iter(created.values())) if len(created) == 1 and snapshot.owner not in created else None


def roll_back(snapshot: RevisionSnapshot) -> Plan:
    """A Delete in a rollback: the deploy that handed this revision out has failed."""
    target = snapshot.requested
    if target is None or target.state.standing is Standing.RELEASED:
        return Plan()
    duplicates = [r for r in snapshot.mine if r.is_current and r != target and r.origin.is_duplicate_of(target.origin)]
    earlier = [
        r
        for r in snapshot.ours
        if r.is_current
        and r.number < target.number
        and r.origin.operation != target.origin.operation
        and not snapshot.is_from_this_deploy(r)
    ]
    # After a change of logical id the revision to restore is another resource's, so it is not the base.
    restored = next(
        (r for r in earlier if ownership.base_of(r.arn) == target.origin.base), earlier[-1] if earlier else None
    )
    if target.is_current and target.origin.is_reused and restored is None:
        # A retained resource has come back, and leaves again. Its revision was in use before this deploy.
        return Plan([Retag(target.arn, _released(target, Standing.RELEASED, snapshot.now).tag())], None, duplicates)
    if target.is_current and not (restored and (target.state.retention.keep_on_rollback or target.origin.is_reused)):
        guarded = _sparing(snapshot, Plan(), [target] if target.state.retention.keep_while_in_use else [])
        if guarded.needs_holds:
            return guarded
        dropped = duplicates if guarded.spared else [target, *duplicates]
        return replace(_withdraw(snapshot, guarded.spared, dropped, restored), spared=guarded.spared)
    return _withdraw(snapshot, [target] if target.is_current else [], duplicates, restored)


def cover_failed_revision(snapshot: RevisionSnapshot) -> Plan:
    """A second look after a rollback. Two stacks that share a name may each have left the top to the other."""
    top = max(snapshot.revisions, key=lambda revision: revision.number, default=None)
    failed = _rolled_back(top) if top else None
    if failed is None:
        return Plan()
    held = [r for r in ownership.owned_by(failed.origin.owner.stack, snapshot.revisions) if r.is_current]
    restored = next((r for r in held if ownership.base_of(r.arn) == failed.origin.base), held[-1] if held else None)
    return Plan(register=_copy_on_top(snapshot, restored)) if restored else Plan()


def delete_with_stack(snapshot: RevisionSnapshot, keeps_while_in_use: bool) -> Plan:
    """What another resource governs is left to that one's Delete, which its DeletionPolicy may prevent."""
    earlier = [
        revision
        for resource, history in retention.histories(snapshot.ours).items()
        if resource == snapshot.owner.resource or not any(each.is_current for each in history)
        for revision in history
        if not revision.is_current
    ]
    earlier.sort(key=lambda revision: revision.number)
    # An earlier try may have got as far as the revision itself.
    due = [*earlier, *snapshot.unreported, snapshot.requested] if snapshot.requested else earlier
    guarded = [
        r
        for r in due
        if keeps_while_in_use or (r.origin.owner != snapshot.owner and r.state.retention.keep_while_in_use)
    ]
    plan = _sparing(snapshot, Plan(deregister=due), guarded)
    released = (Retag(r.arn, _released(r, Standing.RELEASED, snapshot.now).tag()) for r in plan.spared if r.is_current)
    return replace(plan, retags=list(released))


def sweep(snapshot: RevisionSnapshot) -> Plan:
    """A Delete after a Create that never reported a revision."""
    return Plan(deregister=snapshot.unreported)


def _withdraw(
    snapshot: RevisionSnapshot,
    keep: Sequence[ManagedRevision],
    drop: Sequence[ManagedRevision],
    restored: ManagedRevision | None,
) -> Plan:
    """Take revisions of a failed deploy out of use, and see that callers by name get `restored`."""
    retags = [Retag(revision.arn, _released(revision, Standing.ROLLED_BACK, snapshot.now).tag()) for revision in keep]
    if restored is None:
        return Plan(retags, None, drop)
    dropped = {revision.arn for revision in drop}
    top = max(
        (r for r in snapshot.revisions if r.name == restored.name and r.arn not in dropped), key=lambda r: r.number
    )
    if not (_rolled_back(top) or any(top.arn == r.arn for r in keep)):
        copies = [r for r in _stand_ins(snapshot, restored) if r.origin.operation == snapshot.operation]
        retags += [retag for r in copies[:1] for retag in _retag(r, replace(r.origin, number=r.number).tag())]
        return Plan(retags, None, [*drop, *copies[1:]])
    return Plan(retags, _copy_on_top(snapshot, restored), drop)


def _rolled_back(revision: Revision) -> ManagedRevision | None:
    """Whichever stack's it is."""
    managed = ownership.read(Revision(revision.arn, revision.name, revision.number, revision.tags))
    return managed if managed and managed.state.standing is Standing.ROLLED_BACK else None


def _copy_on_top(snapshot: RevisionSnapshot, restored: ManagedRevision) -> Registration:
    number, base = snapshot.newest_number(restored.name) + 1, ownership.base_of(restored.arn)
    origin = replace(restored.origin, base=base, operation=snapshot.operation, number=number, is_reused=False)
    tags = {
        **ownership.user_tags(restored),
        **ownership.keys_tag(ownership.keys_we_set(restored)),
        **_released(restored, Standing.STAND_IN, snapshot.now).tag(),
    }
    return Registration(restored.name, origin, tags, copy_of=restored.arn)


def _stand_ins(snapshot: RevisionSnapshot, revision: ManagedRevision) -> list[ManagedRevision]:
    base = ownership.base_of(revision.arn)
    return [r for r in snapshot.ours if r.state.standing is Standing.STAND_IN and r.origin.base == base]


def _released(revision: ManagedRevision, standing: Standing, now: float) -> State:
    return State(standing, revision.state.retention, int(now))


def _retags(snapshot: RevisionSnapshot, revision: ManagedRevision, wanted: Wanted) -> list[Retag]:
    """Bring tags and policy up to date. Jobs submitted by name take their tags from the stand-in, if there is one."""
    tags = {**wanted.tags, **ownership.keys_tag(wanted.tags)}
    targets = [(revision, {**tags, **State(Standing.CURRENT, wanted.retention).tag()})]
    targets += [(stand_in, tags) for stand_in in _stand_ins(snapshot, revision)[-1:]]
    return [
        retag
        for target, put in targets
        for retag in _retag(target, put, [key for key in ownership.keys_we_set(target) if key not in put])
    ]


def _retag(revision: Revision, put: Mapping[str, str], remove: Sequence[str] = ()) -> list[Retag]:
    changed = {key: value for key, value in put.items() if revision.tags.get(key) != value}
    return [Retag(revision.arn, changed, remove)] if changed or remove else []
