"""What a rollback's request to a first link is to do, decided once when it arrives. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.replacement import planning as replacement
from cfn_rollout.runtime.nodegroup.update import goal as goals
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.first_link import FirstLink, Lookups
from cfn_rollout.runtime.nodegroup.update.gate import planning as gate
from cfn_rollout.runtime.nodegroup.update.goal import ANY, Goal
from cfn_rollout.runtime.nodegroup.update.handover.state import HandoverState
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.rollback import evidence
from cfn_rollout.runtime.protocol import history

# Stands in for a rollback's steps until they are known, so that it cannot run out of time and succeed.
_UNPLANNED = ("whatever undoes the failed deploy",)


def plan(link: FirstLink) -> Progress:
    restored, live, deploys = link.given, link.live, link.deploys
    # One resource alone goes back by one attempt. But once it has its completed properties, no rollback calls it again.
    is_partial = deploys.operation.is_of_one_resource and restored != deploys.last_completed()
    attempts = deploys.attempts[:1] if is_partial else deploys.attempts
    # A continued rollback may call a link again. Its old properties are then no longer the failed deploy's.
    last = deploys.requests(attempts[:1]) if deploys.has_answered_in_rollback() else []
    failed = [*(last or filter(None, [link.before])), *deploys.requests(attempts[1:])]
    snapshot = deploys.snapshot(failed)
    found = link.versions_in(snapshot)
    handover = HandoverState(reported=found, declared=goals.declared(restored, live))
    progress = Progress(live.name, link.began, live=live.attributes, handover=handover)
    if failed:
        goal = _backward(restored, failed, live, found, snapshot.config if snapshot and found else {})
        assert goal.undone is not None
        undone = replace(
            goal.undone, healthy=gate.healthy_versions(link, failed[0], attempts[-1].began if attempts else None)
        )
        if attempts:
            undone = replace(undone, began=attempts[-1].began, spans=deploys.spans(attempts))
        progress = replace(progress, goal=replace(goal, undone=undone)).with_roll(ahead=_UNPLANNED)
        progress = progress.warn(None if attempts else evidence.UNREADABLE)
    return replacement.for_rollback(gate.for_rollback(progress, link, failed, found), link, failed)


def resume(deploys: Deploys, lookups: Lookups) -> Progress | None:
    """For a later link, if the roll back has outlasted the links before it and it was not given their Continuation.

    It then does as the first link would: it follows that roll, fails with it, and tries again when continued.
    """
    live, found = lookups.group(), deploys.link_with_unfinished_rollback()
    if live is None or found is None:
        return None
    first, restored = found
    failed = next(iter(first.requests(first.attempts[:1])), None)
    began = history.rollback_began(first.attempts[0].events)
    return plan(FirstLink(restored, failed, began, live, first, lookups)) if began else None


def _backward(
    restored: Properties, failed: Sequence[Properties], live: Group, target: Mapping[str, str], found: Mapping[str, Any]
) -> Goal:
    """`failed` is what each attempt of the deploy asked for, newest first. `target` and `found` are a snapshot's."""
    target = target or {name: value for name, value in goals.version_fields(restored, live).items() if value != ANY}
    undone, template_version = evidence.failed_deploy(restored, failed, live), target.get("LaunchTemplateVersion")
    last = goals.version_fields(failed[0], live)
    last = {name: value for name, value in last.items() if value not in (ANY, target.get(name))}
    attempted_another = set(undone.attempted["LaunchTemplateVersion"]) - {template_version}
    return Goal(
        config=_earlier_config(restored, failed, live, found),
        template_version=template_version if attempted_another else None,
        minor=None if live.has_custom_ami else target.get("Version"),
        release=None if live.has_custom_ami else target.get("ReleaseVersion"),
        merged=True,
        force=restored.settings.force,
        allow_downgrade=any(each.settings.allow_downgrade for each in (restored, *failed)),
        undone=replace(
            undone,
            minor=last.get("Version"),
            release=last.get("ReleaseVersion"),
            template_version=last.get("LaunchTemplateVersion"),
        ),
        keeps_nodes=failed[0].settings.on_rollback == "KEEP",
    )


def _earlier_config(
    restored: Properties, failed: Sequence[Properties], live: Group, found: Mapping[str, Any]
) -> DesiredConfig:
    attempted, flat = [each.config for each in failed], config.flatten(live.described)
    earlier = dict(config.completed(restored.config, attempted, found))
    if any(each.facts.holds_sizes for each in failed):
        # Someone may have changed the bounds by hand, and the deploy has set only those that it changed.
        held = {key: value for key, value in config.flatten(found).items() if config.section_of(key) in config.HELD}
        earlier |= {key: held[key] for key in held.keys() & earlier.keys()}
    return config.with_size_back(config.backward(earlier, attempted, flat), attempted, found)
