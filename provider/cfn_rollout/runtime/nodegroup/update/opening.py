"""The start of a request: read the group, run the pre-flight checks, and fix the goal."""

import time

from botocore.exceptions import ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import goal, preflight
from cfn_rollout.runtime.nodegroup.update import steps as plan
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.lookups import Lookups
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.problems import Invalid, Problem
from cfn_rollout.runtime.protocol.deadline import Deadline

# EC2 may take a moment to show a version that this very deploy made.
_VISIBILITY = 5


class NotVisibleYet(Exception):
    pass


def forward_goal(
    observer: Lookups, given: Properties, before: Properties | None, live: Group, deadline: Deadline
) -> Goal:
    """Raises Invalid with all that is sure to fail."""
    if elsewhere := list(preflight.check_region(given, live)):
        # The other checks would be about the wrong group.
        raise Invalid(elsewhere)
    observer.warnings += goal.ignored(given, before, live)
    problems = list(preflight.check_versions(given, before, live))
    versions_are_sound = not problems
    template_version = None
    if given.template:
        patient = time.time() < min(deadline.began + _VISIBILITY, deadline.work)
        template_version, template_problems = _template_version(observer, given.template, live, patient)
        problems += template_problems
    wanted = goal.forward(given, before, live, template_version)
    problems += preflight.check_config(wanted.config, live)
    new_minor = next((step.moves["Version"] for step in plan.steps(wanted, live) if "Version" in step.moves), None)
    control_plane = observer.control_plane(live.name) if new_minor and versions_are_sound else None
    # While the control plane upgrades, its version means nothing. The roller checks again once it is done.
    if new_minor and control_plane and not control_plane.is_busy:
        problems += preflight.check_control_plane(new_minor, live, control_plane)
    if problems:
        raise Invalid(problems)
    return wanted


def _template_version(
    observer: Lookups, template: Template, live: Group, patient: bool
) -> tuple[str | None, list[Problem]]:
    if problems := list(preflight.check_template_identity(template, live)):
        return None, problems
    if template.version == live.template_version:
        return template.version, []
    try:
        wanted = observer.template_version(live, template.version)
        if wanted and wanted.number == live.template_version:
            return wanted.number, []
        current = wanted and observer.live_template_version(live)
    except ClientError as error:
        # An alias has to be resolved. A number can be sent unseen.
        if not aws.is_denied(error) or versions.is_alias(template.version):
            raise
        observer.note_denial("launch template", error)
        return template.version, []
    if wanted is None:
        if patient:
            raise NotVisibleYet
        return None, [Problem(("LaunchTemplate", "Version"), f"{live.template_id} has no version {template.version}.")]
    if current and wanted.launches_same_nodes_as(current):
        return wanted.number, []
    if (fault := preflight.user_data_fault(wanted, live)) and not fault.certain:
        observer.warnings.append(str(fault))
    return wanted.number, list(preflight.check_template_version(wanted, current, live))
