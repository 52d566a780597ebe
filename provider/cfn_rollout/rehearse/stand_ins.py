"""Gives each made-up value the form that its use needs, so that no deploy fails on what the sandbox invented."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.handler import RESOURCES
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.settings import SETTINGS, RollSettings
from cfn_rollout.runtime.nodegroup.update import properties
from cfn_rollout.runtime.resource_types import CLUSTER, JOB_DEFINITION, NODEGROUP, NODEGROUP_UPDATE
from cfn_rollout.runtime.values import text
from cfn_rollout.sandbox.account import Sandbox
from cfn_rollout.sandbox.cloudformation import made_up
from cfn_rollout.sandbox.cloudformation.made_up import MadeUp, is_made_up
from cfn_rollout.sandbox.cloudformation.stack import Deployed
from cfn_rollout.sandbox.cloudformation.types import schema
from cfn_rollout.sandbox.cloudformation.types.eks import DEFAULT_VERSION
from cfn_rollout.sandbox.cloudformation.types.schema import Path
from cfn_rollout.sandbox.services import eks_rules
from cfn_rollout.sandbox.services.base import arn

_DEFAULT_AMI_TYPE = "AL2023_x86_64_STANDARD"
# Where the schema's least value, or its first choice, would not do.
_USUAL = {
    **{
        SETTINGS[name].name: text(default)
        for name, default in vars(RollSettings()).items()
        if isinstance(default, str | int)
    },
    "AmiType": _DEFAULT_AMI_TYPE,
    "AttemptDurationSeconds": "3600",
    "CapacityType": "ON_DEMAND",
    "KeepForDays": "30",
    "KeepLast": "1",
    "ServiceTimeout": "3600",
}


class Groups(Protocol):
    def values_of(self, reference: str) -> Mapping[str, Any]:
        """Of a group that exists or is described, as EKS spells them. Empty for any other."""

    def references(self) -> list[str]:
        """The cluster/name of each such group, the described ones first."""

    def assume_group(self, reference: str, given: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True)
class _Use:
    """What a resource tells about the group that its values are for."""

    cluster: str
    live: Mapping[str, Any]
    given: Mapping[str, Any]

    def known(self, name: str) -> str | None:
        value = shapes.lookup(self.given, name)
        return str(value) if value and not is_made_up(value) else None

    @property
    def ami_type(self) -> str:
        return str(self.live.get("amiType") or self.known("AmiType") or _DEFAULT_AMI_TYPE)


class StandIns:
    """One made-up value comes to the same wherever it has the same use, and in every deploy."""

    def __init__(self, box: Sandbox, groups: Groups) -> None:
        self._box, self._groups = box, groups
        # By use, then by made-up text.
        self._chosen: dict[str, dict[str, str]] = {}

    def fit(self, resource: Deployed) -> None:
        """Changes its properties in place."""
        given = resource.properties
        if resource.type not in self._box.types or not isinstance(given, dict):
            return
        is_ours = resource.type in RESOURCES
        given.update(made_up.for_dynamic_references(given, secure_too=not is_ours))
        if not made_up.is_within({key: value for key, value in given.items() if key != "ServiceToken"}):
            return
        is_job = "JobDefinition" in resource.type
        kind = (JOB_DEFINITION if is_job else NODEGROUP) if is_ours else resource.type
        if kind in (NODEGROUP, CLUSTER):
            self._fit_names(given, is_native=not is_ours)
            self._fit_versions(given)
            self._fit_sizes(given)
        if resource.type == NODEGROUP_UPDATE and (group := properties.group_in(given)):
            chosen = {each for use in ("node group", "cluster") for each in self._chosen.get(use, {}).values()}
            if chosen & {str(group), group.cluster, group.name}:
                self._groups.assume_group(str(group), given)
        given.update({key: self._by_schema(kind, (key,), value) for key, value in given.items() if key != "Triggers"})

    def _choose(self, use: str, value: str, choice: str) -> str:
        """The first choice for a value stands."""
        chosen = self._chosen.setdefault(use, {})
        if value not in chosen:
            chosen[value] = choice
            if chosen[value] != value:
                self._box.assume(f"The made-up value {value} is used as {use}, so it is taken to be {chosen[value]}.")
        return chosen[value]

    def _fit_names(self, given: dict[str, Any], *, is_native: bool) -> None:
        cluster, name = given.get("ClusterName"), given.get("NodegroupName")
        known = [each.split("/") for each in self._groups.references()]
        if is_made_up(cluster):
            fitting = [within for within, each in known if each == name] + list(self._box.eks.clusters)
            fitting += [within for within, _ in known]
            taken = self._chosen.get("cluster", {}).values()
            free = [each for each in fitting if each not in taken]
            cluster = given["ClusterName"] = self._choose("cluster", cluster, [*free, made_up.word(cluster)][0])
        if is_native or not is_made_up(name):
            return
        # "${Cluster}/web" and "prod/${Group}" tell half of it.
        parts = set(name.split("/")) if "/" in name else set()
        taken = self._chosen.get("node group", {}).values()
        free = ["/".join(each) for each in known if cluster in (None, each[0]) and "/".join(each) not in taken]
        free.sort(key=lambda each: -len(parts & set(each.split("/"))))
        invented = name if name.count("/") == 1 else f"{cluster or 'cluster'}/{made_up.word(name)}"
        reference = self._choose("node group", name, [*free, invented][0])
        given["NodegroupName"] = reference.partition("/")[2] if cluster else reference

    def _use(self, given: Mapping[str, Any]) -> _Use:
        """A baseline tells of its group in ResetOn."""
        reset_on = given.get("ResetOn")
        merged = {**(reset_on if isinstance(reset_on, dict) else {}), **given}
        group, cluster = properties.group_in(merged), str(merged.get("ClusterName", ""))
        cluster = group.cluster if group else cluster
        cluster = self._chosen.get("cluster", {}).get(cluster, cluster)
        return _Use(cluster, self._groups.values_of(f"{cluster}/{group.name}") if group else {}, merged)

    def _fit_versions(self, given: dict[str, Any]) -> None:
        use = self._use(given)
        if is_made_up(minor := given.get("Version")):
            given["Version"] = self._choose("Kubernetes version", minor, self._minor(use))
        if is_made_up(release := given.get("ReleaseVersion")):
            minor = given.get("Version") or use.live.get("version") or self._minor(use)
            given["ReleaseVersion"] = self._choose(f"release for {minor}", release, self._release(use, str(minor)))
        if is_made_up(version := given.get("LaunchTemplateVersion")):
            given["LaunchTemplateVersion"] = self._template_version(version, use.known("LaunchTemplateId"), None, use)
        if isinstance(given.get("LaunchTemplate"), dict):
            given["LaunchTemplate"] = self._launch_template(dict(given["LaunchTemplate"]), use)

    def _minor(self, use: _Use) -> str:
        cluster = self._box.eks.clusters.get(use.cluster)
        minor = versions.minor_of_release(use.known("ReleaseVersion"), use.ami_type)
        minor = minor or (cluster.version if cluster else str(use.live.get("version", DEFAULT_VERSION)))
        return eks_rules.LAST_AL2_MINOR if versions.ami_type_ended(use.ami_type, minor) else minor

    def _release(self, use: _Use, minor: str) -> str:
        """Each value gets its own, and none is older than the group's."""
        others = len(self._chosen.get(f"release for {minor}", {}))
        release = eks_rules.newest_release(minor, use.ami_type, self._box.world.newer_releases + others)
        own = use.live.get("releaseVersion", "") if use.live.get("version") == minor else ""
        return str(max(release, own, key=eks_rules.numbers))

    def _launch_template(self, template: dict[str, Any], use: _Use) -> dict[str, Any]:
        own = use.live.get("launchTemplate", {})
        for key in [key for key in ("Id", "Name") if is_made_up(template.get(key))]:
            value = template.pop(key)
            named = [f"{each} {own[each.lower()]}" for each in ("Id", "Name") if each.lower() in own]
            chosen = self._choose("launch template", value, [*named, f"{key} {value}"][0])
            key_chosen, _, named_by = chosen.partition(" ")
            template[key_chosen] = named_by
        if is_made_up(version := template.get("Version")):
            template["Version"] = self._template_version(version, template.get("Id"), template.get("Name"), use)
        return template

    def _template_version(self, value: str, template_id: Any, name: Any, use: _Use) -> str:
        found = self._box.launch_templates.find(template_id and str(template_id), name and str(name))
        own = use.live.get("launchTemplate", {}).get("version", "1")
        return self._choose("launch template version", value, str(found.latest_version_number if found else own))

    def _fit_sizes(self, given: dict[str, Any]) -> None:
        """A size that is not known lies between those that are."""
        sizes, order = given.get("ScalingConfig"), ("MinSize", "DesiredSize", "MaxSize")
        if not isinstance(sizes, dict) or not made_up.is_within(sizes):
            return
        live = self._use(given).live.get("scalingConfig", {})
        fitted = dict(sizes)
        for index, name in enumerate(order):
            if is_made_up(sizes.get(name)):
                below, above = (
                    [int(fitted[each]) for each in part if re.fullmatch(r"[0-9]{1,9}", str(fitted.get(each)))]
                    for part in (order[:index], order[index + 1 :])
                )
                usual = live.get(name[0].lower() + name[1:], (1, 2, 2)[index])
                size = str(min([max([usual, *below]), *above]))
                fitted[name] = self._choose(f"{name} beside {below + above}", sizes[name], size)
        given["ScalingConfig"] = fitted

    def _by_schema(self, kind: str, path: Path, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._by_schema(kind, (*path, key), item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._by_schema(kind, (*path, index), item) for index, item in enumerate(value)]
        if not is_made_up(value) or {"Tags", "Labels", "Parameters", "ResetOn"} & set(path[:-1]):
            return value
        name = next(key for key in reversed(path) if isinstance(key, str))
        fitted = _of_form(name, schema.at(kind, path), value)
        return value if fitted is None else self._choose(name, value, fitted)


def _of_form(name: str, node: schema.Schema, value: str) -> str | None:
    """None where any text will do."""
    if name in _USUAL:
        return _USUAL[name]
    if name.endswith(("RoleArn", "NodeRole")) and isinstance(value, MadeUp) and not value.startswith("arn:"):
        return arn("iam", f"role/{made_up.word(value)}")
    if name == "JobDefinitionName":
        return made_up.word(value)[:128] if isinstance(value, MadeUp) else None
    if node.get("type") in ("integer", "number"):
        return str(max(node.get("minimum", 1), 1))
    if node.get("type") == "boolean":
        return "false"
    choices = node.get("enum") or node.get("enumCaseInsensitive")
    return str(choices[0]) if choices else None
