"""Which of a group's updates are a failed deploy's own doing. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from cfn_rollout.runtime.nodegroup.config import DESIRED, DesiredConfig, section_of
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group
from cfn_rollout.runtime.nodegroup.update import goal as goals
from cfn_rollout.runtime.nodegroup.update.goal import ANY, Goal
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.update.rollback.state import FailedDeploy
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory

UNREADABLE = (
    "The stack's events or the group's updates could not be read, so the rollback took each value that equals "
    "the failed deploy's for that deploy's doing."
)


def failed_deploy(completed: Properties | None, failed: Sequence[Properties], live: Group) -> FailedDeploy:
    attempts = [goals.version_fields(each, live) for each in failed]
    if all(each.wants_latest and not goals.looks_up_latest(each, completed) for each in failed):
        attempts = [{name: value for name, value in each.items() if name != "ReleaseVersion"} for each in attempts]
    return FailedDeploy(
        attempted={name: sorted({each[name] for each in attempts if name in each}) for name in LIVE_ATTRIBUTES}
    )


def narrowed(goal: Goal, live: Group, history: UpdateHistory | None) -> Goal:
    """The goal, less what the failed deploy did not bring about. A forward goal stays whole."""
    failed = goal.undone
    if failed is None:
        return goal
    if failed.began is None or history is None:
        moved = _equal_to_attempted(failed, live)
    else:
        origins = {name: roll for name in failed.attempted if (roll := _moved_from(name, failed, live, history))}
        moved = set(origins)
        goal = _back_to(replace(goal, config=_configured(goal.config, history, failed)), origins, failed.began)
    # A release belongs to its minor, so it cannot go back while a minor that is someone else's stays.
    moves_version = "Version" in moved or ("ReleaseVersion" in moved and goal.minor in (None, live.minor))
    is_healthy = (
        failed.healthy is not None
        and all(failed.healthy.get(name) in (None, live.attributes[name]) for name in moved)
        and not failed_roll(failed, live, history)
    )
    return replace(
        goal,
        template_version=goal.template_version if "LaunchTemplateVersion" in moved else None,
        minor=goal.minor if moves_version else None,
        release=goal.release if moves_version else None,
        keeps_nodes=goal.keeps_nodes or is_healthy,
    )


def failed_roll(failed: FailedDeploy | None, live: Group, history: UpdateHistory | None) -> Update | None:
    """The deploy's own roll that failed, unless a later one has given all nodes the group's values."""
    if failed is None or history is None:
        return None
    for roll in takewhile(lambda each: not each.succeeded, reversed(history.rolls)):
        moves = (name for name, value in roll.target.items() if value != live.attributes[name])
        if roll.failed and any(_is_own(roll, name, failed, history) for name in moves):
            return roll
    return None


def _moved_from(name: str, failed: FailedDeploy, live: Group, history: UpdateHistory) -> Update | None:
    """If the deploy set the field: the roll before its own, or its own first if there was none.

    Each roll names all three fields, so only one that differs from the roll before it has set a field.
    """
    good = [roll for roll in history.rolls if not roll.failed]
    changes = good[:1] + [roll for before, roll in pairwise(good) if before.params.get(name) != roll.params.get(name)]
    own = list(takewhile(lambda roll: _is_own(roll, name, failed, history), reversed(changes)))
    if not own or own[0].params.get(name) != live.attributes[name]:
        return None
    return own[-1] if len(own) == len(changes) else changes[-len(own) - 1]


def _is_own(roll: Update, name: str, failed: FailedDeploy, history: UpdateHistory) -> bool:
    """An attempt looks LATEST or an alias up once. So that stands only for the first new value of each."""
    attempted, value = failed.attempted.get(name, []), roll.params.get(name)
    if not failed.may_have_started(roll) or value in attempted or ANY not in attempted:
        return failed.may_have_started(roll) and value in attempted
    start = max((start for start, _ in failed.spans or () if start <= roll.created), default=failed.began or 0)
    earlier = [each.params.get(name) for each in history.rolls if each.created < start and each.succeeded]
    later = (each.params.get(name) for each in history.rolls if each.created >= start)
    return value == next((each for each in later if each not in earlier[-1:]), None)


def _back_to(goal: Goal, origins: Mapping[str, Update], began: float) -> Goal:
    """Someone may have rolled the group between the snapshot and the deploy's own roll."""
    assert goal.undone is not None
    theirs = {
        name: roll.params.get(name)
        for name, roll in origins.items()
        if roll.created >= began and not goal.undone.may_have_started(roll)
    }
    return replace(
        goal,
        template_version=goal.template_version and theirs.get("LaunchTemplateVersion", goal.template_version),
        release=goal.release if "Version" in origins else goal.release and theirs.get("ReleaseVersion", goal.release),
    )


def _equal_to_attempted(failed: FailedDeploy, live: Group) -> set[str]:
    same = {
        "Version": failed.minor == live.minor,
        "ReleaseVersion": failed.release == live.release,
        "LaunchTemplateVersion": failed.template_version in (None, live.template_version),
    }
    return {name for name, is_same in same.items() if is_same}


def _configured(desired: DesiredConfig, history: UpdateHistory, failed: FailedDeploy) -> DesiredConfig:
    updates = [each for each in history.recent if each.is_config and not each.failed and failed.may_have_started(each)]
    only_from = {
        key: attempted
        for key, attempted in desired.only_from.items()
        if any(
            update.sets(key, attempted) or _sends_whole_section(update.params.keys(), key, attempted)
            for update in updates
        )
    }
    has_resized = any(update.params.keys() & {"MinSize", "MaxSize", "DesiredSize"} for update in updates)
    want = {key: value for key, value in desired.want.items() if key in only_from or (key == DESIRED and has_resized)}
    return replace(desired, want=want, only_from=only_from)


def _sends_whole_section(params: Collection[str], key: str, attempted: object) -> bool:
    """A setting that the deploy did not name can still go, as MaxUnavailable does when the percentage is set."""
    prefixes = {"updateConfig": "MaxUnavailable", "nodeRepairConfig": "NodeRepair", "warmPoolConfig": "WarmPool"}
    prefix = prefixes.get(section_of(key))
    return attempted is None and prefix is not None and any(name.startswith(prefix) for name in params)
