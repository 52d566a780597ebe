"""Reads what a template names in the account, and copies all that was read into a sandbox."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from cfn_rollout.live import drains
from cfn_rollout.live.account import LiveAccount
from cfn_rollout.plan.deployed import DeployedStack
from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map, targets
from cfn_rollout.runtime.job_definition import properties as job_properties
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.aws import cloudwatch, ssm
from cfn_rollout.runtime.nodegroup.group import cluster_name
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.problems import Problems
from cfn_rollout.runtime.resource_types import (
    COMPUTE_ENVIRONMENT,
    JOB_DEFINITIONS,
    LAUNCH_TEMPLATE,
    NODEGROUP,
    NODEGROUP_GUARD,
    NODEGROUP_UPDATE,
)
from cfn_rollout.runtime.values import TemplateError, stringified
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation.template import Template
from cfn_rollout.sandbox.cloudformation.types.simple import launch_template_data
from cfn_rollout.sandbox.services.batch import Revision
from cfn_rollout.sandbox.services.cloudwatch import Alarm
from cfn_rollout.sandbox.services.eks_state import Cluster

_DEFAULT_AMI = "AL2023_x86_64_STANDARD"
_NOT_REGISTERED = ("jobDefinitionArn", "jobDefinitionName", "revision", "status", "tags", "containerOrchestrationType")


def resolve_beforehand(template: Template, deployed: DeployedStack) -> dict[str, Mapping[str, Any]]:
    """Each resource's properties, as if the deploy changed no attribute. What does not resolve is left out."""
    found = {}
    for name, declared in template.resources.items():
        with suppress(TemplateError):
            found[name] = plain_map(stringified(template.resolve(declared.get("Properties") or {}, deployed)))
    return found


def read(account: LiveAccount, template: Template, resolved: Mapping[str, Mapping[str, Any]], stack_id: str) -> None:
    watched, follows_releases = [], _follows_releases(template, resolved)
    for name, given in resolved.items():
        kind = template.resources[name]["Type"]
        if kind in JOB_DEFINITIONS and (job_name := job_properties.name_in(given, stack_id, name)):
            account.job_definition(job_name)
        elif kind == COMPUTE_ENVIRONMENT:
            named = plain_map(plain_map(given.get("ComputeResources")).get("LaunchTemplate"))
            if str(named.get("LaunchTemplateId", "lt-")).startswith("lt-"):
                account.launch_template(named.get("LaunchTemplateId"), named.get("LaunchTemplateName"))
        elif kind == NODEGROUP:
            cluster = cluster_name(str(given.get("ClusterName")))
            plane = account.control_plane(cluster) if cluster else None
            if follows_releases:
                ami_type = str(given.get("AmiType", _DEFAULT_AMI))
                _read_recommended(account, ami_type, plane.minor if plane else None, given)
            wanted = plain_map(given.get("LaunchTemplate"))
            if str(wanted.get("Id", "lt-")).startswith("lt-"):
                account.launch_template(wanted.get("Id"), wanted.get("Name"))
        elif kind in (NODEGROUP_UPDATE, NODEGROUP_GUARD):
            group = properties.group_in(given)
            if (live := account.group(group) if group else None) and follows_releases:
                _read_recommended(account, live.ami_type, live.minor, given)
            if group and (old := drains.named_source(given, group.cluster)):
                account.group(old)
            listed = shapes.lookup(given, "Alarms")
            watched += [cloudwatch.split_reference(str(each))[1] for each in listed] if isinstance(listed, list) else []
    account.read_alarms(name for name in watched if 0 < len(name) <= cloudwatch.LONGEST_NAME)


def _follows_releases(template: Template, resolved: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether a link asks for the recommended release, or for another resource's."""
    return any(
        versions.read_release(str(shapes.lookup(given, "ReleaseVersion"))) == versions.LATEST_RELEASE
        or any(attribute for _, attribute in targets(plain_map(declared.get("Properties")).get("ReleaseVersion")))
        for name, given in resolved.items()
        if (declared := template.resources[name])["Type"] == NODEGROUP_UPDATE
    )


def _read_recommended(account: LiveAccount, ami_type: str, present: str | None, given: Mapping[str, Any]) -> None:
    asked = versions.read_minor(str(shapes.lookup(given, "Version")), (), Problems())
    for minor in filter(None, (present, asked)):
        if parameter := ssm.parameter_name(ami_type, minor):
            account.parameter(parameter)


def copy_into(box: Sandbox, account: LiveAccount, deployed: DeployedStack) -> None:
    for name, plane in account.control_planes.items():
        if plane:
            box.eks.clusters[name] = Cluster(plane.minor)
    for template_id, listed in account.launch_templates.items():
        _copy_launch_template(box, template_id, _as_the_stack_wrote_them(template_id, listed, deployed))
    for group, live in account.groups.items():
        if live:
            box.eks.add_existing(live.described)
            box.eks.node_counts[str(group)] = account.node_counts[group]
    for name, described in account.revisions.items():
        box.batch.revisions[name] = _revisions(name, described)
    for state in account.alarms.values():
        if state.state:
            box.cloudwatch.alarms[state.name] = Alarm(state=state.state, reason=state.reason)
    box.parameters.values |= {name: value for name, value in account.parameters.items() if value is not None}
    box.eks.default_release = _recommended_or(box.eks.default_release, account)


def _recommended_or(made_up: Callable[[str, str], str], account: LiveAccount) -> Callable[[str, str], str]:
    """EKS gives the recommended release to a new group or minor, and other groups may be promoted to that."""

    def release(minor: str, ami_type: str) -> str:
        published = account.parameters.get(ssm.parameter_name(ami_type, minor) or "")
        return ssm.release_in(published or "") or made_up(minor, ami_type)

    return release


def _as_the_stack_wrote_them(
    template_id: str, listed: list[Mapping[str, Any]], deployed: DeployedStack
) -> list[Mapping[str, Any]]:
    """EC2 rewords a version's data, and ours may hold made-up values. The next version must compare with its like."""
    owner = next((each for each in deployed.resources.values() if each.physical_id == template_id), None)
    if owner is None or owner.type != LAUNCH_TEMPLATE:
        return listed
    own = [each for each in listed if str(each["VersionNumber"]) == owner.attributes["LatestVersionNumber"]]
    data = {"LaunchTemplateData": launch_template_data(owner.properties.get("LaunchTemplateData"))}
    shown = [each.get("LaunchTemplateData") for each in own]
    return [{**each, **data} if each.get("LaunchTemplateData") in shown else each for each in listed]


def _copy_launch_template(box: Sandbox, template_id: str, listed: list[Mapping[str, Any]]) -> None:
    templates, by_number = box.launch_templates, {each["VersionNumber"]: each for each in listed}
    for number in range(1, max(by_number) + 1):
        version = by_number.get(number, {"VersionDescription": f"deleted version {number}"})
        content = dict(version.get("LaunchTemplateData", {})), version.get("VersionDescription", "")
        if number == 1:
            templates.create(listed[0]["LaunchTemplateName"], *content, template_id)
        else:
            templates.add_version(template_id, *content)
        if version.get("DefaultVersion"):
            templates.find(template_id).default_version_number = number


def _revisions(name: str, described: list[Mapping[str, Any]]) -> list[Revision]:
    by_number = {each["revision"]: each for each in described}
    revisions = []
    for number in range(1, max(by_number, default=0) + 1):
        body = by_number.get(number, {})
        definition = copy.deepcopy({key: value for key, value in body.items() if key not in _NOT_REGISTERED})
        revisions.append(Revision(name, number, definition, dict(body.get("tags", {})), 0, active=bool(body)))
    return revisions
