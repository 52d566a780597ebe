"""What each event does to the revisions of a name. Pure: revisions in, a plan out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cfn_rollout.runtime.job_definition import by_name, ownership, retention
from cfn_rollout.runtime.job_definition.ownership import ManagedRevision, Origin, Retention, Standing, State
from cfn_rollout.runtime.job_definition.plan import Plan, Registration, Retag, retag
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot


@dataclass(frozen=True)
class Wanted:
    name: str
    input: str
    tags: Mapping[str, str]
    retention: Retention


def deploy(snapshot: RevisionSnapshot, wanted: Wanted) -> Plan:
    """A Create, or a forward Update."""
    current = snapshot.requested
    # Retain or a lost request has hidden their rollback from us.
    hidden = [r for r in snapshot.successors if current and r.origin.operation != snapshot.operation]
    if current and current.origin.input == wanted.input:
        retags = [*_failed(snapshot, hidden), *_retags(snapshot, current, wanted)]
        return by_name.mend(snapshot, Plan(retags, answer=current.arn), wanted.name)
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
        failed = _failed(snapshot, [r for r in hidden if r not in tries])
        retags = [*failed, *retag(winner, claim.tag()), *_retags(snapshot, winner, wanted)]
        return Plan(retags, None, duplicates, winner.arn)
    state = State(Standing.CURRENT, wanted.retention)
    tags = {**wanted.tags, **ownership.keys_tag(wanted.tags), **state.tag()}
    return Plan(_failed(snapshot, hidden), Registration(wanted.name, origin, tags))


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
    retags = [*_failed(snapshot, doubtful), *(_retags(snapshot, restored, wanted) if restored else ())]
    plan = Plan(retags, None, unreported, restored.arn if restored else snapshot.physical_id)
    requested = snapshot.requested
    return by_name.mend(snapshot, plan, requested.name, restored or requested) if requested else plan


def supersede(snapshot: RevisionSnapshot, deployed_id: str | None) -> Plan:
    """A Delete in cleanup: the revision was superseded, renamed or removed.

    `deployed_id` is the physical id that CloudFormation now shows for the resource.
    """
    target = snapshot.requested
    if target is None:
        return Plan()
    # CloudFormation holds one successor. Its duplicates go; tries of failed deploys never counted as deployed.
    successors = [r for r in snapshot.successors if r.arn not in snapshot.let_go]
    tries = [revision for revision in successors if revision.origin.is_duplicate_of(successors[-1].origin)]
    changes = {r.arn: _released(r, Standing.ROLLED_BACK, snapshot.now) for r in snapshot.successors if r not in tries}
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
    plan = _sparing(snapshot, plan, expired if governing and governing.state.retention.keep_while_in_use else [])
    deployed = ownership.from_arn(deployed_id)
    # A copy must not land on top of a successor that Batch does not list yet.
    is_unlisted = deployed and deployed.name == target.name and deployed.number > snapshot.newest_number(target.name)
    return plan if is_unlisted else by_name.mend(snapshot, plan, target.name)


def _sparing(snapshot: RevisionSnapshot, plan: Plan, guarded: Sequence[ManagedRevision]) -> Plan:
    """`guarded` are those of its revisions to deregister that stay if they are held."""
    if snapshot.holds is None:
        return Plan(plan.retags, search_for=guarded[0].name) if guarded else plan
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
        and r.arn not in snapshot.let_go
    ]
    # After a change of logical id the revision to restore is another resource's, so it is not the base.
    restored = next(
        (r for r in earlier if ownership.base_of(r.arn) == target.origin.base), earlier[-1] if earlier else None
    )
    if not target.is_current:
        plan = Plan(deregister=duplicates)
    elif target.origin.is_reused and restored is None and target.origin.base == ownership.base_of(None):
        # A retained resource has come back, and leaves again. Its revision was in use before this deploy.
        plan = Plan([Retag(target.arn, _released(target, Standing.RELEASED, snapshot.now).tag())], None, duplicates)
    elif target.origin.is_reused or (restored and target.state.retention.keep_on_rollback):
        plan = Plan(_failed(snapshot, [target]), None, duplicates)
    else:
        guarded = [target] if target.state.retention.keep_while_in_use else []
        plan = _sparing(snapshot, Plan(deregister=[target, *duplicates]), guarded)
        plan = replace(plan, retags=_failed(snapshot, plan.spared))
    return by_name.mend(snapshot, plan, target.name, restored)


def delete_with_stack(snapshot: RevisionSnapshot, name: str, policy: Retention) -> Plan:
    """What another resource governs is left to that one's Delete, which its DeletionPolicy may prevent."""
    target = snapshot.requested
    changes = {r.arn: _released(r, Standing.ROLLED_BACK, snapshot.now) for r in snapshot.successors if target}
    if target and target.is_current:
        changes[target.arn] = State(Standing.RELEASED, policy, int(snapshot.now))
    after = [replace(r, state=changes.get(r.arn, r.state)) for r in snapshot.ours]
    histories, due, guarded = [], [], []
    for resource, history in retention.histories(after).items():
        is_own = resource == snapshot.owner.resource
        if is_own or not any(each.is_current for each in history):
            its_policy = policy if is_own else retention.last_policy(history)
            is_kept_whole = its_policy.outlives_stack and len(history) > 1
            expired = [] if is_kept_whole else retention.expired_without_owner(history, its_policy, snapshot.now)
            histories.append(history)
            due += expired
            guarded += expired if policy.keep_while_in_use or its_policy.keep_while_in_use else []
    plan = _sparing(snapshot, Plan(deregister=due), guarded)
    going = plan.deregister
    for history in histories:
        going = retention.sparing_the_last(history, going)
    # The requested one goes last, so that the name never runs an earlier one.
    going = sorted(going, key=lambda r: (r.arn == snapshot.physical_id, r.number))
    staying = () if plan.search_for else changes.keys() - {r.arn for r in going}
    plan = replace(plan, retags=[Retag(arn, changes[arn].tag()) for arn in sorted(staying)], deregister=going)
    return by_name.mend(snapshot, plan, name)


def sweep(snapshot: RevisionSnapshot) -> Plan:
    """A Delete after a Create that never reported a revision."""
    return Plan(deregister=snapshot.unreported)


def _failed(snapshot: RevisionSnapshot, revisions: Sequence[ManagedRevision]) -> list[Retag]:
    return [Retag(each.arn, _released(each, Standing.ROLLED_BACK, snapshot.now).tag()) for each in revisions]


def _released(revision: ManagedRevision, standing: Standing, now: float) -> State:
    return State(standing, revision.state.retention, int(now))


def _retags(snapshot: RevisionSnapshot, revision: ManagedRevision, wanted: Wanted) -> list[Retag]:
    """Bring tags and policy up to date. Jobs submitted by name take their tags from the stand-in, if there is one."""
    tags = {**wanted.tags, **ownership.keys_tag(wanted.tags)}
    targets = [(revision, {**tags, **State(Standing.CURRENT, wanted.retention).tag()})]
    targets += [(stand_in, tags) for stand_in in by_name.copies_of(revision, snapshot.ours)[-1:]]
    return [
        change
        for target, put in targets
        for change in retag(target, put, [key for key in ownership.keys_we_set(target) if key not in put])
    ]
