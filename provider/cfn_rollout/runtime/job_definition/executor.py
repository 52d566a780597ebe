"""Carries out a plan in Batch, a few calls at a time."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import (
    decide,
    duplicates,
    ownership,
)
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.decide import Plan, Registration
from cfn_rollout.runtime.job_definition.ownership import Revision
from cfn_rollout.runtime.job_definition.snapshot import RevisionSnapshot
from cfn_rollout.runtime.job_definition.work import Fresh, Outcome, ToDeregister, Work
from cfn_rollout.runtime.protocol import history
from cfn_rollout.runtime.protocol.log import log
from cfn_rollout.runtime.protocol.phase import Phase
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Proceed, Wait

ATTRIBUTES = ("JobDefinitionArn", "JobDefinitionName", "Revision", "UnversionedArn")

# How long a fresh revision may stay unseen by Describe.
VISIBILITY = 30
_RETIRED_PER_STEP = 10
# Keeps the waiter's payload well under its 256 KiB. A longer list is worked off in rounds.
_MOST_TO_DEREGISTER = 15_000


class Executor:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def snapshot(self, context: Context, names: Iterable[str | None]) -> RevisionSnapshot:
        event = context.event
        revisions = [revision for name in dict.fromkeys(names) if name for revision in self._batch.active(name)]
        operation = context.stack.operation()
        looks_back = operation.is_rollback or (event.action == "Delete" and operation.phase == Phase.FORWARD)
        attempts = history.current_deploy(context.stack.events()) if looks_back else []
        return RevisionSnapshot.of(event, operation, attempts, revisions, time.time())

    def apply(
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

    def carry_on(self, context: Context, work: Work) -> Outcome:
        if work.fresh:
            return self._resolve_duplicates(context, work, work.fresh)
        if work.shared_name and not work.to_deregister:
            return self._cover(context, work, work.shared_name)
        if not work.to_deregister:
            return replace(done(work.answer), note=" ".join(work.warnings))
        context.stack.confirm()
        first, *rest = work.to_deregister
        now, later = first.numbers[:_RETIRED_PER_STEP], first.numbers[_RETIRED_PER_STEP:]
        for number in now:
            self._batch.deregister(f"{first.unversioned_arn}:{number}")
        log("Deregistered", resource=context.event.logical_id, job_definition=first.unversioned_arn, revisions=now)
        return Proceed(replace(work, to_deregister=(replace(first, numbers=later), *rest) if later else tuple(rest)))

    def _cover(self, context: Context, work: Work, name: str) -> Outcome:
        is_rollback = context.stack.confirm().is_rollback
        decided = decide.cover_failed_revision(self.snapshot(context, [name]))
        try:
            return Proceed(
                replace(self.apply(context, replace(decided, answer=work.answer)).state, warnings=work.warnings)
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
        patient = time.time() < min(fresh.at + VISIBILITY, context.deadline.work)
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
