"""What a request is to do, decided once when it arrives: a deploy, a rollback, or a later link's part. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.record import NO_GATE, Record
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update import evidence, goal, preflight, takeovers
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.goal import Ask, Goal
from cfn_rollout.runtime.nodegroup.update.progress import Continuation, Progress, Running, Unsaved
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.problems import Invalid

# Stands in for a rollback's steps until they are known, so that it cannot run out of time and succeed.
_UNPLANNED = ("whatever undoes the failed deploy",)


class Lookups(preflight.Lookups, Protocol):
    def group(self) -> Group | None: ...
    def other_group(self, name: GroupName) -> Group | None: ...
    def update(self, update_id: str) -> Update | None: ...


@dataclass(frozen=True)
class FirstLink:
    """A request to the link that holds the properties."""

    given: Properties
    # The old properties, unless they were refused.
    previous: Properties | None
    began: float
    live: Group
    deploys: Deploys
    lookups: Lookups

    @property
    def before(self) -> Properties | None:
        """The old properties, if they are about the same group."""
        return self.previous if self.previous and self.previous.group == self.given.group else None


def deploy(link: FirstLink) -> Progress:
    """Raises Invalid, with all that is sure to fail."""
    given, before, live, deploys = link.given, link.before, link.live, link.deploys
    settled, tried = before, []
    if deploys.is_new_try:
        settled, tried = deploys.last_completed(), [*deploys.requests(deploys.attempts[1:]), *filter(None, [before])]
    ask = Ask.of(given, settled, tried, is_new_group=deploys.has_made(live))
    ask = replace(ask, sizes=takeovers.held_sizes(given, [settled, *tried], live, deploys))
    wanted, problems = preflight.examine(given, before, live, link.lookups, ask)
    asks_nothing = not (ask.versions or tried or (ask.sizes and ask.sizes.want))
    only_reports = asks_nothing and given == before and given.snapshot != before.snapshot
    if problems and not only_reports:
        raise Invalid(problems)
    progress = Progress(given.group, link.began, asked=goal.lasting(given, live, wanted.template_version))
    takeover = takeovers.forward(given, settled, link.previous, tried, live, deploys, link.lookups.other_group)
    wanted = replace(wanted, takeover=takeover, is_taking_over=takeover is not None and takeover.task == goal.DRAIN)
    if tried:
        retried = goal.failed_deploy(settled, tried, live)
        spans = deploys.spans(deploys.attempts[1:])
        wanted = replace(wanted, retried=replace(retried, began=deploys.attempts[-1].began, spans=spans))
    if given.settings.gate:
        found = _values(deploys.snapshot([given, *tried]), link) or live.attributes
        record = _record(link, settled, found)
        if ask.versions or wanted.is_taking_over:
            record = replace(record.opened_by(deploys.id), gate=NO_GATE if wanted.is_taking_over else record.gate)
            wanted = _way_back(wanted, given, settled, tried, record)
        unsaved = (
            Unsaved.OPENING
            if ask.versions or wanted.is_taking_over
            else Unsaved.RESULT
            if record != Record.on(live)
            else ""
        )
        progress = replace(progress, record=record, unsaved_record=unsaved)
    return replace(progress, goal=wanted, only_reports=only_reports, live=live.attributes).warn(*map(str, problems))


def rollback(link: FirstLink) -> Progress:
    restored, live, deploys = link.given, link.live, link.deploys
    attempts = deploys.attempts[:1] if deploys.operation.is_of_one_resource else deploys.attempts
    failed = [*filter(None, [link.before]), *deploys.requests(attempts[1:])]
    snapshot = deploys.snapshot(failed)
    found = _values(snapshot, link)
    progress = Progress(live.name, link.began, live=live.attributes, asked=goal.lasting(restored, live), reported=found)
    tagged = Record.on(live)
    if any(each.settings.gate for each in (restored, *failed)) and (tagged or found or deploys.handed_on()):
        record = _record(link, restored, found, gate=restored.settings.gate or failed[0].settings.gate).undone(
            deploys.id
        )
        if record.is_undone and record.gate and restored.settings.gate:
            record = replace(record, gate=restored.settings.gate)
        progress = replace(progress, record=record, unsaved_record=Unsaved.RESULT if record != tagged else "")
    may_have_drained = [each for each in (link.previous, *failed) if each and each.settings.drains]
    drained = [name for each in may_have_drained for name in (each.replaced_group, live.name) if name != each.group]
    takeover = takeovers.giving_back(drained, deploys, link.lookups.other_group)
    if not failed:
        return replace(progress, goal=Goal(takeover=takeover))
    wanted = goal.backward(restored, failed, live, found, snapshot.config if snapshot and found else {})
    assert wanted.undone is not None
    undone = (
        replace(wanted.undone, began=attempts[-1].began, spans=deploys.spans(attempts)) if attempts else wanted.undone
    )
    if (settings := failed[0].settings).on_rollback == "KEEP_IF_HEALTHY" and (tagged or not settings.has_checks):
        undone = replace(undone, healthy=tagged.last_passed_in(deploys.id) if tagged and settings.has_checks else {})
    progress = replace(progress, goal=replace(wanted, undone=undone, takeover=takeover), ahead=_UNPLANNED)
    return progress.warn(None if attempts else evidence.UNREADABLE)


def later_link(handed: Continuation, action: str, began: float, deploys: Deploys, lookups: Lookups) -> Progress:
    """It carries on, or passes on what the chain has given. It never starts work of its own."""
    theirs, operation = handed.progress, deploys.operation
    is_current = handed.operation == operation
    if theirs.is_finished and is_current and theirs.reported:
        return theirs
    live = lookups.group()
    tagged = Record.on(live) if live and theirs.record else None
    may_have_stopped = not theirs.is_finished and (operation.is_rollback or not is_current)
    if may_have_stopped and deploys.has_stopped(handed, action):
        return _new_try(theirs.for_new_try(began), tagged, live, deploys, lookups)
    if is_current:
        return replace(theirs, live=live.attributes if live else {})
    # Another deploy's plan must not be carried on.
    reported = theirs.attributes
    if not (theirs.is_finished or handed.operation.is_rollback):
        reported = tagged.undone(deploys.id if operation.is_rollback else 0).passed if tagged else theirs.promised
    record = theirs.record and Record.starting_from(
        {**(live.attributes if live else {}), **reported}, theirs.record.gate, 0
    )
    running = theirs.running and Running(theirs.running.update_id, theirs.running.since)
    passing_on = Progress(theirs.group, began, running=running, asked=theirs.asked, reported=reported, record=record)
    if operation.is_rollback:
        return passing_on
    warnings = () if handed.operation.is_rollback else theirs.warnings
    return replace(
        passing_on, goal=theirs.asked or replace(theirs.goal, undone=None), only_reports=True, warnings=warnings
    )


def deletion(
    deleted: Properties, restored_id: str | None, began: float, deploys: Deploys, lookups: Lookups
) -> Progress | None:
    """A first link that had answered with a new id is only deleted, and the new group goes after it."""
    takeover = takeovers.giving_back(takeovers.drained_by(deleted, restored_id), deploys, lookups.other_group)
    return Progress(takeover.old, began, Goal(takeover=takeover, keeps_nodes=True)) if takeover else None


def without_attributes(handed: Continuation, group: GroupName) -> Continuation:
    """For another group, whose attributes are to be read anew."""
    progress = Progress(
        group, handed.progress.began, record=handed.progress.record and Record.starting_from({}, NO_GATE, 0)
    )
    return replace(handed, progress=progress)


def _new_try(
    progress: Progress, tagged: Record | None, live: Group | None, deploys: Deploys, lookups: Lookups
) -> Progress:
    if live is None or deploys.operation.is_rollback:
        return progress
    if tagged and tagged.deploy == deploys.id:
        # The link that failed may have passed a roll first.
        progress = replace(progress, record=tagged.opened_by(deploys.id))
    if not progress.goal.recommended_for:
        return replace(progress, live=live.attributes)
    wanted, problems = preflight.with_recommended_release(progress.goal, live, lookups)
    if problems:
        raise Invalid(problems)
    return replace(progress, goal=wanted, live=live.attributes)


def _values(snapshot: Snapshot | None, link: FirstLink) -> dict[str, str]:
    """The version fields that the group had when the deploy began. Empty without a snapshot of this group."""
    if snapshot is None or snapshot.group != link.live.name:
        return {}
    roll = link.lookups.update(snapshot.running_roll) if snapshot.running_roll else None
    return snapshot.before_roll if roll and not roll.succeeded else snapshot.values


def _record(link: FirstLink, settled: Properties | None, found: dict[str, str], gate: str | None = None) -> Record:
    """The tag, unless the chain has gone on without it. `found` is what the group ran when the deploy began."""
    live, deploys, tagged = link.live, link.deploys, Record.on(link.live)
    gate = gate or link.given.settings.gate
    is_added = settled is not None and not settled.settings.gate
    if tagged and not (is_added and deploys.has_succeeded_since(tagged.deploy)):
        # A deploy that may not write tags has perhaps handed on more.
        later = {} if is_added or tagged.passed == live.attributes else deploys.handed_on(after=tagged.deploy)
        passed = {**live.attributes, **later} if later else tagged.passed
        return tagged if passed == tagged.passed else Record.starting_from(passed, tagged.gate, deploys.id)
    if deploys.has_made(live):
        return Record.starting_from(*((live.attributes, gate) if deploys.creates_stack else ({}, NO_GATE)), deploys.id)
    return Record.starting_from(
        {**live.attributes, **found, **({} if is_added else deploys.handed_on())}, gate, deploys.id
    )


def _way_back(
    wanted: Goal, given: Properties, settled: Properties | None, tried: Sequence[Properties], record: Record
) -> Goal:
    """With rollback disabled, the last completed template aims at the record wherever it names no value itself."""
    if settled is None or not tried or not all(record.before[name] for name in ("Version", "ReleaseVersion")):
        return wanted
    changed, was_changed = given.changes_from(settled), {name for each in tried for name in each.changes_from(settled)}
    if (
        not changed - {"LaunchTemplate"}
        and wanted.release is None
        and any(goal.may_change_release(each, settled) for each in tried)
    ):
        wanted = replace(
            wanted, minor=record.before["Version"], release=record.before["ReleaseVersion"], keeps_newer_release=False
        )
    if not changed and was_changed and given.template and versions.is_alias(given.template.version):
        wanted = replace(wanted, template_version=record.before["LaunchTemplateVersion"])
    return wanted
