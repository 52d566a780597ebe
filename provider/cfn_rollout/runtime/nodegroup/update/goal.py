"""From properties to what a request wants of the group. Pure. The goal is fixed once, and a chain carries it along."""

from dataclasses import dataclass, field

from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import config
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.shapes import template_name


@dataclass(frozen=True)
class FailedDeploy:
    """What a failed deploy asked for. A rollback leaves alone whatever that deploy did not bring about."""

    minor: str | None = None
    release: str | None = None
    template_version: str | None = None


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
    # The deploy did not touch the pinned release, so it should not fail if EKS will not go back to it.
    release_is_old_news: bool = False
    # Set in a rollback.
    undone: FailedDeploy | None = None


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
        release=None if live.has_custom_ami else given.release,
        merged=given.single_roll,
        force=given.force,
        allow_downgrade=given.allow_downgrade,
        release_is_old_news=before is not None and before.release == given.release,
    )


def backward(restored: Properties, failed: Properties, live: Group) -> Goal:
    minor, failed_minor = minor_asked(restored, live), minor_asked(failed, live)
    template, failed_template = restored.template, failed.template
    template_version = failed_version = None
    if template and failed_template and all(is_own_template(each, live) for each in (template, failed_template)):
        if template.version != failed_template.version and not versions.is_alias(template.version):
            template_version = template.version
        failed_version = None if versions.is_alias(failed_template.version) else failed_template.version
    return Goal(
        config=config.backward(restored.config, failed.config),
        template_version=template_version,
        minor=None if live.has_custom_ami else minor,
        release=None if live.has_custom_ami else restored.release,
        merged=True,
        force=restored.force,
        allow_downgrade=restored.allow_downgrade or failed.allow_downgrade,
        undone=FailedDeploy(
            minor=failed_minor if failed_minor != minor else None,
            release=failed.release if failed.release != restored.release else None,
            template_version=failed_version,
        ),
    )


def ignored(given: Properties, before: Properties | None, live: Group) -> list[str]:
    """Warnings about what a forward request says, or has stopped saying, to no effect."""
    warnings = []
    if live.has_custom_ami and (given.minor or given.release):
        warnings.append("Version and ReleaseVersion are ignored: the group's custom AMI decides them.")
    for section in config.COLLECTIONS:
        if before and before.config.get(section) and section not in given.config:
            name = template_name(section)
            warnings.append(
                f"{name} is now left out, so the group keeps them. An empty {name} would have removed them."
            )
    return warnings
