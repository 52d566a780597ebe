"""The steps that still lie between a group and a goal. Pure."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from cfn_rollout.runtime.nodegroup import config, versions
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.updates import Update


class Kind(StrEnum):
    CONFIG = "config"
    TEMPLATE = "template"
    VERSION = "version"
    # To the group's own values, for the nodes that a failed roll has replaced.
    RESTORE = "restore"
    # A config change of either group, while one replaces the other.
    REPLACEMENT = "takeover"


ROLLS = (Kind.TEMPLATE, Kind.VERSION, Kind.RESTORE)


@dataclass(frozen=True)
class Step:
    kind: Kind
    # The call's arguments, without the group's name and the token.
    request: dict[str, Any]
    # What it changes: for a roll under the names of an update's params, for the config as flat entries.
    moves: dict[str, Any]
    # Of a replacement.
    group: GroupName | None = None
    title: str = ""

    def __str__(self) -> str:
        if self.title:
            return f"{self.title} ({self.group})"
        if self.kind is Kind.CONFIG:
            return "the config change"
        words = {
            "LaunchTemplateVersion": "launch template version",
            "Version": "Kubernetes",
            "ReleaseVersion": "release",
        }
        return "the roll to " + " and ".join(f"{words[name]} {value}" for name, value in self.moves.items())

    @property
    def is_roll(self) -> bool:
        return self.kind in ROLLS

    @property
    def in_detail(self) -> str:
        return f"the change of {', '.join(map(config.name_of, self.moves))}" if self.kind is Kind.CONFIG else str(self)

    def is_done_by(self, update: Update) -> bool:
        if update.is_config != (self.kind is Kind.CONFIG):
            return False
        if not update.is_config:
            return all(update.params.get(name) == value for name, value in self.moves.items())
        return {update.sets(key, value) for key, value in self.moves.items()} - {None} == {True}


def between(live: Group, goal: Goal, needless: Collection[str] = ()) -> list[Step]:
    """In order. The config goes first, so that it governs the rolls; then the roll that can be undone."""
    found = _config_steps(goal, live)
    template_version = goal.template_version or live.template_version
    target = None if Kind.VERSION in needless else version_target(goal, live)
    if template_version != live.template_version and Kind.TEMPLATE not in needless and not (target and goal.merged):
        found.append(_roll(Kind.TEMPLATE, goal, live, live.minor, live.release, template_version))
        live = replace(live, template_version=template_version)
    if target:
        found.append(_roll(Kind.VERSION, goal, live, *target, template_version))
    return found


def not_shown(live: Group, goal: Goal, done: Collection[str]) -> list[Step]:
    """Steps that are done, and whose values the group does not show."""
    return [step for step in between(live, replace(goal, merged=False)) if step.kind in done]


def restoring(goal: Goal, live: Group, failed_roll: Update) -> Step:
    step = _roll(Kind.RESTORE, goal, live, live.minor, live.release, live.template_version)
    own = live.attributes
    return replace(step, moves={name: own[name] for name, value in failed_roll.target.items() if value != own[name]})


def keeps_release(goal: Goal, live: Group) -> bool:
    """Whether the group stays on a release that is newer than the pinned one."""
    if not goal.keeps_newer_release or goal.recommended_for or goal.release in (None, live.release):
        return False
    return goal.minor in (None, live.minor) and versions.is_behind(goal.release or "", live, live.minor)


def keeps_minor(goal: Goal, live: Group) -> bool:
    """Whether the group stays on a minor above the goal's."""
    return goal.minor is not None and versions.is_below(goal.minor, live.minor) and not goal.allow_downgrade


def _config_steps(goal: Goal, live: Group) -> list[Step]:
    changed = config.fitted(goal.config, config.flatten(live.described))
    parts = [changed]
    if goal.splits_config:
        parts = [{k: v for k, v in changed.items() if config.section_of(k) == name} for name in config.SECTIONS]
    return [Step(Kind.CONFIG, config.request(part, goal.config, live), part) for part in parts if part]


def version_target(goal: Goal, live: Group) -> tuple[str, str | None] | None:
    minor, release = (live.minor, None) if keeps_minor(goal, live) else (goal.minor or live.minor, goal.release)
    if keeps_release(goal, live):
        release = None
    if goal.recommended_for:
        # Judged at each step, since another update may have moved the group since the lookup.
        is_usable = goal.recommended_for == minor and not versions.is_behind(goal.release or "", live, minor)
        release = goal.release if is_usable else None
    return (minor, release) if minor != live.minor or release not in (None, live.release) else None


def _roll(kind: Kind, goal: Goal, live: Group, minor: str, release: str | None, template_version: str | None) -> Step:
    """The whole target, since EKS reads an omitted field as "newest"."""
    request: dict[str, Any] = {"force": goal.force}
    target = {}
    if template_version:
        request["launchTemplate"] = {"id": live.template_id, "version": template_version}
        target["LaunchTemplateVersion"] = template_version
    if not live.has_custom_ami:
        request["version"] = target["Version"] = minor
        if release:
            request["releaseVersion"] = target["ReleaseVersion"] = release
    return Step(kind, request, {name: value for name, value in target.items() if value != live.attributes[name]})
