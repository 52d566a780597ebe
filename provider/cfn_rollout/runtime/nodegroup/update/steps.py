"""The steps that still lie between a group and a goal. Pure."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import config
from cfn_rollout.runtime.nodegroup.update.goal import Goal


class Kind(StrEnum):
    CONFIG = "config"
    TEMPLATE = "template"
    VERSION = "version"


@dataclass(frozen=True)
class Step:
    kind: Kind
    # The call's arguments, without the group's name and the token.
    request: dict[str, Any]
    # For a roll: what it changes, under the names of an update's params.
    moves: dict[str, str]

    def __str__(self) -> str:
        if self.kind is Kind.CONFIG:
            return "the config change"
        words = {
            "LaunchTemplateVersion": "launch template version",
            "Version": "Kubernetes",
            "ReleaseVersion": "release",
        }
        return "the roll to " + " and ".join(f"{words[name]} {value}" for name, value in self.moves.items())


def steps(goal: Goal, live: Group, needless: Collection[str] = ()) -> list[Step]:
    """In order. The config goes first, so that it governs the rolls; then the roll that can be undone."""
    found = []
    if sections := config.request(goal.config, config.flatten(live.described)):
        found.append(Step(Kind.CONFIG, sections, {}))
    template_version = template_target(goal, live)
    target = None if Kind.VERSION in needless else _version_target(goal, live)
    if template_version != live.template_version and Kind.TEMPLATE not in needless and not (target and goal.merged):
        found.append(_roll(Kind.TEMPLATE, goal, live, live.minor, live.release, template_version))
        live = replace(live, template_version=template_version)
    if target:
        found.append(_roll(Kind.VERSION, goal, live, *target, template_version))
    return found


def template_target(goal: Goal, live: Group) -> str | None:
    not_our_doing = goal.undone and goal.undone.template_version not in (None, live.template_version)
    return live.template_version if goal.template_version is None or not_our_doing else goal.template_version


def held_warning(goal: Goal, live: Group) -> str | None:
    if not (_concerns_version(goal, live) and _is_held(goal, live)):
        return None
    return f"The group stays on Kubernetes {live.minor} and its release: it is not taken back to {goal.minor}."


def _version_target(goal: Goal, live: Group) -> tuple[str, str | None] | None:
    if not _concerns_version(goal, live) or _is_held(goal, live):
        return None
    if goal.minor and goal.minor != live.minor:
        return goal.minor, goal.release
    return (live.minor, goal.release) if goal.release and goal.release != live.release else None


def _concerns_version(goal: Goal, live: Group) -> bool:
    return goal.undone is None or goal.undone.minor == live.minor or goal.undone.release == live.release


def _is_held(goal: Goal, live: Group) -> bool:
    return goal.minor is not None and versions.is_below(goal.minor, live.minor) and not goal.allow_downgrade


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
