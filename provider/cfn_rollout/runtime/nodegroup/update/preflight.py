"""What is sure to fail, often many minutes into a roll. Pure. A rollback never comes here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol, TypeVar

from cfn_rollout.runtime import userdata
from cfn_rollout.runtime.nodegroup import constraints, releases, versions
from cfn_rollout.runtime.nodegroup.group import ControlPlane, Group
from cfn_rollout.runtime.nodegroup.launch_templates import TemplateVersion
from cfn_rollout.runtime.nodegroup.update import config, goal, labels, steps
from cfn_rollout.runtime.nodegroup.update.config import DesiredConfig
from cfn_rollout.runtime.nodegroup.update.goal import Ask, Goal
from cfn_rollout.runtime.nodegroup.update.properties import Properties, Template
from cfn_rollout.runtime.problems import Problem, Violation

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
    ask: Ask,
    *,
    judges_control_plane: bool = True,
) -> tuple[Goal, list[Problem]]:
    """What a forward request wants of the group, and all that is sure to fail."""
    if elsewhere := list(check_region(given, live)):
        # The other checks would be about the wrong group.
        return Goal(), elsewhere
    lookups.warn(*goal.ignored(given, before, live))
    template_version, template_problems = _examine_template(given.template, live, lookups)
    wanted = goal.forward(given, before, live, template_version)
    wanted = replace(
        wanted,
        config=ask.sizes or wanted.config,
        keeps_nodes=not ask.versions,
        keeps_newer_release=not ask.lower_release,
    )
    problems = list(check_versions(given, ask.settled, live))
    if not problems and ask.patch:
        wanted, problems = with_recommended_release(wanted, live, lookups)
    lookups.warn(*doubts(wanted, live))
    new_minor = next((step.moves["Version"] for step in steps.between(live, wanted) if "Version" in step.moves), None)
    control_plane = lookups.control_plane() if new_minor and judges_control_plane and not problems else None
    # While the control plane upgrades, its version means nothing. The planner checks again once it is done.
    if new_minor and control_plane and not control_plane.is_busy:
        problems += check_control_plane(new_minor, live, control_plane)
    problems += template_problems
    if not ask.versions:
        # No roll is started, so none can fail.
        lookups.warn(*map(str, problems))
        problems = []
    return wanted, [*problems, *check_config(wanted.config, live)]


def with_recommended_release(wanted: Goal, live: Group, lookups: Lookups) -> tuple[Goal, list[Problem]]:
    if not wanted.wants_latest:
        return wanted, []
    minor = live.minor if steps.keeps_minor(wanted, live) else wanted.minor or live.minor
    parameter = releases.parameter_name(live.ami_type, minor)
    release = lookups.recommended_release(parameter) if parameter else None
    if release and versions.may_be_release(release, live.ami_type):
        return replace(wanted, release=release, recommended_for=minor), []
    cause = f"{parameter} names no release" if parameter else "this provider does not know where AWS publishes it"
    message = f"LATEST cannot be looked up for AMI type {live.ami_type} on {minor}: {cause}. Give the release in full."
    return wanted, [Problem(("ReleaseVersion",), message)]


def doubts(wanted: Goal, live: Group) -> Iterator[str]:
    """What may fail, but is for EKS or the nodes to judge."""
    flat = config.flatten(live.described)
    for name in _labels_kubelet_refuses(wanted.config, live) if live.has_custom_ami else ():
        yield f"Labels.{name}: {_KUBELET_REFUSES} Unless the custom AMI leaves it off kubelet's command line."
    size = config.size_after(wanted.config, flat)
    is_capacity_block = live.described.get("capacityType") == "CAPACITY_BLOCK"
    if is_capacity_block and size and any(step.is_roll for step in steps.between(live, wanted)):
        yield f"EKS rolls a Capacity Block group only at size 0, and this one has size {size}. Scale it to 0 first."


def _examine_template(template: Template | None, live: Group, lookups: Lookups) -> tuple[str | None, list[Problem]]:
    if template is None:
        return None, []
    if problems := list(check_template_identity(template, live)):
        return None, problems
    if template.version == live.template_version:
        return template.version, []

    def read() -> tuple[str | None, list[Problem]]:
        wanted = lookups.template_version(template.version)
        if wanted is None:
            message = f"{live.template_id} has no version {template.version}."
            return None, [MissingVersion(("LaunchTemplate", "Version"), message)]
        current = wanted if wanted.number == live.template_version else lookups.live_template_version()
        if current and (current is wanted or wanted.launches_same_nodes_as(current)):
            return wanted.number, []
        lookups.warn(*template_warnings(wanted, current, live))
        return wanted.number, list(check_template_version(wanted, current, live))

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
            f"{given.release[:40]!r} is not a release. Write it in full, like the group's {live.release}, or as LATEST."
        )
        yield Problem(("ReleaseVersion",), message)
    asked, asked_before = goal.minor_asked(given, live), before and goal.minor_asked(before, live)
    if asked and asked != live.minor and (ended := versions.ami_type_ended(live.ami_type, asked)):
        yield Problem(("Version" if given.minor else "ReleaseVersion",), ended)
    if asked and versions.is_below(asked, live.minor) and not given.settings.allow_downgrade:
        if asked_before and versions.is_below(asked, asked_before):
            message = (
                f"goes down to Kubernetes {asked}, and the group runs {live.minor}. Set AllowDowngrade if you mean it."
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
    elif not goal.is_own_template(template, live):
        message = f"the group uses {live.template_name} ({live.template_id}), and cannot change to another. {_REPLACE}"
        yield Problem(("LaunchTemplate", "Id" if template.id else "Name"), message)


def check_template_version(wanted: TemplateVersion, current: TemplateVersion | None, live: Group) -> Iterator[Problem]:
    causes = [each.message for each in _violations(wanted, live) if each.certain]
    if "ImageId" in wanted.data and not live.has_custom_ami:
        causes.append(f"sets an ImageId, and a group cannot switch to a custom AMI. {_REPLACE}")
    if "ImageId" not in wanted.data and live.has_custom_ami:
        causes.append(f"has no ImageId, and a group cannot switch away from a custom AMI. {_REPLACE}")
    if _gains_instance_type(wanted, current) and live.instance_types not in ([], _DEFAULT_INSTANCE_TYPES):
        causes.append("sets InstanceType, but the group has instance types of its own. Remove it.")
    if (fault := user_data_fault(wanted, live)) and fault.certain:
        causes.append(f"has user data that {fault.cause}, which {live.ami_type} nodes cannot use. {fault.fix}")
    for cause in causes:
        yield Problem(("LaunchTemplate", "Version"), f"version {wanted.number} {cause}")


def template_warnings(wanted: TemplateVersion, current: TemplateVersion | None, live: Group) -> Iterator[str]:
    yield from (f"The launch template {each.message}" for each in _violations(wanted, live) if not each.certain)
    if (fault := user_data_fault(wanted, live)) and not fault.certain:
        yield str(fault)
    if _gains_instance_type(wanted, current) and live.instance_types == _DEFAULT_INSTANCE_TYPES:
        yield "The launch template sets InstanceType. EKS refuses that if the group was made with t3.medium as its own."


def _violations(wanted: TemplateVersion, live: Group) -> Iterator[Violation]:
    return constraints.of_launch_template(wanted.data, None if live.has_custom_ami else live.ami_type)


def _gains_instance_type(wanted: TemplateVersion, current: TemplateVersion | None) -> bool:
    return "InstanceType" in wanted.data and not (current and "InstanceType" in current.data)


def user_data_fault(wanted: TemplateVersion, live: Group) -> userdata.Fault | None:
    return userdata.check_encoded(wanted.data.get("UserData", ""), userdata.Reader.of_ami_type(live.ami_type))
