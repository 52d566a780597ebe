"""What a link would refuse from the start, found by the resources ahead of it, before anything has changed.

They know the link only from the copy of its properties that the expander gives them, under the key Link.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.agent.questions import Findings
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.checks import request
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot, TemplateFacts
from cfn_rollout.runtime.nodegroup.update import deploy, properties
from cfn_rollout.runtime.nodegroup.update.actions import Fail, Proceed, Situation
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink
from cfn_rollout.runtime.nodegroup.update.gate import phases as gate
from cfn_rollout.runtime.nodegroup.update.goal import Edit
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.pods import messages as pod_messages
from cfn_rollout.runtime.nodegroup.update.pods import phases as pods
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.roll import situation
from cfn_rollout.runtime.problems import Invalid, Passing, Problem
from cfn_rollout.runtime.protocol.resource import Context

# A key beside Link: the template makes no alarm, so one that is missing now will stay so.
ALARMS_EXIST = "AlarmsExist"
# The link's own is not known here, and no resource has this one.
_NO_LOGICAL_ID = "-"


def refusals(
    services: Services,
    context: Context,
    live: Group,
    triggers: Mapping[str, Any],
    old_triggers: Mapping[str, Any],
    *,
    judges_control_plane: bool,
) -> list[Problem]:
    """Raises Invalid for properties that cannot be read, and for a release that the gate could not hand on."""
    may_gain_nodes = _sizes(triggers) != _sizes(old_triggers) or "Replaces" in plain_map(triggers.get("Link"))
    is_read = TemplateFacts.in_triggers(triggers).is_read and not may_gain_nodes
    given, before = _known_properties(triggers, live, is_read=is_read), None
    with suppress(Invalid):
        before = _known_properties(old_triggers, live, is_read=is_read)
    if before and not given.changes_from(before):
        return []
    lookups = Lookups(services, context, Progress(live.name, context.deadline.began), hands_over=True)
    deploys = Deploys(context.stack.events(), context.stack.operation(), _NO_LOGICAL_ID, live.name)
    # Once the link has been called, it goes by all attempts of the deploy, of which these Triggers tell only two.
    completed = None if deploys.is_new_try else before
    edit = Edit(changes_versions=True, looks_up_latest=False, may_lower_release=True, completed=completed)
    problems = request.examine(given, before, live, lookups, edit, judges_control_plane=judges_control_plane)[1]
    if problems or completed is None or not given.settings.gate or live.is_busy:
        return problems
    progress = deploy.plan(FirstLink(given, before, 0, live, deploys, lookups), judges_control_plane=False)
    assert progress.gate.record is not None
    # Alarms that are known only later are missing here, so this gate's digest may not be the link's.
    progress = progress.with_goal(gate=progress.gate.record.gate or progress.goal.gate)
    at = situation.read(progress, lookups, context.deadline.began)
    if not isinstance(at, Situation):
        return []
    problems = _of_gate(at, refuses_missing=ALARMS_EXIST in triggers)
    if problems or (question := pods.survey_needed(at)) is None:
        return problems
    needs_agent = completed.settings.watch_pods and gate.is_needed(at)
    return of_pods(lookups.ask(question), context, is_forced=given.settings.force, needs_agent=needs_agent)


def of_pods(findings: Findings | Unavailable, context: Context, *, is_forced: bool, needs_agent: bool) -> list[Problem]:
    """Not `needs_agent` in the deploy that sets WatchPods, which may make the agent only later."""
    if not isinstance(findings, Unavailable):
        refusal = pod_messages.refusal(findings, is_forced=is_forced)
        return [Problem((), f"{refusal} Nothing was changed.")] if refusal else []
    is_early = time.time() < min(context.deadline.began + findings.patience, context.deadline.work)
    return [(Passing if is_early else Problem)((), findings.message)] if needs_agent else []


def _of_gate(at: Situation, *, refuses_missing: bool) -> list[Problem]:
    action, alarms = gate.watch_alarms(at), at.progress.goal.alarms
    if isinstance(action, Proceed) and alarms:
        names = [each.name for each in at.seen.alarms(alarms) if refuses_missing or not each.is_missing]
        action = gate.watch_alarms(replace(at, progress=action.progress.with_goal(alarms=tuple(names))))
    return [Problem((), action.reason)] if isinstance(action, Fail) else []


def _sizes(triggers: Mapping[str, Any]) -> list[object]:
    return [shapes.lookup(plain_map(triggers.get(part)), "ScalingConfig") for part in ("Group", "Link")]


def _known_properties(triggers: Mapping[str, Any], live: Group, *, is_read: bool) -> Properties:
    """A value that would have made a cycle is missing from the copy, or has left only a list of its parts."""
    link = plain_map(triggers.get("Link"))
    names = "Version", "ReleaseVersion", "AllowDowngrade", "ForceUpdateEnabled", *GATE_SETTINGS
    given = {name: shapes.lookup(link, name) for name in names}
    whole: dict[str, object] = {name: value for name, value in given.items() if isinstance(value, str)}
    if isinstance(given["Alarms"], list):
        whole["Alarms"] = [each for each in given["Alarms"] if isinstance(each, str)]
    template = plain_map(shapes.lookup(link, "LaunchTemplate"))
    if template and all(isinstance(value, str) for value in template.values()):
        whole["LaunchTemplate"] = template
    snapshot = Snapshot(0, "", facts=TemplateFacts(is_read=is_read)).encode()
    whole["Triggers"] = {"Before": snapshot, "Value": shapes.lookup(link, "Triggers")}
    parsed = properties.parse({"NodegroupName": str(live.name), **whole})
    assert isinstance(parsed, Properties)
    return parsed
