"""Carries out a plan in Batch, a few calls at a time."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import by_name, duplicates, holders, ownership, shared_search
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.holders import Holds
from cfn_rollout.runtime.job_definition.ownership import Revision
from cfn_rollout.runtime.job_definition.plan import Plan
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot
from cfn_rollout.runtime.job_definition.work import Fresh, Outcome, ToDeregister, Work
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Wait

ATTRIBUTES = ("JobDefinitionArn", "JobDefinitionName", "Revision", "UnversionedArn")

# How long a fresh revision may stay unseen by Describe.
VISIBILITY = 30
# The rollback may just have given back the right to pass the old role. Until then a denial is raised, and so retried.
_PATIENCE_WITH_DENIALS = 60
_RETIRED_PER_STEP = 10
# Keeps the waiter's payload well under its 256 KiB. A longer list is worked off in rounds.
_MOST_TO_DEREGISTER = 15_000
_MOST_LOGGED = 100


class Executor:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def resume(self, context: Context, work: Work | None) -> Outcome | None:
        """None if the next step is to look at the revisions, and to plan."""
        if work and work.search:
            return _search(context, work, work.search)
        return self._carry_on(context, work) if work and work.is_planned else None

    def snapshot(self, context: Context, names: Iterable[str | None], work: Work | None = None) -> RevisionSnapshot:
        event = context.event
        revisions = [revision for name in dict.fromkeys(names) if name for revision in self._batch.active(name)]
        operation = context.stack.operation()
        looks_back = operation.is_rollback or (event.action == "Delete" and operation.phase == Phase.FORWARD)
        attempts = history.current_deploy(context.stack.events()) if looks_back else []
        found, work = RevisionSnapshot.of(event, operation, attempts, revisions, time.time()), work or Work()
        let_go = history.let_go(context.stack.events(), {r.arn: r.origin.operation for r in found.doubtful})
        return replace(found, holds=work.holds, copy_refusal=work.copy_refusal, let_go=frozenset(let_go))

    def apply(
        self,
        context: Context,
        snapshot: RevisionSnapshot,
        decided: Plan,
        definition: Mapping[str, Any] | None = None,
        shared_name: str | None = None,
    ) -> Proceed[Work]:
        for retag in decided.retags:
            self._batch.retag(retag.arn, retag.put, retag.remove)
        again = Work(plan_again=True, holds=snapshot.holds, copy_refusal=snapshot.copy_refusal)
        if decided.search_for:
            return Proceed(replace(again, search=shared_search.Wanted(decided.search_for)))
        work = replace(
            again,
            answer=decided.answer,
            to_deregister=_to_deregister(decided.deregister[:_MOST_TO_DEREGISTER]),
            plan_again=len(decided.deregister) > _MOST_TO_DEREGISTER,
            shared_name=shared_name,
            warnings=(*decided.warnings, *_report_spared(context, decided, snapshot.holds)),
        )
        if (new := decided.register) is None:
            return Proceed(work)
        tags = {**new.tags, **replace(new.origin, nonce=secrets.token_hex(4)).tag()}
        try:
            arn = self._batch.register(
                new.name, self._batch.definition_of(new.copy_of) if new.copy_of else definition or {}, tags
            )
        except ClientError as error:
            is_early = time.time() < min(
                context.deadline.began + _PATIENCE_WITH_DENIALS, context.deadline.work - VISIBILITY
            )
            if new.copy_of is None or aws.is_transient(error) or (aws.is_denied(error) and is_early):
                raise
            return Proceed(replace(again, copy_refusal=aws.describe_error(error)))
        log("Registered", resource=context.event.logical_id, revision=arn, copy_of=new.copy_of)
        fresh = Fresh(arn, new.origin.number, time.time())
        return Proceed(replace(work, fresh=fresh, answer=work.answer if new.copy_of else arn))

    def _carry_on(self, context: Context, work: Work) -> Outcome:
        if work.fresh:
            return self._resolve_duplicates(context, work, work.fresh)
        if work.shared_name and not work.to_deregister:
            return self._look_again(context, work, work.shared_name)
        if not work.to_deregister:
            return replace(done(work.answer), note=" ".join(work.warnings))
        context.stack.confirm()
        first, *rest = work.to_deregister
        now, later = first.numbers[:_RETIRED_PER_STEP], first.numbers[_RETIRED_PER_STEP:]
        for number in now:
            self._batch.deregister(f"{first.unversioned_arn}:{number}")
        log("Deregistered", resource=context.event.logical_id, job_definition=first.unversioned_arn, revisions=now)
        return Proceed(replace(work, to_deregister=(replace(first, numbers=later), *rest) if later else tuple(rest)))

    def _look_again(self, context: Context, work: Work, name: str) -> Outcome:
        """Two stacks that share a name may each have left the top to the other."""
        context.stack.confirm()
        snapshot = self.snapshot(context, [name], work)
        rest = self.apply(context, snapshot, by_name.mend(snapshot, Plan(answer=work.answer), name)).state
        return Proceed(replace(rest, warnings=tuple(dict.fromkeys([*work.warnings, *rest.warnings]))))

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
        patient = time.time() < min(fresh.at + VISIBILITY, context.deadline.work)
        if own is None or (patient and not duplicates.all_visible(asked, found)):
            return Wait(work, f"Batch does not show {fresh.arn}, or a revision just before it, yet.", fresh.at)
        if undone:
            if own.is_current:
                self._batch.deregister(own.arn)
            raise Failed("The deploy was cancelled while the revision was being registered, so it was withdrawn.")
        winner = duplicates.winner(own, found)
        if not winner.is_confirmed:
            self._batch.retag(winner.arn, winner.confirming_tag())
        if winner.arn != own.arn:
            self._batch.deregister(own.arn)
        return Proceed(replace(work, fresh=None, answer=winner.arn if is_answer else work.answer))


def _search(context: Context, work: Work, wanted: shared_search.Wanted) -> Outcome:
    found = shared_search.advance(context, wanted)
    if isinstance(found, Holds):
        return Proceed(replace(work, search=None, holds=found))
    work, note = replace(work, search=found), f"Looking for what holds the revisions of {found.name}."
    return Wait(work, note, context.deadline.began, shared_search.LONGEST_PAUSE) if found == wanted else Proceed(work)


def _report_spared(context: Context, decided: Plan, holds: Holds | None) -> tuple[str, ...]:
    """Logs what stays, and returns the warning if that is for want of knowing."""
    if not (holds and decided.spared):
        return ()
    held_by = {revision.arn: holders.in_words(holds.of(revision)) for revision in decided.spared[:_MOST_LOGGED]}
    warning = holds.failure and f"Nothing was retired, since the search for holders failed: {holds.failure}"
    log(
        "Kept while in use",
        resource=context.event.logical_id,
        stack=context.event.stack_id,
        held_by=held_by,
        warnings=warning,
    )
    return (warning,) if warning else ()


def _to_deregister(revisions: Iterable[Revision]) -> tuple[ToDeregister, ...]:
    numbers: dict[str, list[int]] = {}
    for revision in revisions:
        numbers.setdefault(revision.arn.rpartition(":")[0], []).append(revision.number)
    return tuple(ToDeregister(arn, tuple(listed)) for arn, listed in numbers.items())


def done(arn: str | None) -> Done:
    revision = ownership.from_arn(arn)
    if revision is None:
        return Done()
    values = (revision.arn, revision.name, str(revision.number), revision.arn.rpartition(":")[0])
    return Done(revision.arn, dict(zip(ATTRIBUTES, values, strict=True)))
