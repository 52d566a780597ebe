"""What a first guard refuses for its link, so that the native group between them has changed nothing yet.

The transform and the constructs copy the group's properties and the link's into that guard's Triggers.
"""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.baseline import resets
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY, version_fields
from cfn_rollout.runtime.nodegroup.checks import dry_run
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Problem
from cfn_rollout.runtime.protocol.resource import Context

# A key of the Triggers, and its values.
MARKER, ALL, GROUP_ONLY = "Preflight", "All", "GroupOnly"


def applies(triggers: object, old_triggers: object) -> bool:
    """Not if the deploy may replace the group: the live one then tells nothing."""
    group, old = (plain_map(plain_map(each).get("Group")) for each in (triggers, old_triggers))
    return MARKER in plain_map(triggers) and bool(old) and all(group.get(name) == old.get(name) for name in CREATE_ONLY)


def find(
    services: Services, context: Context, live: Group, triggers: Mapping[str, Any], old_triggers: Mapping[str, Any]
) -> list[Problem]:
    """Raises Invalid for versions that cannot be read."""
    if properties.is_gated(plain_map(triggers.get("Link"))):
        fields, old_fields = (version_fields(each["Group"]) for each in (triggers, old_triggers))
        if problems := resets.field_refusals(fields, old_fields, resets.GATED):
            return problems
    return dry_run.refusals(
        services, context, live, triggers, old_triggers, judges_control_plane=triggers[MARKER] == ALL
    )
