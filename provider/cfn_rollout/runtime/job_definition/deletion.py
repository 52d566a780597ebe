"""A Delete: of a revision that was replaced or rolled back, or of one whose stack is going."""

import time
from dataclasses import replace

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import (
    decide,
    holders,
    ownership,
    properties,
    shared_search,
)
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.decide import Plan
from cfn_rollout.runtime.job_definition.executor import VISIBILITY, Executor
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.work import Outcome, Work
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Proceed, Wait

_MOST_LOGGED = 100


def delete(batch: Batch, deletion: Context, state: Work | None) -> Outcome:
    executor = Executor(batch)
    if state and state.search:
        return _search(deletion, state.search)
    if state and state.is_planned:
        return executor.carry_on(deletion, state)
    target = ownership.from_arn(deletion.event.physical_id)
    if target is None:
        return _sweep(executor, deletion)
    phase = deletion.stack.confirm().phase
    snapshot = replace(executor.snapshot(deletion, [target.name]), holds=state.holds if state else None)
    began = deletion.deadline.began
    unseen = phase == Phase.ROLLBACK and all(revision.arn != target.arn for revision in snapshot.revisions)
    if unseen and time.time() < min(began + VISIBILITY, deletion.deadline.work) and not batch.find([target.arn]):
        return Wait(Work(plan_again=True), f"Batch does not show {target.arn} yet.", began)
    if phase == Phase.FORWARD:
        decided = decide.supersede(snapshot, deletion.stack.deployed_id(deletion.event.logical_id))
    elif phase == Phase.ROLLBACK:
        decided = decide.roll_back(snapshot)
    else:
        decided = decide.delete_with_stack(snapshot, properties.keeps_while_in_use(deletion.event.properties))
    may_uncover = phase != Phase.FORWARD and snapshot.is_name_shared
    work = executor.apply(deletion, decided, shared_name=target.name if may_uncover else None).state
    if decided.needs_holds:
        return Proceed(Work(plan_again=True, search=shared_search.Wanted(target.name)))
    return Proceed(replace(work, warnings=_report_spared(deletion, decided, snapshot.holds)))


def _sweep(executor: Executor, deletion: Context) -> Outcome:
    """The id is not one of ours, but the Create behind it may have registered before it died."""
    event = deletion.event
    name = properties.name_in(event.properties, event.stack_id, event.logical_id)
    try:
        # In cleanup, a second Create of the same logical id has succeeded, and its revision must stay.
        if name is None or deletion.stack.confirm().phase == Phase.FORWARD:
            return Done()
        snapshot = executor.snapshot(deletion, [name])
    except ClientError as error:
        if aws.is_transient(error):
            raise
        # What stops us from looking will have stopped the Create too.
        return Done(note=f"Did not look for leftovers: {aws.describe_error(error)}")
    return executor.apply(deletion, decide.sweep(snapshot))


def _search(deletion: Context, wanted: shared_search.Wanted) -> Outcome:
    found = shared_search.advance(deletion, wanted)
    if isinstance(found, Holds):
        return Proceed(Work(plan_again=True, holds=found))
    work, note = Work(plan_again=True, search=found), f"Looking for what holds the revisions of {found.name}."
    return Wait(work, note, deletion.deadline.began, shared_search.LONGEST_PAUSE) if found == wanted else Proceed(work)


def _report_spared(deletion: Context, decided: Plan, holds: Holds | None) -> tuple[str, ...]:
    """Logs what stays, and returns the warning if that is for want of knowing."""
    if not (holds and decided.spared):
        return ()
    held_by = {revision.arn: holders.in_words(holds.of(revision)) for revision in decided.spared[:_MOST_LOGGED]}
    warning = holds.failure and f"Nothing was retired, since the search for holders failed: {holds.failure}"
    log(
        "Kept while in use",
        resource=deletion.event.logical_id,
        stack=deletion.event.stack_id,
        held_by=held_by,
        warnings=warning,
    )
    return (warning,) if warning else ()
