"""The record that a request starts from. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from cfn_rollout.runtime.agent.questions import CheckHealth
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import goal as goals
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.gate import messages
from cfn_rollout.runtime.nodegroup.update.gate.record import NO_GATE, GateRecord
from cfn_rollout.runtime.nodegroup.update.gate.state import Unsaved
from cfn_rollout.runtime.nodegroup.update.goal import ANY, Edit, Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.roll import steps
from cfn_rollout.runtime.problems import Invalid, Problem


def for_deploy(progress: Progress, link: FirstLink, edit: Edit, tried: Sequence[Properties]) -> Progress:
    given, goal = link.given, progress.goal
    if not given.settings.gate:
        return progress
    found = link.versions_in(link.deploys.snapshot([given, *tried])) or link.live.attributes
    record = _record(link, edit.completed, found, given.settings.gate)
    if not (edit.changes_versions or goal.drains):
        return _with_result(progress, record, link)
    if record.deploy != link.deploys.id and record.passed == link.live.attributes:
        # Nothing is left on the nodes of the deploy that noted these.
        record = replace(record, unready=None)
    record = replace(record.opened_by(link.deploys.id), gate=NO_GATE if goal.drains else record.gate)
    goal = _aimed_at_record(goal, given, edit.completed, tried, record)
    has_passed = goal.release in (None, record.passed["ReleaseVersion"], record.before["ReleaseVersion"])
    if goal.minor and steps.keeps_minor(goal, link.live) and (edit.looks_up_latest or not has_passed):
        raise Invalid([Problem(("ReleaseVersion",), messages.cannot_hand_on(link.live, goal.minor))])
    return replace(progress, goal=goal).with_gate(record=record, unsaved_record=Unsaved.BEFORE_CHANGES)


def for_rollback(progress: Progress, link: FirstLink, failed: Sequence[Properties], found: dict[str, str]) -> Progress:
    restored, deploys = link.given, link.deploys
    is_gated = any(each.settings.gate for each in (restored, *failed))
    if not (is_gated and (own_record(link.live, restored.settings.gate, deploys) or found or deploys.handed_on())):
        return progress
    record = _record(link, restored, found, restored.settings.gate or failed[0].settings.gate).undone(deploys.id)
    if record.is_undone and record.gate and restored.settings.gate:
        record = replace(record, gate=restored.settings.gate)
    return _with_result(progress, record, link)


def own_record(live: Group, gate: str, deploys: Deploys) -> GateRecord | None:
    """Another stack may gate the same group, and what has passed its checks has not passed these."""
    tagged = GateRecord.on(live)
    return tagged if tagged and (tagged.gate == gate or deploys.includes(tagged.deploy)) else None


def healthy_versions(link: FirstLink, failed: Properties, began: float | None) -> dict[str, str] | None:
    """With KEEP_IF_HEALTHY, those on which the nodes may stay. Any may, unless the gate has objected since `began`."""
    if failed.settings.on_rollback != "KEEP_IF_HEALTHY":
        return None
    names, lookups = [name for name, _ in failed.settings.alarms], link.lookups

    def is_quiet() -> bool:
        states = lookups.alarms(names)
        return not any(each.stops_a_roll or lookups.firing_since(each, began or link.began) for each in states)

    record = own_record(link.live, failed.settings.gate, link.deploys)
    if (not names or lookups.if_permitted("gate", is_quiet)) and not _may_have_broken_pods(link, record):
        return {}
    return record.last_passed_in(link.deploys.id) if record else None


def _may_have_broken_pods(link: FirstLink, record: GateRecord | None) -> bool:
    """Also if the agent cannot tell."""
    if record is None or record.unready is None or record.deploy != link.deploys.id:
        return False
    health = link.lookups.ask(CheckHealth(link.live.name.name, excused=record.unready))
    return isinstance(health, Unavailable) or bool(health.stuck)


def _with_result(progress: Progress, record: GateRecord, link: FirstLink) -> Progress:
    return progress.with_gate(
        record=record, unsaved_record="" if record == GateRecord.on(link.live) else Unsaved.RESULT
    )


def _record(link: FirstLink, completed: Properties | None, found: dict[str, str], gate: str) -> GateRecord:
    """The tag, unless the chain has gone on without it. `found` is what the group ran when the deploy began."""
    live, deploys, tagged = link.live, link.deploys, own_record(link.live, gate, link.deploys)
    is_added = completed is not None and not completed.settings.gate
    if tagged and not (is_added and deploys.has_succeeded_since(tagged.deploy)):
        # A deploy that may not write tags has perhaps handed on more.
        later = {} if is_added or tagged.passed == live.attributes else deploys.handed_on(after=tagged.deploy)
        passed = {**live.attributes, **later} if later else tagged.passed
        return tagged if passed == tagged.passed else GateRecord.starting_from(passed, tagged.gate, deploys.id)
    if deploys.has_made(live):
        values, gate = (live.attributes, gate) if deploys.creates_stack else ({}, NO_GATE)
    else:
        # If another gate has written the tag, the group may run what only that one has passed.
        pinned = goals.version_fields(completed, live) if completed and GateRecord.on(live) else {}
        known = {**{name: value for name, value in pinned.items() if value != ANY}, **deploys.handed_on()}
        values = {**live.attributes, **found, **({} if is_added else known)}
    return GateRecord.starting_from(values, gate, deploys.id)


def _aimed_at_record(
    goal: Goal, given: Properties, completed: Properties | None, tried: Sequence[Properties], record: GateRecord
) -> Goal:
    """With rollback disabled, the way back is to deploy the last completed template again.

    Wherever that names no value itself, it means what had passed before the failed attempts.
    """
    if completed is None or not tried or not all(record.before[name] for name in ("Version", "ReleaseVersion")):
        return goal
    changed = given.changes_from(completed)
    was_changed = {name for each in tried for name in each.changes_from(completed)}
    if (
        not changed - {"LaunchTemplate"}
        and goal.release is None
        and any(goals.may_change_release(each, completed) for each in tried)
    ):
        goal = replace(
            goal, minor=record.before["Version"], release=record.before["ReleaseVersion"], keeps_newer_release=False
        )
    if not changed and was_changed and given.template and versions.is_alias(given.template.version):
        goal = replace(goal, template_version=record.before["LaunchTemplateVersion"])
    return goal
