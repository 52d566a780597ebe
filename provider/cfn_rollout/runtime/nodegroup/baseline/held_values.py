"""A baseline's properties, and the values that it keeps in its physical id. Pure."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.codec import compact, digest
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.baseline import sizes
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, read_logical_id
from cfn_rollout.runtime.problems import Problem, Problems

CREATE_ONLY = (
    "AmiType",
    "CapacityType",
    "ClusterName",
    "DiskSize",
    "InstanceTypes",
    "NodeRole",
    "NodegroupName",
    "RemoteAccess",
    "Subnets",
)
_PREFIX = "baseline/v1/"
_FIELDS = 2 + len(LIVE_ATTRIBUTES)
TEMPLATE_ID = re.compile(r"lt-[0-9a-f]+")
_LONGEST_RELEASE = 100


@dataclass(frozen=True)
class Properties:
    # Version, ReleaseVersion and LaunchTemplateVersion; "" for one that is left out.
    values: Mapping[str, str]
    logical_id: str | None
    reset_on: str
    sizes: Mapping[str, str] = field(default_factory=dict)

    def pin(self, values: Mapping[str, str]) -> "HeldValues":
        return HeldValues(
            digest(self.reset_on, 16), digest(self.logical_id, 8) if self.logical_id else "", values, self.sizes
        )


@dataclass(frozen=True)
class HeldValues:
    reset_hash: str
    logical_hash: str
    values: Mapping[str, str]
    sizes: Mapping[str, str] = field(default_factory=dict)

    def is_for(self, given: Properties) -> bool:
        """Adding or dropping NodegroupLogicalId is no reset: the group stays the same."""
        now = given.pin({})
        renamed = self.logical_hash and now.logical_hash and self.logical_hash != now.logical_hash
        return self.reset_hash == now.reset_hash and not renamed

    def fits(self, given: Properties) -> bool:
        return self.is_for(given) and self.has_fields_of(given.values) and self.sizes.keys() == given.sizes.keys()

    def has_fields_of(self, values: Mapping[str, str]) -> bool:
        return all(bool(value) == bool(self.values[name]) for name, value in values.items())


@functools.cache
def shape() -> StructureShape:
    names = ("version", "releaseVersion", "launchTemplateVersion", "nodegroupLogicalId")
    own = {"Text": {"type": "string"}, "Anything": shapes.ANYTHING}
    held = {"scalingConfig": "NodegroupScalingConfig", "updateConfig": "NodegroupUpdateConfig"}
    return shapes.extend("eks", "", {**dict.fromkeys(names, "Text"), **held, "resetOn": "Anything"}, own)


def parse(raw: Mapping[str, object]) -> Properties:
    problems = Problems()
    given = shapes.convert_properties(raw, shape(), problems)
    values = (
        versions.read_minor(given.get("version"), ("Version",), problems),
        versions.read_release(given.get("releaseVersion")),
        versions.read_template_version(given.get("launchTemplateVersion"), ("LaunchTemplateVersion",), problems),
    )
    if values[1] and (not values[1].isprintable() or len(quote(values[1])) > _LONGEST_RELEASE):
        problems.add(("ReleaseVersion",), "too long for a release, or not printable. One looks like 1.32.9-20250920.")
    logical_id = read_logical_id(given, problems)
    problems.raise_if_any()
    named = {name: value or "" for name, value in zip(LIVE_ATTRIBUTES, values, strict=True)}
    return Properties(named, logical_id, compact(given.get("resetOn")), sizes.read(given))


def write(*pins: HeldValues) -> str:
    """The values held, then those from before the last reset: a reverse Update may arrive with the new id."""
    texts = [text for each in pins[:2] for text in (each.reset_hash, each.logical_hash, *each.values.values())]
    held_sizes = [each.sizes.get(name, "") for each in pins[:2] for name in sizes.NAMES]
    # After the version fields, whose places templates rely on.
    suffix = "/|" + "|".join(held_sizes) if any(held_sizes) else ""
    return _PREFIX + "/".join(quote(text, safe="") or "-" for text in texts) + suffix


def expression(baseline: str, name: str) -> dict[str, object]:
    """How a template reads a held value. When a reset is rolled back, Ref goes back, and GetAtt may not."""
    if name in sizes.NAMES:
        return {"Fn::Select": [1 + sizes.NAMES.index(name), {"Fn::Split": ["|", {"Ref": baseline}]}]}
    index = _PREFIX.count("/") + 2 + LIVE_ATTRIBUTES.index(name)
    value: dict[str, object] = {"Fn::Select": [index, {"Fn::Split": ["/", {"Ref": baseline}]}]}
    return {"Fn::Join": ["$", {"Fn::Split": [quote("$"), value]}]} if name == "LaunchTemplateVersion" else value


def read(physical_id: str | None) -> list[HeldValues]:
    if not physical_id or not physical_id.startswith(_PREFIX):
        return []
    fields, _, suffix = physical_id.removeprefix(_PREFIX).partition("/|")
    texts, held_sizes, pins = (
        ["" if each == "-" else unquote(each) for each in fields.split("/")],
        iter(suffix.split("|")),
        [],
    )
    for start in range(0, len(texts) - _FIELDS + 1, _FIELDS):
        reset, logical, *values = texts[start : start + _FIELDS]
        own = {name: size for name, size in zip(sizes.NAMES, held_sizes, strict=False) if size}
        pins.append(HeldValues(reset, logical, dict(zip(LIVE_ATTRIBUTES, values, strict=True)), own))
    return pins


def first_values(given: Properties, live: Group | None, deployed: Mapping[str, object] | None) -> Mapping[str, str]:
    """Those with which a group is deployed, so that the native resource sees no change.

    `deployed` are its properties, if the stack's events show them. Otherwise the group's own values are the best guess,
    unless they are newer than the template's: those come from a patch by hand.
    """
    templates = TEMPLATE_ID.findall(given.reset_on)
    if live is None or (templates and live.template_id not in templates):
        return given.values

    def first(name: str, value: str) -> str:
        if deployed is not None:
            return version_fields(deployed)[name] or value
        is_patched = name != "LaunchTemplateVersion" and versions.is_behind(value, live, live.minor)
        is_patched = versions.is_below(value, live.minor) if name == "Version" else is_patched
        return value if is_patched or versions.is_alias(value) else live.attributes[name] or value

    return {name: value and first(name, value) for name, value in given.values.items()}


def version_fields(group: Mapping[str, object]) -> dict[str, str]:
    """Of a native group's resolved properties. Empty for one that it is not given."""
    values = (
        group.get("Version"),
        group.get("ReleaseVersion"),
        shapes.lookup(plain_map(group.get("LaunchTemplate")), "Version"),
    )
    fields = {name: str(value or "") for name, value in zip(LIVE_ATTRIBUTES, values, strict=True)}
    is_latest = versions.read_release(fields["ReleaseVersion"]) == versions.LATEST_RELEASE
    return {**fields, "ReleaseVersion": ""} if is_latest else fields


def latest_problems(values: Mapping[str, str]) -> list[Problem]:
    message = (
        "a baseline holds no LATEST, since the native group cannot take it. "
        "Leave ReleaseVersion out here and on the group, and set it on NodegroupUpdate."
    )
    return [Problem(("ReleaseVersion",), message)] if values["ReleaseVersion"] == versions.LATEST_RELEASE else []
