"""Custom::JobDefinitionRevision: observe, plan, apply."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import (
    constraints,
    decide,
    duplicates,
    holder_search,
    holders,
    ownership,
    properties,
    shared_search,
)
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.decide import Plan, Registration, Wanted
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.ownership import Revision
from cfn_rollout.runtime.job_definition.properties import Properties
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Request, Wait
from cfn_rollout.runtime.records import stored_as
from cfn_rollout.runtime.resource_types import JOB_DEFINITION

ATTRIBUTES = ("JobDefinitionArn", "JobDefinitionName", "Revision", "UnversionedArn")

# How long a fresh revision may stay unseen by Describe.
_VISIBILITY = 30
_RETIRED_PER_STEP = 10
_MOST_LOGGED = 100
# Keeps the waiter's payload well under its 256 KiB. A longer list is worked off in rounds.
_MOST_TO_DEREGISTER = 15_000


@dataclass(frozen=True)
class Fresh:
    arn: str
    expected: int
    at: float


@dataclass(frozen=True)
class ToDeregister:
    unversioned_arn: str
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Work:
    """What is left of a plan."""

    answer: str | None = None
    fresh: Fresh | None = None
    to_deregister: tuple[ToDeregister, ...] = field(default=(), metadata=stored_as("doomed"))
    plan_again: bool = False
    # A name that other stacks use too, whose newest revision is looked at once more when ours have gone.
    shared_name: str | None = None
    search: shared_search.Wanted | None = None
    holds: Holds | None = None
    warnings: tuple[str, ...] = ()


Outcome = Done | Proceed[Work] | Wait[Work]


class JobDefinitionRevision:
    state_type = Work
    # Each of two deliveries may have registered, and the loser has its own revision to take back.
    needs_lock = False

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return properties.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> None:
        return None

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        return replace(_done(context.event.physical_id), note=warning)

    def is_watching(self, context: Context, state: Work | None) -> bool:
        return False

    def expire(self, request: Request[Properties], state: Work | None) -> None:
        return None

    def reconcile(self, request: Request[Properties], state: Work | None) -> Outcome:
        if state and (state.fresh or state.to_deregister or not state.plan_again):
            return self._carry_on(request, state)
        event, given = request.event, request.properties
        rollback = request.stack.confirm().is_rollback
        name = given.name or properties.generated_name(event.stack_id, event.logical_id)
        tags = (
            given.tags
            if rollback and _too_many_tags(request)
            else properties.merged_tags(request.stack.tags(), given.tags)
        )
        wanted = Wanted(name, given.input_hash(name), tags, given.retention)
        if not rollback:
            if given.retention.keep_while_in_use and not (
                request.previous and request.previous.retention.keep_while_in_use
            ):
                _require_rights_to_search()
            decided = decide.deploy(self._snapshot(request, [name]), wanted)
            # Only before a Register: what Batch took once needs no judging.
            if decided.register and (
                refused := [each for each in constraints.of_definition(given.definition) if each.certain]
            ):
                raise Invalid(refused)
            return self._apply(request, decided, given.definition)
        failed_name = properties.name_in(event.old_properties or {}, event.stack_id, event.logical_id)
        # After several attempts, the physical id may be under a third name.
        requested = ownership.from_arn(event.physical_id)
        snapshot = self._snapshot(request, [name, failed_name, requested.name if requested else None])
        return self._apply(
            request, decide.restore(snapshot, wanted), shared_name=name if snapshot.is_name_shared else None
        )

    def delete(self, deletion: Context, state: Work | None) -> Outcome:
        if state and state.search:
            return _search(deletion, state.search)
        if state and (state.fresh or state.to_deregister or not state.plan_again):
            return self._carry_on(deletion, state)
        target = ownership.from_arn(deletion.event.physical_id)
        if target is None:
            return self._sweep(deletion)
        phase = deletion.stack.confirm().phase
        snapshot = replace(self._snapshot(deletion, [target.name]), holds=state.holds if state else None)
        began = deletion.deadline.began
        unseen = phase == Phase.ROLLBACK and all(revision.arn != target.arn for revision in snapshot.revisions)
        if (
            unseen
            and time.time() < min(began + _VISIBILITY, deletion.deadline.work)
            and not self._batch.find([target.arn])
        ):
            return Wait(Work(plan_again=True), f"Batch does not show {target.arn} yet.", began)
        if phase == Phase.FORWARD:
            decided = decide.supersede(snapshot, _deployed_id(deletion))
        elif phase == Phase.ROLLBACK:
            decided = decide.roll_back(snapshot)
        else:
            decided = decide.delete_with_stack(snapshot, properties.keeps_while_in_use(deletion.event.properties))
        may_uncover = phase != Phase.FORWARD and snapshot.is_name_shared
        work = self._apply(deletion, decided, shared_name=target.name if may_uncover else None).state
        if decided.needs_holds:
            return Proceed(Work(plan_again=True, search=shared_search.Wanted(target.name)))
        return Proceed(replace(work, warnings=_report_spared(deletion, decided, snapshot.holds)))

    def _sweep(self, deletion: Context) -> Outcome:
        """The id is not one of ours, but the Create behind it may have registered before it died."""
        event = deletion.event
        name = properties.name_in(event.properties, event.stack_id, event.logical_id)
        try:
            # In cleanup, a second Create of the same logical id has succeeded, and its revision must stay.
            if name is None or deletion.stack.confirm().phase == Phase.FORWARD:
                return Done()
            snapshot = self._snapshot(deletion, [name])
        except ClientError as error:
            if aws.is_transient(error):
                raise
            # What stops us from looking will have stopped the Create too.
            return Done(note=f"Did not look for leftovers: {aws.describe_error(error)}")
        return self._apply(deletion, decide.sweep(snapshot))

    def _snapshot(self, context: Context, names: Iterable[str | None]) -> RevisionSnapshot:
        event = context.event
        revisions = [revision for name in dict.fromkeys(names) if name for revision in self._batch.active(name)]
        operation = context.stack.operation()
        looks_back = operation.is_rollback or (event.action == "Delete" and operation.phase == Phase.FORWARD)
        attempts = history.current_deploy(context.stack.events()) if looks_back else []
        return RevisionSnapshot.of(event, operation, attempts, revisions, time.time())

    def _apply(
        self,
        context: Context,
        decided: Plan,
        definition: Mapping[str, Any] | None = None,
        shared_name: str | None = None,
    ) -> Proceed[Work]:
        for retag in decided.retags:
            self._batch.retag(retag.arn, retag.put, retag.remove)
        too_many = len(decided.deregister) > _MOST_TO_DEREGISTER
        work = Work(
            decided.answer,
            to_deregister=_to_deregister(decided.deregister[:_MOST_TO_DEREGISTER]),
            plan_again=too_many,
            shared_name=shared_name,
        )
        if new := decided.register:
            arn = self._register(new, definition or {})
            log("Registered", resource=context.event.logical_id, revision=arn, copy_of=new.copy_of)
            work = replace(
                work, fresh=Fresh(arn, new.origin.number, time.time()), answer=work.answer if new.copy_of else arn
            )
        return Proceed(work)

    def _register(self, new: Registration, definition: Mapping[str, Any]) -> str:
        tags = {**new.tags, **replace(new.origin, nonce=secrets.token_hex(4)).tag()}
        if new.copy_of is None:
            return self._batch.register(new.name, definition, tags)
        try:
            return self._batch.register(new.name, self._batch.definition_of(new.copy_of), tags)
        except ClientError as error:
            error.add_note(
                f"So jobs that are submitted by the name {new.name} still get the failed deploy's revision: no copy "
                f"of {new.copy_of.rpartition('/')[2]} could be put on top of it. Deregister the newest revision by "
                "hand, or deploy a good definition."
            )
            raise

    def _carry_on(self, context: Context, work: Work) -> Outcome:
        if work.fresh:
            return self._resolve_duplicates(context, work, work.fresh)
        if work.shared_name and not work.to_deregister:
            return self._cover(context, work, work.shared_name)
        if not work.to_deregister:
            return replace(_done(work.answer), note=" ".join(work.warnings))
        context.stack.confirm()
        first, *rest = work.to_deregister
        now, later = first.numbers[:_RETIRED_PER_STEP], first.numbers[_RETIRED_PER_STEP:]
        for number in now:
            self._batch.deregister(f"{first.unversioned_arn}:{number}")
        log("Deregistered", resource=context.event.logical_id, job_definition=first.unversioned_arn, revisions=now)
        return Proceed(replace(work, to_deregister=(replace(first, numbers=later), *rest) if later else tuple(rest)))

    def _cover(self, context: Context, work: Work, name: str) -> Outcome:
        is_rollback = context.stack.confirm().is_rollback
        decided = decide.cover_failed_revision(self._snapshot(context, [name]))
        try:
            return Proceed(
                replace(self._apply(context, replace(decided, answer=work.answer)).state, warnings=work.warnings)
            )
        except ClientError as error:
            if is_rollback or aws.is_transient(error):
                raise
            # The revision is another stack's, whose roles we may not pass. That must not keep this stack from going.
            return Done(note=" ".join([*work.warnings, aws.describe_error(error)]))

    def _resolve_duplicates(self, context: Context, work: Work, fresh: Fresh) -> Outcome:
        """Between our look and our Register, a duplicate may have registered, or the deploy may have been cancelled.

        The answer also waits until Batch shows the revision, since the cleanup that follows counts on seeing it.
        """
        registered = ownership.from_arn(fresh.arn)
        assert registered is not None
        is_answer = work.answer == fresh.arn
        undone = is_answer and context.stack.was_undone_by(fresh.at)
        asked = duplicates.neighbours(registered, fresh.expected)
        found = self._batch.find(asked)
        own = next((ownership.read(revision) for revision in found if revision.arn == fresh.arn), None)
        patient = time.time() < min(fresh.at + _VISIBILITY, context.deadline.work)
        if own is None or (patient and not duplicates.all_visible(asked, found)):
            return Wait(work, f"Batch does not show {fresh.arn}, or a revision just before it, yet.", fresh.at)
        if undone:
            if own.is_current:
                self._batch.deregister(own.arn)
            raise Failed("The deploy was cancelled while the revision was being registered, so it was withdrawn.")
        winner = duplicates.winner(own, found)
        if not winner.is_confirmed:
            self._batch.retag(winner.arn, replace(winner.origin, number=winner.number).tag())
        if winner.arn != own.arn:
            self._batch.deregister(own.arn)
        return Proceed(replace(work, fresh=None, answer=winner.arn if is_answer else work.answer))


def _require_rights_to_search() -> None:
    """Now, since nobody would see the warning of the Delete that needs them."""
    if denial := holder_search.first_denial(aws.client):
        denial.add_note(
            "KeepWhileInUse needs it. For an installed provider, set the parameter FindRevisionsInUse=true."
        )
        raise denial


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


def _deployed_id(deletion: Context) -> str | None:
    try:
        return deletion.stack.deployed_id(deletion.event.logical_id)
    except ClientError as error:
        # A role from before this call was added may lack the right. Then only this deploy's own revisions tell.
        if not aws.is_denied(error):
            raise
        return None


def _too_many_tags(request: Request[Properties]) -> bool:
    """The stack may still show the failed deploy's tags, and those must not fail the rollback as well."""
    return len({*request.stack.tags(), *request.properties.tags}) > ownership.MOST_USER_TAGS


def _to_deregister(revisions: Iterable[Revision]) -> tuple[ToDeregister, ...]:
    numbers: dict[str, list[int]] = {}
    for revision in revisions:
        numbers.setdefault(revision.arn.rpartition(":")[0], []).append(revision.number)
    return tuple(ToDeregister(arn, tuple(listed)) for arn, listed in numbers.items())


def _done(arn: str | None) -> Done:
    revision = ownership.from_arn(arn)
    if revision is None:
        return Done()
    values = (revision.arn, revision.name, str(revision.number), revision.arn.rpartition(":")[0])
    return Done(revision.arn, dict(zip(ATTRIBUTES, values, strict=True)))


DESCRIPTOR = Descriptor(
    make=lambda: JobDefinitionRevision(Batch(aws.client("batch"), aws.client("batch", retries=False))),
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations={**holder_search.OPERATIONS, "batch": (*Batch.OPERATIONS, *holder_search.OPERATIONS["batch"])},
    native_type=JOB_DEFINITION,
    required=("Type",),
)
