"""Who holds the revisions that a deploy would retire. The rehearsal knows only the stack's own holders."""

from collections.abc import Collection, Mapping, Sequence

from cfn_rollout.live import holders as live_holders
from cfn_rollout.plan.inputs import Inputs
from cfn_rollout.plan.result import Plan
from cfn_rollout.runtime.job_definition import holders, ownership, properties
from cfn_rollout.runtime.job_definition.batch import as_revision
from cfn_rollout.sandbox.cloudformation.stack import Stack, StackEvent
from cfn_rollout.templates.advice import advise


def add_to(plan: Plan, read: Inputs, rehearsed: Stack, events: Sequence[StackEvent]) -> None:
    """Call it outside the sandbox."""
    retiring = {name: job for name, job in plan.job_definitions.items() if job.retires}
    if not retiring:
        return
    holds = live_holders.find(read.account.client, retiring)
    if holds.failure:
        plan.not_checked.append(f"What holds the revisions to be retired is not known: {holds.failure}")
        return
    changed = {event.physical_id for event in events if event.status in ("UPDATE_COMPLETE", "DELETE_COMPLETE")}
    holds = holds.without(_moving_on(holds.by_revision, changed))
    for name, job in retiring.items():
        resource = rehearsed.resources.get(job.logical_id)
        is_guarded = resource is not None and properties.retention_in(resource.properties).keep_while_in_use
        for revision in sorted(map(as_revision, read.account.revisions[name]), key=lambda each: each.number):
            if revision.number not in job.retires:
                continue
            if held_by := holds.of(revision):
                job.held_by[str(revision.number)] = held_by
            managed = ownership.read(revision)
            if is_guarded and holds.spares(revision, (managed and managed.state.released_at) or holds.began):
                job.retires.remove(revision.number)
                job.kept_in_use.append(revision.number)
            elif held_by:
                setting = advise(read.written, "Retention.KeepWhileInUse", "`keepWhileInUse: true`")
                plan.warnings.append(
                    f"{name}:{revision.number} would be retired while {holders.in_words(held_by)} holds it, and "
                    f"could take no more jobs. {setting} would keep it."
                )


def _moving_on(by_revision: Mapping[str, list[str]], changed: Collection[str]) -> set[str]:
    """The holders that this deploy updates or deletes. The id of a rule, a pipe or a schedule is its name."""
    names = {each.rpartition("|")[2] for each in changed}
    found = {arn for arns in by_revision.values() for arn in arns}
    return {arn for arn in found if arn in changed or (":batch:" not in arn and arn.rpartition("/")[2] in names)}
