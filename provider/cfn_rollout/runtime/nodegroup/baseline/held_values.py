"""A baseline's properties, and the values that it keeps in its physical id. Pure."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote

from botocore.model import StructureShape

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.group import LIVE_ATTRIBUTES, Group, read_logical_id
from cfn_rollout.runtime.problems import Problem, Problems
from cfn_rollout.runtime.records import compact, digest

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
_TEMPLATE_ID = re.compile(r"lt-[0-9a-f]+")
_WORD = re.compile(r"[\w.-]+")
_LONGEST_RELEASE = 100


@dataclass(frozen=True)
class Properties:
    # Version, ReleaseVersion and LaunchTemplateVersion; "" for one that is left out.
    values: Mapping[str, str]
    logical_id: str | None
    reset_on: str

    def pin(self, values: Mapping[str, str]) -> "HeldValues":
        return HeldValues(digest(self.reset_on, 16), digest(self.logical_id, 8) if self.logical_id else "", values)


@dataclass(frozen=True)
class HeldValues:
    reset_hash: str
    logical_hash: str
    values: Mapping[str, str]

    def is_for(self, given: Properties) -> bool:
        """Adding or dropping NodegroupLogicalId is no reset: the group stays the same."""
        now = given.pin({})
        renamed = self.logical_hash and now.logical_hash and self.logical_hash != now.logical_hash
        return self.reset_hash == now.reset_hash and not renamed


@functools.cache
def shape() -> StructureShape:
    names = ("version", "releaseVersion", "launchTemplateVersion", "nodegroupLogicalId")
    own = {"Text": {"type": "string"}, "Anything": shapes.ANYTHING}
    return shapes.extend("eks", "", {**dict.fromkeys(names, "Text"), "resetOn": "Anything"}, own)


def parse(raw: Mapping[str, object]) -> Properties:
    problems = Problems()
    given = shapes.convert_properties(raw, shape(), problems)
    values = (
        versions.read_minor(given.get("version"), ("Version",), problems),
        versions.read_release(given.get("releaseVersion")),
        versions.read_template_version(given.get("launchTemplateVersion"), ("LaunchTemplateVersion",), problems),
    )
    if len(quote(values[1] or "")) > _LONGEST_RELEASE:
        problems.add(("ReleaseVersion",), "too long for a release. One looks like 1.32.9-20250920.")
    logical_id = read_logical_id(given, problems)
    problems.raise_if_any()
    named = {name: value or "" for name, value in zip(LIVE_ATTRIBUTES, values, strict=True)}
    return Properties(named, logical_id, compact(given.get("resetOn")))


def write(*history: HeldValues) -> str:
    """The values held, then those from before the last reset: a reverse Update may arrive with the new id."""
    fields = [field for each in history[:2] for field in (each.reset_hash, each.logical_hash, *each.values.values())]
    return _PREFIX + "/".join(quote(field, safe="") or "-" for field in fields)


def read(physical_id: str | None) -> list[HeldValues]:
    if not physical_id or not physical_id.startswith(_PREFIX):
        return []
    fields = ["" if field == "-" else unquote(field) for field in physical_id.removeprefix(_PREFIX).split("/")]
    chunks = [fields[start : start + _FIELDS] for start in range(0, len(fields) - _FIELDS + 1, _FIELDS)]
    return [
        HeldValues(reset, logical, dict(zip(LIVE_ATTRIBUTES, values, strict=True)))
        for reset, logical, *values in chunks
    ]


def first_values(given: Properties, live: Group | None) -> Mapping[str, str]:
    """A deployed group's own values, so that the native resource sees no change."""
    templates = _TEMPLATE_ID.findall(given.reset_on)
    if live is None or (templates and live.template_id not in templates):
        return given.values
    return {
        name: value if not value or versions.is_alias(value) else live.attributes[name] or value
        for name, value in given.values.items()
    }


def only_restates(given: Properties, before: Properties | None, live: Group | None) -> bool:
    """Whether ResetOn was only reworded, or completed with what the group has already. Then nothing is replaced."""
    if before is None or live is None or before.logical_id not in (None, given.logical_id):
        return False
    has = [*(shapes.lookup(live.described, name) for name in CREATE_ONLY), live.template_id, live.template_name]
    return is_restatement(json.loads(before.reset_on), json.loads(given.reset_on), has)


def is_restatement(before: object, after: object, has: object) -> bool:
    """The one rule, for the handler and for `check`. It compares words, so any form and most delimiters will do."""
    old, new, own = (set(_words(each)) for each in (before, after, has))
    return old <= new <= old | own


def _words(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _words(child)
    elif value is not None:
        yield from _WORD.findall(str(value))


def latest_problems(values: Mapping[str, str]) -> list[Problem]:
    message = (
        "a baseline holds no LATEST, since the native group cannot take it. "
        "Leave ReleaseVersion out here and on the group, and set it on NodegroupUpdate."
    )
    return [Problem(("ReleaseVersion",), message)] if values["ReleaseVersion"] == versions.LATEST_RELEASE else []


def field_problems(given: Properties, held: HeldValues) -> list[Problem]:
    advice = (
        "The native resource would resend its stale launch template and roll the nodes back. "
        "Leave the baseline and the native resource as they were, and make the change on NodegroupUpdate, "
        "or with the transform in Metadata.CfnRollout."
    )
    return [
        Problem((name,), f"cannot be {'added' if value else 'dropped'} without a reset. {advice}")
        for name, value in given.values.items()
        if bool(value) != bool(held.values[name])
    ]


def reset_problems(given: Properties, before: Properties | None, held: HeldValues) -> list[Problem]:
    """Another launch template does not replace a group. EKS refuses it, and the rollback resends stale values."""
    if (
        before is None
        or not held.is_for(before)
        or before.logical_id != given.logical_id
        or before.values == held.values
    ):
        return []
    if _TEMPLATE_ID.sub("", before.reset_on) != _TEMPLATE_ID.sub("", given.reset_on):
        return []
    message = (
        "only the launch template's id changed, and a group cannot change to another launch template. "
        "Keep the template, or replace the group too, by a new NodegroupName or logical id."
    )
    return [Problem(("ResetOn",), message)]
