"""From properties to what a deploy wants of the group. Pure. The goal is fixed once, and a chain carries it along."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.nodegroup import config, versions
from cfn_rollout.runtime.nodegroup.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, GroupName
from cfn_rollout.runtime.nodegroup.replacement.state import Replacement
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.nodegroup.update.rollback.state import FailedDeploy

# For a version field that is looked up: an alias, or LATEST.
ANY = "*"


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
    drain_retries: int = 0
    # The deploy did not ask to lower the release, so a newer one on the group is someone's patch.
    keeps_newer_release: bool = field(default=False, metadata=stored_as("release_is_old_news"))
    # Start no roll: the request asks for no versions, or OnRollback keeps the nodes.
    keeps_nodes: bool = False
    # ReleaseVersion is LATEST. Once that is looked up, `release` is the one recommended for this minor.
    wants_latest: bool = False
    recommended_for: str | None = None

    # Set in a rollback.
    undone: FailedDeploy | None = None
    # EKS refused a rollback's config as a whole, so each section is sent alone.
    splits_config: bool = False
    # Set in a new try: the earlier ones, of which one may have left some nodes replaced.
    retried: FailedDeploy | None = None

    # The task at hand, and those after it.
    replacement: Replacement | None = field(default=None, metadata=stored_as("takeover"))
    later_replacements: tuple[Replacement, ...] = ()
    # Groups whose pods were evicted, and whose nodes end once the gate is passed.
    emptied: tuple[GroupName, ...] = ()
    # A drain is gated like a roll, even when it is done.
    drains: bool = field(default=False, metadata=stored_as("is_taking_over"))

    # The digest of the chain's gate, if it has one.
    gate: str = ""
    alarms: tuple[str, ...] = ()
    bake_seconds: int = 0
    watches_pods: bool = False
    # Something reads the chain's attributes, and so counts on a pass.
    is_read: bool = False

    @property
    def has_checks(self) -> bool:
        return bool(self.alarms or self.bake_seconds)


@dataclass(frozen=True)
class Edit:
    """How a deploy's properties differ from those before them."""

    changes_versions: bool
    looks_up_latest: bool
    may_lower_release: bool
    # The properties of the last completed deploy, if they are known.
    completed: Properties | None
    # In place of the link's own config, if its sizes are held ones.
    sizes: DesiredConfig | None = None

    @classmethod
    def of(
        cls, given: Properties, completed: Properties | None, tried: Sequence[Properties], *, is_new_group: bool
    ) -> "Edit":
        """`tried` are the earlier attempts of this deploy."""
        changed = {name for each in (completed, *tried) if each for name in given.changes_from(each)}
        lowers = is_new_group or bool(changed & {"ReleaseVersion", "Triggers"})
        return cls(completed is None or bool(changed), looks_up_latest(given, completed), lowers, completed)


def minor_of(given: Properties, live: Group) -> str | None:
    return given.minor or versions.minor_of_release(given.release, live.ami_type)


def version_fields(given: Properties, live: Group) -> dict[str, str]:
    template = given.template if given.template and is_own_template(given.template, live) else None
    template_version = (ANY if versions.is_alias(template.version) else template.version) if template else None
    values = (minor_of(given, live), ANY if given.wants_latest else given.release, template_version)
    return {name: value for name, value in zip(LIVE_ATTRIBUTES, values, strict=True) if value}


def is_own_template(template: Template, live: Group) -> bool:
    if live.template_id is None:
        return False
    return template.id == live.template_id if template.id else template.name in (None, live.template_name)


def forward(given: Properties, before: Properties | None, live: Group, template_version: str | None) -> Goal:
    return Goal(
        config=config.forward(given.config, before.config if before else None),
        template_version=template_version,
        minor=None if live.has_custom_ami else minor_of(given, live),
        release=None if live.has_custom_ami or given.wants_latest else given.release,
        merged=given.settings.roll_strategy == "SINGLE_ROLL",
        force=given.settings.force,
        allow_downgrade=given.settings.allow_downgrade,
        keeps_newer_release=True,
        wants_latest=given.wants_latest and not live.has_custom_ami,
        gate=given.settings.gate,
        alarms=tuple(dict(given.settings.alarms)),
        bake_seconds=given.settings.bake_minutes * 60,
        is_read=given.facts.is_read,
        drain_retries=given.settings.drain_retries,
    )


def looks_up_latest(given: Properties, before: Properties | None) -> bool:
    """Not for just any change of properties: a label edit must not replace nodes."""
    is_same = (
        before
        and before.wants_latest
        and (given.minor, given.settings.triggers) == (before.minor, before.settings.triggers)
    )
    return given.wants_latest and not is_same


def may_change_release(given: Properties, before: Properties) -> bool:
    return (given.minor, given.release) != (before.minor, before.release) or looks_up_latest(given, before)


def declared(given: Properties, live: Group, template_version: str | None = None) -> Goal:
    """What the properties still say of the group once their deploy is over. `template_version` is an alias's."""
    named = version_fields(given, live).get("LaunchTemplateVersion")
    goal = forward(given, given, live, template_version if named == ANY else named)
    return replace(goal, config=goal.config.without(config.HELD)) if given.facts.holds_sizes else goal
