"""From properties to what a request wants of the group. Pure. The goal is fixed once, and a chain carries it along."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.update import config
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.records import stored_as
from cfn_rollout.runtime.shapes import template_name

ANY = "*"


@dataclass(frozen=True)
class FailedDeploy:
    """What a failed deploy asked for. A rollback leaves alone whatever that deploy did not bring about."""

    # Of its last attempt, where that differs from the target. They decide when there is no evidence.
    minor: str | None = None
    release: str | None = None
    template_version: str | None = None
    # None if the stack's events did not tell.
    began: float | None = None
    # Each attempt's values, by the name of an update's param. ANY stands for an alias, or LATEST.
    asked: dict[str, list[str]] = field(default_factory=dict)
    # When the chain was at work, as pairs of a start and an end.
    spans: tuple[tuple[float, ...], ...] | None = None
    # With KEEP_IF_HEALTHY: the nodes stay if no roll failed and they run these values.
    healthy: dict[str, str] | None = None

    def may_have_started(self, update: Update) -> bool:
        if self.spans is None:
            return update.created >= (self.began or 0)
        return any(start <= update.created <= end for start, end in self.spans)


@dataclass(frozen=True)
class Takeover:
    """The nodes of a group that this one replaces."""

    old: GroupName
    # What there is to do: "carry" its size over, "drain" it too, or "give back" what a drain took.
    task: str
    deploy: int
    # The old group's size when the request arrived.
    size: int = 0
    # The nodes that the new group has for work of its own.
    others: int = 0
    # The deploy names a new DesiredSize, so the new group does not grow.
    may_grow: bool = True


CARRY, DRAIN, GIVE_BACK = "carry", "drain", "give back"


@dataclass(frozen=True)
class Goal:
    config: DesiredConfig = field(default_factory=DesiredConfig)
    # A number, never an alias.
    template_version: str | None = None
    minor: str | None = None
    release: str | None = None
    merged: bool = False
    force: bool = False
    allow_downgrade: bool = False
    # The deploy did not ask to lower the release, so a newer one on the group is someone's patch.
    keeps_newer_release: bool = field(default=False, metadata=stored_as("release_is_old_news"))
    # EKS refused the config as a whole, so each section is sent alone.
    splits_config: bool = False
    # Set in a rollback.
    undone: FailedDeploy | None = None
    # Set in a new try: the earlier ones, of which one may have left some nodes replaced.
    retried: FailedDeploy | None = None
    # Start no roll: the request asks for no versions, or OnRollback keeps the nodes.
    keeps_nodes: bool = False
    # ReleaseVersion is LATEST. Once that is looked up, `release` is the one recommended for this minor.
    wants_latest: bool = False
    recommended_for: str | None = None
    # None once it is done.
    takeover: Takeover | None = None
    # A drain is gated like a roll, even when it is done.
    is_taking_over: bool = False
    # The digest of the chain's gate, if it has one.
    gate: str = ""
    alarms: tuple[str, ...] = ()
    bake_seconds: int = 0
    drain_retries: int = 0

    @property
    def has_checks(self) -> bool:
        return bool(self.alarms or self.bake_seconds)


@dataclass(frozen=True)
class Ask:
    """What a forward request asks for, by how it differs from those before it."""

    versions: bool
    # LATEST is to be looked up.
    patch: bool
    lower_release: bool
    # The properties of the last completed deploy, if they are known.
    settled: Properties | None
    # In place of the link's own config, if its sizes are held ones.
    sizes: DesiredConfig | None = None

    @classmethod
    def of(
        cls, given: Properties, settled: Properties | None, tried: Sequence[Properties], *, is_new_group: bool
    ) -> "Ask":
        """`tried` are the earlier attempts of this deploy."""
        changed = {name for each in (settled, *tried) if each for name in given.changes_from(each)}
        lowers = is_new_group or bool(changed & {"ReleaseVersion", "Triggers"})
        return cls(settled is None or bool(changed), asks_for_a_patch(given, settled), lowers, settled)


def minor_asked(given: Properties, live: Group) -> str | None:
    return given.minor or versions.minor_of_release(given.release, live.ami_type)


def is_own_template(template: Template, live: Group) -> bool:
    if live.template_id is None:
        return False
    return template.id == live.template_id if template.id else template.name in (None, live.template_name)


def forward(given: Properties, before: Properties | None, live: Group, template_version: str | None) -> Goal:
    return Goal(
        config=config.forward(given.config, before.config if before else None),
        template_version=template_version,
        minor=None if live.has_custom_ami else minor_asked(given, live),
        release=None if live.has_custom_ami or given.wants_latest else given.release,
        merged=given.settings.roll_strategy == "SINGLE_ROLL",
        force=given.settings.force,
        allow_downgrade=given.settings.allow_downgrade,
        keeps_newer_release=True,
        wants_latest=given.wants_latest and not live.has_custom_ami,
        gate=given.settings.gate,
        alarms=tuple(dict(given.settings.alarms)),
        bake_seconds=given.settings.bake_minutes * 60,
        drain_retries=given.settings.drain_retries,
    )


def asks_for_a_patch(given: Properties, before: Properties | None) -> bool:
    """Whether a change of properties makes LATEST be looked up. A label edit must not replace nodes."""
    is_same = (
        before
        and before.wants_latest
        and (given.minor, given.settings.triggers) == (before.minor, before.settings.triggers)
    )
    return given.wants_latest and not is_same


def may_change_release(given: Properties, before: Properties) -> bool:
    return (given.minor, given.release) != (before.minor, before.release) or asks_for_a_patch(given, before)


def lasting(given: Properties, live: Group, template_version: str | None = None) -> Goal:
    """What the properties go on asking once their deploy is over. `template_version` is what an alias meant."""
    named = _asked(given, live).get("LaunchTemplateVersion")
    wanted = forward(given, given, live, template_version if named == ANY else named)
    return replace(wanted, config=wanted.config.without(config.HELD)) if given.holds_sizes else wanted


def backward(
    restored: Properties, failed: Sequence[Properties], live: Group, target: Mapping[str, str], found: Mapping[str, Any]
) -> Goal:
    """`failed` is what each attempt of the deploy asked for, newest first. `target` and `found` are a snapshot's."""
    target = target or {name: value for name, value in _asked(restored, live).items() if value != ANY}
    undone, template_version = failed_deploy(restored, failed, live), target.get("LaunchTemplateVersion")
    last = {name: value for name, value in _asked(failed[0], live).items() if value not in (ANY, target.get(name))}
    asked_another = set(undone.asked["LaunchTemplateVersion"]) - {template_version}
    asked_config = [each.config for each in failed]
    earlier_config = config.completed(restored.config, asked_config, found)
    flat = config.flatten(live.described)
    if any(each.holds_sizes for each in failed):
        # Someone may have changed the bounds by hand, and the deploy has set only those that it changed.
        earlier_config = {
            **earlier_config,
            **{
                key: value
                for key, value in config.flatten(found).items()
                if key in earlier_config and config.section_of(key) in config.HELD
            },
        }
    return Goal(
        config=config.with_size_back(config.backward(earlier_config, asked_config, flat), asked_config, found, flat),
        template_version=template_version if asked_another else None,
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


def failed_deploy(completed: Properties | None, failed: Sequence[Properties], live: Group) -> FailedDeploy:
    attempts = [_asked(each, live) for each in failed]
    if all(each.wants_latest and not asks_for_a_patch(each, completed) for each in failed):
        attempts = [{name: value for name, value in each.items() if name != "ReleaseVersion"} for each in attempts]
    return FailedDeploy(
        asked={name: sorted({each[name] for each in attempts if name in each}) for name in LIVE_ATTRIBUTES}
    )


def _asked(given: Properties, live: Group) -> dict[str, str]:
    template = given.template if given.template and is_own_template(given.template, live) else None
    template_version = (ANY if versions.is_alias(template.version) else template.version) if template else None
    values = (minor_asked(given, live), ANY if given.wants_latest else given.release, template_version)
    return {name: value for name, value in zip(LIVE_ATTRIBUTES, values, strict=True) if value}


def ignored(given: Properties, before: Properties | None, live: Group) -> list[str]:
    """Warnings about what a forward request says, or has stopped saying, to no effect."""
    warnings = []
    if live.has_custom_ami and (given.minor or given.release):
        warnings.append("Version and ReleaseVersion are ignored: the group's custom AMI decides them.")
    unsent = config.unsent_desired_size(given.config, before.config if before else None, live.described)
    if unsent and not given.holds_sizes:
        warnings.append(unsent)
    for section in config.COLLECTIONS:
        if before and before.config.get(section) and section not in given.config:
            name, empty = template_name(section), "{}" if section == "labels" else "[]"
            warnings.append(
                f"{name} is now left out, so the group keeps them, and they count as someone else's. "
                f"To remove them, deploy {name} once more as it was, and then deploy {name}: {empty}."
            )
    return warnings
