"""What is sure to fail, often many minutes into a roll. Pure. A rollback never comes here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol, TypeVar

from cfn_rollout.runtime import userdata
from cfn_rollout.runtime.nodegroup import config, versions
from cfn_rollout.runtime.nodegroup.aws import ssm
from cfn_rollout.runtime.nodegroup.aws.ec2 import TemplateVersion
from cfn_rollout.runtime.nodegroup.checks import constraints, labels
from cfn_rollout.runtime.nodegroup.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group
from cfn_rollout.runtime.nodegroup.update import goal as goals
from cfn_rollout.runtime.nodegroup.update.goal import Edit, Goal
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.nodegroup.update.roll import steps
from cfn_rollout.runtime.problems import Problem, Violation
from cfn_rollout.runtime.shapes import template_name

_REPLACE = "That takes a new node group."
_KUBELET_REFUSES = "kubelet refuses this prefix, so new nodes would not join."
# What a group shows when it names no type, and so also when it names this one.
_DEFAULT_INSTANCE_TYPES = ["t3.medium"]

T = TypeVar("T")


class Lookups(Protocol):
    def control_plane(self) -> ControlPlane | None: ...

    def template_version(self, version: str) -> TemplateVersion | None: ...

    def live_template_version(self) -> TemplateVersion | None: ...

    def recommended_release(self, parameter: str) -> str | None: ...

    def if_permitted(self, subject: str, read: Callable[[], T]) -> T | None: ...

    def warn(self, *warnings: str) -> None: ...


class MissingVersion(Problem):
    """EC2 may take a moment to show a version that this very deploy made."""


def examine(
    given: Properties,
    before: Properties | None,
    live: Group,
    lookups: Lookups,
    edit: Edit,
    *,
    judges_control_plane: bool = True,
) -> tuple[Goal, list[Problem]]:
    """What a forward request wants of the group, and all that is sure to fail."""
    if elsewhere := list(check_region(given, live)):
        # The other checks would be about the wrong group.
        return Goal(), elsewhere
    lookups.warn(*_ignored(given, before, live))
    template_version, template_problems = _examine_template(given.template, live, lookups)
    goal = goals.forward(given, before, live, template_version)
    goal = replace(
        goal,
        config=edit.sizes or goal.config,
        keeps_nodes=not edit.changes_versions,
        keeps_newer_release=not edit.may_lower_release,
    )
    problems = list(check_versions(given, edit.completed, live))
    if not problems and edit.looks_up_latest:
        goal, problems = with_recommended_release(goal, live, lookups)
    lookups.warn(*doubts(goal, live))
    new_minor = next((step.moves["Version"] for step in steps.between(live, goal) if "Version" in step.moves), None)
    control_plane = lookups.control_plane() if new_minor and judges_control_plane and not problems else None
    # While the control plane upgrades, its version means nothing. The link checks again once it is done.
    if new_minor and control_plane and not control_plane.is_busy:
        problems += check_control_plane(new_minor, live, control_plane)
    problems += template_problems
    if not edit.changes_versions:
        # No roll is started, so none can fail.
        lookups.warn(*map(str, problems))
        problems = []
    return goal, [*problems, *check_config(goal.config, live)]


def with_recommended_release(goal: Goal, live: Group, lookups: Lookups) -> tuple[Goal, list[Problem]]:
    if not goal.wants_latest:
        return goal, []
    minor = live.minor if steps.keeps_minor(goal, live) else goal.minor or live.minor
    parameter = ssm.parameter_name(live.ami_type, minor)
    release = lookups.recommended_release(parameter) if parameter else None
    if release and versions.may_be_release(release, live.ami_type):
        return replace(goal, release=release, recommended_for=minor), []
    cause = f"{parameter} names no release" if parameter else "this provider does not know where AWS publishes it"
    message = f"LATEST cannot be looked up for AMI type {live.ami_type} on {minor}: {cause}. Give the release in full."
    return goal, [Problem(("ReleaseVersion",), message)]


def _ignored(given: Properties, before: Properties | None, live: Group) -> Iterator[str]:
    """What a request says, or has stopped saying, to no effect."""
    if live.has_custom_ami and (given.minor or given.release):
        yield "Version and ReleaseVersion are ignored: the group's custom AMI decides them."
    unsent = config.unsent_desired_size(given.config, before.config if before else None, live.described)
    if unsent and not given.facts.holds_sizes:
        yield unsent
    for section in config.COLLECTIONS:
        if before and before.config.get(section) and section not in given.config:
            name, empty = template_name(section), "{}" if section == "labels" else "[]"
            yield (
                f"{name} is now left out, so the group keeps them, and they count as someone else's. "
                f"To remove them, deploy {name} once more as it was, and then deploy {name}: {empty}."
            )


def doubts(goal: Goal, live: Group) -> Iterator[str]:
    """What may fail, but is for EKS or the nodes to judge."""
    flat = config.flatten(live.described)
    for name in _labels_kubelet_refuses(goal.config, live) if live.has_custom_ami else ():
        yield f"Labels.{name}: {_KUBELET_REFUSES} Unless the custom AMI leaves it off kubelet's command line."
    size = config.size_after(goal.config, flat)
    is_capacity_block = live.described.get("capacityType") == "CAPACITY_BLOCK"
    if is_capacity_block and size and any(step.is_roll for step in steps.between(live, goal)):
        yield f"EKS rolls a Capacity Block group only at size 0, and this one has size {size}. Scale it to 0 first."


def _examine_template(template: Template | None, live: Group, lookups: Lookups) -> tuple[str | None, list[Problem]]:
    if template is None:
        return None, []
    if problems := list(check_template_identity(template, live)):
        return None, problems
    if template.version == live.template_version:
        return template.version, []

    def read() -> tuple[str | None, list[Problem]]:
        version = lookups.template_version(template.version)
        if version is None:
            message = f"{live.template_id} has no version {template.version}."
            return None, [MissingVersion(("LaunchTemplate", "Version"), message)]
        current = version if version.number == live.template_version else lookups.live_template_version()
        if current and (current is version or version.launches_same_nodes_as(current)):
            return version.number, []
        lookups.warn(*template_warnings(version, current, live))
        return version.number, list(check_template_version(version, current, live))

    # An alias has to be resolved. A number can be sent unseen.
    if versions.is_alias(template.version):
        return read()
    return lookups.if_permitted("launch template", read) or (template.version, [])


def check_region(given: Properties, live: Group) -> Iterator[Problem]:
    """EKS is called by name, so an ARN from elsewhere would roll the local group of that name."""
    for name, place in given.settings.alarms:
        if place and live.place and place != live.place:
            yield Problem(("Alarms",), f"{name} is in {place}, but the provider reads alarms only in {live.place}.")
    for name, place in given.places.items():
        if live.place and place != live.place:
            message = f"is an ARN in {place}, but the provider works in {live.place}. Deploy it where the group is."
            yield Problem((name,), message)


def check_config(desired: DesiredConfig, live: Group) -> Iterator[Problem]:
    flat = config.flatten(live.described)
    changed = config.changes(desired, flat)
    yield from config.size_problems(changed, flat)
    pool = config.request(changed, desired, live).get("warmPoolConfig") if changed else None
    for each in constraints.of_warm_pool(pool and {**live.described.get("warmPoolConfig", {}), **pool}, live.ami_type):
        yield Problem(each.path, each.message)
    for name in () if live.has_custom_ami else _labels_kubelet_refuses(desired, live):
        yield Problem(("Labels", name), f"{_KUBELET_REFUSES} Use node.kubernetes.io/ or your own.")


def _labels_kubelet_refuses(desired: DesiredConfig, live: Group) -> Iterator[str]:
    for key, value in config.changes(desired, config.flatten(live.described)).items():
        section, _, name = key.partition(" ")
        if section == "labels" and value is not None and labels.keeps_nodes_from_joining(name):
            yield name


def check_versions(given: Properties, before: Properties | None, live: Group) -> Iterator[Problem]:
    if live.has_custom_ami:
        return
    if given.release and not given.wants_latest and not versions.may_be_release(given.release, live.ami_type):
        message = (
            f"{given.release[:40]!r} is not a release for {live.ami_type}. "
            f"Write it in full, like the group's {live.release}, or as LATEST."
        )
        yield Problem(("ReleaseVersion",), message)
    minor, minor_before = goals.minor_of(given, live), before and goals.minor_of(before, live)
    if minor and minor != live.minor and (ended := versions.ami_type_ended(live.ami_type, minor)):
        yield Problem(("Version" if given.minor else "ReleaseVersion",), ended)
    if minor and versions.is_below(minor, live.minor) and not given.settings.allow_downgrade:
        if minor_before and versions.is_below(minor, minor_before):
            message = (
                f"goes down to Kubernetes {minor}, and the group runs {live.minor}. Set AllowDowngrade if you mean it."
            )
            yield Problem(("Version" if given.minor else "ReleaseVersion",), message)
    elif mismatch := constraints.release_of_other_minor(given.minor, given.release, live.ami_type):
        yield Problem(("ReleaseVersion",), mismatch)


def check_control_plane(minor: str, live: Group, control_plane: ControlPlane) -> Iterator[Problem]:
    """A group can stay on its minor, take the control plane's, or go back by one before the control plane does."""
    if minor in (live.minor, control_plane.minor, versions.minor_before(live.minor)):
        return
    if versions.is_below(control_plane.minor, minor):
        advice = "Upgrade the control plane first, in a deploy of its own."
        yield Problem(("Version",), f"{minor} is above the control plane's {control_plane.minor}. {advice}")
    else:
        allowed = (
            f"the group's own minor ({live.minor}), the one before it, or the control plane's ({control_plane.minor})"
        )
        yield Problem(("Version",), f"EKS takes only {allowed}, not {minor}.")


def check_template_identity(template: Template, live: Group) -> Iterator[Problem]:
    if live.template_id is None:
        yield Problem(
            ("LaunchTemplate",), f"the group was made without a launch template, and cannot gain one. {_REPLACE}"
        )
    elif not goals.is_own_template(template, live):
        message = f"the group uses {live.template_name} ({live.template_id}), and cannot change to another. {_REPLACE}"
        yield Problem(("LaunchTemplate", "Id" if template.id else "Name"), message)


def check_template_version(version: TemplateVersion, current: TemplateVersion | None, live: Group) -> Iterator[Problem]:
    causes = [each.message for each in _violations(version, live) if each.certain]
    if "ImageId" in version.data and not live.has_custom_ami:
        causes.append(f"sets an ImageId, and a group cannot switch to a custom AMI. {_REPLACE}")
    if "ImageId" not in version.data and live.has_custom_ami:
        causes.append(f"has no ImageId, and a group cannot switch away from a custom AMI. {_REPLACE}")
    if _gains_instance_type(version, current) and live.instance_types not in ([], _DEFAULT_INSTANCE_TYPES):
        causes.append("sets InstanceType, but the group has instance types of its own. Remove it.")
    if (fault := user_data_fault(version, live)) and fault.certain:
        causes.append(f"has user data that {fault.cause}, which {live.ami_type} nodes cannot use. {fault.fix}")
    for cause in causes:
        yield Problem(("LaunchTemplate", "Version"), f"version {version.number} {cause}")


def template_warnings(version: TemplateVersion, current: TemplateVersion | None, live: Group) -> Iterator[str]:
    yield from (f"The launch template {each.message}" for each in _violations(version, live) if not each.certain)
    if (fault := user_data_fault(version, live)) and not fault.certain:
        yield str(fault)
    if _gains_instance_type(version, current) and live.instance_types == _DEFAULT_INSTANCE_TYPES:
        yield "The launch template sets InstanceType. EKS refuses that if the group was made with t3.medium as its own."


def _violations(version: TemplateVersion, live: Group) -> Iterator[Violation]:
    return constraints.of_launch_template(version.data, None if live.has_custom_ami else live.ami_type)


def _gains_instance_type(version: TemplateVersion, current: TemplateVersion | None) -> bool:
    return "InstanceType" in version.data and not (current and "InstanceType" in current.data)


def user_data_fault(version: TemplateVersion, live: Group) -> userdata.Fault | None:
    return userdata.check_encoded(version.data.get("UserData", ""), userdata.Reader.of_ami_type(live.ami_type))
