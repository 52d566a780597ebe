"""What a first guard refuses for its link, so that the native group between them has changed nothing yet. Pure.

The transform and the constructs copy the group's properties and the link's into that guard's Triggers.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.baseline import resets
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY, version_fields
from cfn_rollout.runtime.nodegroup.checks import request
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.nodegroup.update.goal import Edit
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.problems import Invalid, Problem

# A key of the Triggers, and its values.
MARKER, ALL, GROUP_ONLY = "Preflight", "All", "GroupOnly"


def applies(triggers: object, old_triggers: object) -> bool:
    """Not if the deploy may replace the group: the live one then tells nothing."""
    group, old = (plain_map(plain_map(each).get("Group")) for each in (triggers, old_triggers))
    return MARKER in plain_map(triggers) and bool(old) and all(group.get(name) == old.get(name) for name in CREATE_ONLY)


def find(
    triggers: Mapping[str, Any],
    old_triggers: Mapping[str, Any],
    live: Group,
    lookups: request.Lookups,
    *,
    is_new_try: bool,
) -> list[Problem]:
    """Raises Invalid for versions that cannot be read."""
    if properties.is_gated(plain_map(triggers.get("Link"))):
        fields, old_fields = (version_fields(each["Group"]) for each in (triggers, old_triggers))
        if problems := resets.field_refusals(fields, old_fields, resets.GATED):
            return problems
    given, before = _link_versions(triggers, live), None
    with suppress(Invalid):
        before = _link_versions(old_triggers, live)
    if before and not given.changes_from(before):
        return []
    # After a failed attempt the old Triggers are not those of the last completed deploy.
    edit = Edit(
        changes_versions=True, looks_up_latest=False, may_lower_release=True, completed=None if is_new_try else before
    )
    return request.examine(given, before, live, lookups, edit, judges_control_plane=triggers[MARKER] == ALL)[1]


def _link_versions(triggers: Mapping[str, Any], live: Group) -> Properties:
    """A value that would have made a cycle is missing from the Triggers, or has left only a list of its parts."""
    link = plain_map(triggers.get("Link"))
    given = {name: shapes.lookup(link, name) for name in ("Version", "ReleaseVersion", "AllowDowngrade")}
    whole: dict[str, object] = {name: value for name, value in given.items() if isinstance(value, str)}
    template = plain_map(shapes.lookup(link, "LaunchTemplate"))
    if template and all(isinstance(value, str) for value in template.values()):
        whole["LaunchTemplate"] = template
    parsed = properties.parse({"NodegroupName": str(live.name), **whole})
    assert isinstance(parsed, Properties)
    return parsed
