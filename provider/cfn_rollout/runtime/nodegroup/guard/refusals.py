"""What a first guard refuses for its link, so that the native group between them has changed nothing yet.

The transform and the constructs copy the group's properties and the link's into that guard's Triggers.
"""

from collections.abc import Mapping
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.agent.questions import Survey
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.aws.services import Services
from cfn_rollout.runtime.nodegroup.baseline import resets
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY, version_fields
from cfn_rollout.runtime.nodegroup.checks import dry_run
from cfn_rollout.runtime.nodegroup.group import Group, GroupName, cluster_name, split_reference
from cfn_rollout.runtime.nodegroup.replacement.choice import obstacle_to_draining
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


def of_drain(
    services: Services,
    context: Context,
    live: Group | None,
    triggers: Mapping[str, Any],
    old_triggers: Mapping[str, Any],
) -> list[Problem]:
    """Of one that may not give way, before the new group is made."""
    group, link = plain_map(triggers.get("Group")), plain_map(triggers.get("Link"))
    old_link = plain_map(old_triggers.get("Link"))
    named, cluster = shapes.lookup(link, "Replaces"), cluster_name(str(group.get("ClusterName", "")))
    is_replaced = live is not None and bool(old_triggers.get("Group")) and not applies(triggers, old_triggers)
    choice, find = str(shapes.lookup(link, "OnReplacement")).upper(), services.eks.group
    watches_pods = _is_true(link, "WatchPods")
    if live and is_replaced and (choice == "DRAIN" or (watches_pods and choice != "DELETE")):
        setting, source = "OnReplacement", live if live.sizes["desiredSize"] else None
    elif isinstance(named, str) and named != shapes.lookup(old_link, "Replaces"):
        name = split_reference(named)[1]
        setting, source = "Replaces", find(GroupName(cluster, name)) if cluster and name else None
    else:
        return []
    target = live.name.name if live and not is_replaced else group.get("NodegroupName")
    if source and (obstacle := obstacle_to_draining(source, target, find)):
        return [Problem((setting,), obstacle)]
    if not (source and watches_pods):
        return []
    findings = services.agent.ask(source.name.cluster, Survey(source.name.name, drained=(source.name.name,)))
    is_forced, needs_agent = _is_true(link, "ForceUpdateEnabled"), _is_true(old_link, "WatchPods")
    return dry_run.of_pods(findings, context, is_forced=is_forced, needs_agent=needs_agent)


def _is_true(link: Mapping[str, Any], name: str) -> bool:
    return str(shapes.lookup(link, name)).strip().lower() == "true"
