"""Custom::JobDefinitionRevision: observe, plan, apply."""

from collections.abc import Mapping
from dataclasses import replace

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition import (
    constraints,
    decide,
    holder_search,
    moving_over,
    ownership,
    properties,
)
from cfn_rollout.runtime.job_definition.batch import Batch
from cfn_rollout.runtime.job_definition.decide import Wanted
from cfn_rollout.runtime.job_definition.deletion import delete
from cfn_rollout.runtime.job_definition.executor import ATTRIBUTES, Executor, done
from cfn_rollout.runtime.job_definition.properties import Properties
from cfn_rollout.runtime.job_definition.work import Outcome, Work
from cfn_rollout.runtime.problems import Invalid
from cfn_rollout.runtime.protocol.descriptor import Descriptor
from cfn_rollout.runtime.protocol.resource import Context, Done, Failed, Request
from cfn_rollout.runtime.resource_types import JOB_DEFINITION


class JobDefinitionRevision:
    state_type = Work
    # Each of two deliveries may have registered, and the loser has its own revision to take back.
    needs_lock = False

    def __init__(self, batch: Batch) -> None:
        self._batch, self._executor = batch, Executor(batch)

    def parse(self, raw: Mapping[str, object]) -> Properties:
        return properties.parse(raw)

    def identify(self, raw: Mapping[str, object]) -> None:
        return None

    def answer_unusable_rollback(self, context: Context, warning: str) -> Done:
        return replace(done(context.event.physical_id), note=warning)

    def is_watching(self, context: Context, state: Work | None) -> bool:
        return False

    def expire(self, request: Request[Properties], state: Work | None) -> None:
        return None

    def reconcile(self, request: Request[Properties], state: Work | None) -> Outcome:
        if outcome := self._executor.resume(request, state):
            return outcome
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
            self._require_native_retained(request, name)
            if given.retention.keep_while_in_use and not (
                request.previous and request.previous.retention.keep_while_in_use
            ):
                _require_rights_to_search()
            snapshot = self._executor.snapshot(request, [name], state)
            decided = decide.deploy(snapshot, wanted)
            # Only before a Register: what Batch took once needs no judging.
            is_new = decided.register and not decided.register.copy_of
            if is_new and (refused := [each for each in constraints.of_definition(given.definition) if each.certain]):
                raise Invalid(refused)
            return self._executor.apply(request, snapshot, decided, given.definition)
        failed_name = properties.name_in(event.old_properties or {}, event.stack_id, event.logical_id)
        # After several attempts, the physical id may be under a third name.
        requested = ownership.from_arn(event.physical_id)
        snapshot = self._executor.snapshot(request, [name, failed_name, requested.name if requested else None], state)
        return self._executor.apply(
            request, snapshot, decide.restore(snapshot, wanted), shared_name=name if snapshot.is_name_shared else None
        )

    def delete(self, deletion: Context, state: Work | None) -> Outcome:
        return delete(self._batch, deletion, state)

    def _require_native_retained(self, request: Request[Properties], name: str) -> None:
        logical_id = request.properties.native_logical_id
        # A resource that has a revision has moved over already.
        if not logical_id or ownership.from_arn(request.event.physical_id):
            return
        native = ownership.from_arn(request.stack.deployed_id(logical_id))
        for deployed in self._batch.find([native.arn]) if native else ():
            if refusal := moving_over.refusal(logical_id, deployed, name):
                raise Failed(refusal)


def _require_rights_to_search() -> None:
    """Now, since nobody would see the warning of the Delete that needs them."""
    if denial := holder_search.first_denial(aws.client):
        denial.add_note(
            "KeepWhileInUse needs it. For an installed provider, set the parameter FindRevisionsInUse=true."
        )
        raise denial


def _too_many_tags(request: Request[Properties]) -> bool:
    """The stack may still show the failed deploy's tags, and those must not fail the rollback as well."""
    return len({*request.stack.tags(), *request.properties.tags}) > ownership.MOST_USER_TAGS


DESCRIPTOR = Descriptor(
    make=lambda: JobDefinitionRevision(Batch(aws.client("batch"), aws.client("batch", retries=False))),
    parse=properties.parse,
    shape=properties.shape,
    attributes=ATTRIBUTES,
    operations={**holder_search.OPERATIONS, "batch": (*Batch.OPERATIONS, *holder_search.OPERATIONS["batch"])},
    native_type=JOB_DEFINITION,
    required=("Type",),
)
