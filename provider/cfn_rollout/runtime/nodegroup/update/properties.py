"""The properties of Custom::NodegroupUpdate."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup import config, group, versions
from cfn_rollout.runtime.nodegroup.checks import labels
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.settings import GATE_SETTINGS, SETTINGS, RollSettings
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot, TemplateFacts, split_triggers
from cfn_rollout.runtime.problems import Invalid, Problems

_NAMES = ("clusterName", "nodegroupName")
_BESIDE_CONTINUES = {"continues", "onDeadline", *_NAMES, "triggers"}


@dataclass(frozen=True)
class Template:
    id: str | None
    name: str | None
    version: str


@dataclass(frozen=True)
class Properties:
    group: GroupName
    # The region:account of each name that is given as an ARN, by property.
    places: Mapping[str, str]
    minor: str | None
    release: str | None
    template: Template | None
    # Labels, taints and the other sections of UpdateNodegroupConfig, shaped as DescribeNodegroup has them.
    config: Mapping[str, Any]
    settings: RollSettings
    # Two requests that differ only in these two ask the same of the group.
    hands_over: bool = field(compare=False)
    snapshot: str = field(compare=False)

    def changes_from(self, other: "Properties") -> set[str]:
        """Which of the properties that ask for versions differ."""
        pairs = {
            "Version": (self.minor, other.minor),
            "ReleaseVersion": (self.release, other.release),
            "LaunchTemplate": (self.template, other.template),
            "Triggers": (self.settings.triggers, other.settings.triggers),
        }
        return {name for name, (own, others) in pairs.items() if own != others}

    @property
    def facts(self) -> TemplateFacts:
        snapshot = Snapshot.decode(self.snapshot)
        return snapshot.facts if snapshot else TemplateFacts()

    @property
    def replaced_group(self) -> GroupName | None:
        """The one that Replaces names."""
        within, name = group.split_reference(self.settings.replaces)
        return GroupName(within or self.group.cluster, name) if name else None

    @property
    def wants_latest(self) -> bool:
        return self.release == versions.LATEST_RELEASE


@dataclass(frozen=True)
class Link:
    continues: str
    hands_over: bool
    # A link need not name its group. If it does, it must be the chain's.
    cluster_name: str | None = None
    nodegroup_name: str | None = None

    def names_another_group(self, chains: GroupName) -> bool:
        within, name = group.split_reference(self.nodegroup_name or chains.name)
        cluster = group.cluster_name(self.cluster_name or chains.cluster)
        return name != chains.name or cluster != chains.cluster or within not in (None, chains.cluster)


@functools.cache
def shape() -> StructureShape:
    members = {
        **dict.fromkeys(("clusterName", "nodegroupName", "version", "releaseVersion", "continues"), "String"),
        "launchTemplate": "LaunchTemplateSpecification",
        "labels": "labelsMap",
        "taints": "OurTaints",
        "scalingConfig": "NodegroupScalingConfig",
        "updateConfig": "NodegroupUpdateConfig",
        "nodeRepairConfig": "NodeRepairConfig",
        "warmPoolConfig": "WarmPoolConfig",
        "onDeadline": "OnDeadline",
        **{each.member: f"Our{each.name}" for each in SETTINGS.values()},
    }
    taint = {"key": "taintKey", "value": "taintValue", "effect": "TaintEffect"}
    own = {
        "OurTaints": {"type": "list", "member": {"shape": "OurTaint"}},
        "OurTaint": shapes.structure(taint, required=("key", "effect")),
        "OnDeadline": {"type": "string", "enum": ["FAIL", "CONTINUE"]},
        **{f"Our{each.name}": each.shape for each in SETTINGS.values()},
    }
    return shapes.extend("eks", "", members, own)


def parse(raw: Mapping[str, object]) -> Properties | Link:
    problems = Problems()
    given = shapes.convert_properties(raw, shape(), problems)
    hands_over = given.get("onDeadline") == "CONTINUE"
    if "continues" in given:
        for extra in sorted(given.keys() - _BESIDE_CONTINUES):
            problems.add((shapes.template_name(extra),), "Continues stands in for this. Set it on the first link.")
        problems.raise_if_any()
        return Link(given["continues"], hands_over, *map(given.get, _NAMES))
    name = group.read_name(given, problems, "A later link of a chain gives Continues instead.")
    minor = versions.read_minor(given.get("version"), ("Version",), problems)
    template = _template(given.get("launchTemplate"), problems)
    _check_labels_and_taints(given, problems)
    _check_sections(given, problems)
    settings = RollSettings.read(given, problems)
    if name is None or list(problems):
        raise Invalid(problems)
    return Properties(
        group=name,
        places={shapes.template_name(key): place for key in _NAMES if (place := group.place_of(given.get(key, "")))},
        minor=minor,
        release=versions.read_release(given.get("releaseVersion")),
        template=template,
        config={section: given[section] for section in config.SECTIONS if section in given},
        settings=settings,
        hands_over=hands_over,
        snapshot=split_triggers(given.get("triggers"))[0],
    )


def is_gated(raw: Mapping[str, object]) -> bool:
    """Whether a link with these properties has a gate. False if they do not tell."""
    try:
        parsed = parse({"NodegroupName": "any/group", **{name: shapes.lookup(raw, name) for name in GATE_SETTINGS}})
    except Invalid:
        return False
    return isinstance(parsed, Properties) and bool(parsed.settings.gate)


def group_in(raw: Mapping[str, object]) -> GroupName | None:
    """The group that properties name, valid or not as a whole."""
    names = {key: shapes.lookup(raw, key) for key in _NAMES}
    return group.read_name({key: value for key, value in names.items() if value and isinstance(value, str)}, Problems())


def _template(given: Mapping[str, str] | None, problems: Problems) -> Template | None:
    if not given:
        return None
    version = versions.read_template_version(given.get("version"), ("LaunchTemplate", "Version"), problems)
    return Template(given.get("id"), given.get("name"), version or versions.DEFAULT)


def _check_labels_and_taints(given: Mapping[str, Any], problems: Problems) -> None:
    for key, value in given.get("labels", {}).items():
        if key and (refusal := labels.refusal(key, value)):
            problems.add(("Labels", key), refusal)
    if problems.within("Taints"):
        return
    values: dict[tuple[str, str], str] = {}
    for index, taint in enumerate(given.get("taints", [])):
        value = taint.get("value", "")
        if values.setdefault((taint["key"], taint["effect"]), value) != value:
            problems.add(("Taints", index), "has the key and effect of an earlier taint, but another value. Keep one.")


def _check_sections(given: Mapping[str, Any], problems: Problems) -> None:
    for section, pairs in config.EITHER_OR.items():
        for pair in pairs:
            if all(name in given.get(section, {}) for name in pair):
                first, second = map(shapes.template_name, pair)
                problems.add((shapes.template_name(section), second), f"cannot be given with {first}. Keep one.")
    for problem in config.size_problems(config.flatten(given)):
        problems.add(problem.path, problem.message)
