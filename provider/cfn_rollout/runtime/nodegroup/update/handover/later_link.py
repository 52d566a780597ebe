"""What a link with Continues is to do, decided once when its request arrives. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup.checks.request import with_recommended_release
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import Lookups
from cfn_rollout.runtime.nodegroup.update.gate.planning import own_record
from cfn_rollout.runtime.nodegroup.update.gate.record import NO_GATE, GateRecord
from cfn_rollout.runtime.nodegroup.update.handover.continuation import Continuation
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll.state import Running
from cfn_rollout.runtime.problems import Invalid


def plan(
    handed: Continuation, action: str, began: float, deploys: Deploys, lookups: Lookups, *, is_last: bool
) -> Progress:
    """It carries on, or passes on what the chain has given. It never starts work of its own."""
    theirs, operation = handed.progress, deploys.operation
    is_current = handed.operation == operation
    if theirs.is_finished and is_current and theirs.handover.reported:
        return replace(theirs, is_finished=False) if is_last and theirs.goal.replacement else theirs
    live = lookups.group()
    tagged = own_record(live, theirs.gate.record.gate, deploys) if live and theirs.gate.record else None
    may_have_stopped = not theirs.is_finished and (operation.is_rollback or not is_current)
    if may_have_stopped and deploys.has_stopped(handed, action):
        return _new_try(theirs, began, tagged, live, deploys, lookups)
    if is_current:
        return replace(theirs, live=live.attributes if live else {})
    # Another deploy's plan must not be carried on.
    reported = theirs.attributes
    if not (theirs.is_finished or handed.operation.is_rollback):
        undone = deploys.id if operation.is_rollback else 0
        reported = tagged.undone(undone).passed if tagged else handed.expected_attributes
    record, running, declared = theirs.gate.record, theirs.roll.running, theirs.handover.declared
    passing_on = (
        Progress(theirs.group, began)
        .with_roll(running=running and Running(running.update_id, running.since))
        .with_gate(
            record=record
            and GateRecord.starting_from({**(live.attributes if live else {}), **reported}, record.gate, 0)
        )
        .with_handover(declared=declared, reported=reported)
    )
    if operation.is_rollback:
        return passing_on
    goal, warnings = (
        declared or replace(theirs.goal, undone=None, replacement=None),
        () if handed.operation.is_rollback else theirs.warnings,
    )
    return replace(passing_on, goal=goal, warnings=warnings).with_handover(only_reports=True)


def for_other_group(handed: Continuation, group: GroupName) -> Continuation:
    """Its attributes are to be read anew."""
    record = handed.progress.gate.record and GateRecord.starting_from({}, NO_GATE, 0)
    return replace(handed, progress=Progress(group, handed.progress.began).with_gate(record=record))


def _new_try(
    theirs: Progress, began: float, tagged: GateRecord | None, live: Group | None, deploys: Deploys, lookups: Lookups
) -> Progress:
    """The same goal, planned anew from the live group."""
    progress = Progress(theirs.group, began, theirs.goal, warnings=theirs.warnings, handover=theirs.handover)
    progress = progress.with_roll(ahead=theirs.roll.ahead).with_gate(record=theirs.gate.record)
    if live is None or deploys.operation.is_rollback:
        return progress
    if tagged and tagged.deploy == deploys.id:
        # The link that failed may have passed a roll first.
        progress = progress.with_gate(record=tagged.opened_by(deploys.id))
    if not progress.goal.recommended_for:
        return replace(progress, live=live.attributes)
    goal, problems = with_recommended_release(progress.goal, live, lookups)
    if problems:
        raise Invalid(problems)
    return replace(progress, goal=goal, live=live.attributes)
