"""A Delete: of a revision that was replaced or rolled back, or of one whose stack is going."""

import time

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import decide, ownership, properties
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.executor import VISIBILITY, Executor
from cfn_rollout.runtime.job_definition.work import Outcome, Work
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Wait


def delete(batch: Batch, deletion: Context, state: Work | None) -> Outcome:
    executor = Executor(batch)
    if outcome := executor.resume(deletion, state):
        return outcome
    target = ownership.from_arn(deletion.event.physical_id)
    if target is None:
        return _sweep(executor, deletion)
    phase = deletion.stack.confirm().phase
    snapshot = executor.snapshot(deletion, [target.name], state)
    began = deletion.deadline.began
    unseen = phase == Phase.ROLLBACK and all(revision.arn != target.arn for revision in snapshot.revisions)
    if unseen and time.time() < min(began + VISIBILITY, deletion.deadline.work) and not batch.find([target.arn]):
        return Wait(Work(plan_again=True), f"Batch does not show {target.arn} yet.", began)
    if phase == Phase.FORWARD:
        decided = decide.supersede(snapshot, deletion.stack.deployed_id(deletion.event.logical_id))
    elif phase == Phase.ROLLBACK:
        decided = decide.roll_back(snapshot)
    else:
        decided = decide.delete_with_stack(snapshot, target.name, properties.retention_in(deletion.event.properties))
    may_uncover = phase != Phase.FORWARD and snapshot.is_name_shared
    return executor.apply(deletion, snapshot, decided, shared_name=target.name if may_uncover else None)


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
    return executor.apply(deletion, snapshot, decide.sweep(snapshot))
