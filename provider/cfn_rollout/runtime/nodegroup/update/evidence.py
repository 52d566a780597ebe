"""Which part of a rollback's goal is the failed deploy's own doing. Pure."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig, section_of
from cfn_rollout.runtime.nodegroup.update.goal import ANY, FailedDeploy, Goal
from cfn_rollout.runtime.nodegroup.updates import UpdateHistory

UNREADABLE = (
    "The stack's events or the group's updates could not be read, so the rollback took each value that equals "
    "the failed deploy's for that deploy's doing."
)


def narrowed(goal: Goal, live: Group, history: UpdateHistory | None) -> Goal:
    """The goal, less what the failed deploy did not bring about. A forward goal stays whole."""
    failed = goal.undone
    if failed is None:
        return goal
    if failed.began is None or history is None:
        moved = _equal_to_asked(failed, live)
    else:
        moved = {name for name in failed.asked if _was_rolled(name, failed, live, history, failed.began)}
        goal = replace(goal, config=_configured(goal.config, history, failed.began))
    # A release belongs to its minor, so it cannot go back while a minor that is someone else's stays.
    moves_version = "Version" in moved or ("ReleaseVersion" in moved and goal.minor in (None, live.minor))
    return replace(
        goal,
        template_version=goal.template_version if "LaunchTemplateVersion" in moved else None,
        minor=goal.minor if moves_version else None,
        release=goal.release if moves_version else None,
    )


def proven_release(goal: Goal, pinned: str | None, live: Group, history: UpdateHistory | None) -> str | None:
    """The release that a rollback reports if it may leave the group on one that has not passed its checks.

    The next deploy may hand the attribute to a dependant without calling this chain. Empty if no release is known.
    """
    since = goal.undone and goal.undone.unproven_since
    if not since or history is None or live.has_custom_ami:
        return None
    rolls = [(roll.created, roll.params.get("ReleaseVersion", "")) for roll in history.rolls if not roll.failed]
    unproven = {release for created, release in rolls if created >= since}
    if not unproven:
        return None
    release = goal.release or live.release
    # An earlier rollback's roll has brought back a lower one.
    if release not in unproven or any(versions.is_below(release, other) for other in unproven):
        return release
    return pinned or next((release for created, release in reversed(rolls) if created < since), "")


def _equal_to_asked(failed: FailedDeploy, live: Group) -> set[str]:
    same = {
        "Version": failed.minor == live.minor,
        "ReleaseVersion": failed.release == live.release,
        "LaunchTemplateVersion": failed.template_version in (None, live.template_version),
    }
    return {name for name, is_same in same.items() if is_same}


def _was_rolled(name: str, failed: FailedDeploy, live: Group, history: UpdateHistory, since: float) -> bool:
    """Each roll names all three fields, so only one that differs from the roll before it has set a field."""
    value = live.attributes[name]
    rolls = [(roll.created, roll.params.get(name)) for roll in history.rolls if not roll.failed]
    return bool({value, ANY} & set(failed.asked[name])) and any(
        created >= since and after == value != before for (_, before), (created, after) in pairwise([(0, None), *rolls])
    )


def _configured(desired: DesiredConfig, history: UpdateHistory, since: float) -> DesiredConfig:
    updates = [each for each in history.recent if each.is_config and not each.failed and each.created >= since]
    only_from = {
        key: asked
        for key, asked in desired.only_from.items()
        if any(update.sets(key, asked) or _sends_whole_section(update.params.keys(), key, asked) for update in updates)
    }
    return replace(
        desired, want={key: desired.want[key] for key in only_from if key in desired.want}, only_from=only_from
    )


def _sends_whole_section(params: Collection[str], key: str, asked: object) -> bool:
    """A setting that the deploy did not name can still go, as MaxUnavailable does when the percentage is set."""
    prefixes = {"updateConfig": "MaxUnavailable", "nodeRepairConfig": "NodeRepair", "warmPoolConfig": "WarmPool"}
    prefix = prefixes.get(section_of(key))
    return asked is None and prefix is not None and any(name.startswith(prefix) for name in params)
