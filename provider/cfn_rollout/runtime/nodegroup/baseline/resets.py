"""When a baseline may take new values though its group is not replaced. Pure.

The native group then sends an update of its own, and a rollback of that sends the values that were held before.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY, TEMPLATE_ID, HeldValues, Properties
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update import properties as links
from cfn_rollout.runtime.nodegroup.update.gate.record import GateRecord
from cfn_rollout.runtime.problems import Problem

_TEMPLATE_KEYS = ("LaunchTemplateId", "LaunchTemplateName")
# For a value that is set, but not known yet.
UNKNOWN = "..."
GATED = "The native resource would roll the nodes itself, and so pass the group's gate by."
_STALE = "The group has rolled past the values that its baseline holds, and a rollback would return the nodes to those."
_UNSEEN = "Without NodegroupLogicalId, the baseline cannot tell whether a rollback would send stale values."
_WORD = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class Deployed:
    """A group, and its first link's properties as far as the stack's events show them."""

    live: Group
    link: links.Properties | None

    @property
    def is_gated(self) -> bool:
        return bool(self.link.settings.gate if self.link else GateRecord.on(self.live))

    def has_rolled_past(self, held: HeldValues) -> bool:
        if any(
            value and not versions.is_alias(value) and value != self.live.attributes[name]
            for name, value in held.values.items()
        ):
            return True
        # Without a version of its own, the native resource sends the template's default.
        sends_default = held.values["LaunchTemplateVersion"] in ("", versions.DEFAULT)
        link_sends_default = self.link and (
            self.link.template is None or self.link.template.version == versions.DEFAULT
        )
        return sends_default and self.live.template_version not in (None, "1") and not link_sends_default


def keeps_group(
    given: Properties, before: Properties | None, live: Group | None, deployed: Mapping[str, object] | None
) -> bool:
    """Whether ResetOn was only reworded, completed with what the group has, or changed in its launch template."""
    if before is None or before.logical_id not in (None, given.logical_id):
        return False
    old, new = json.loads(before.reset_on), json.loads(given.reset_on)
    return _without_template(old) == _without_template(new) or (
        live is not None and is_restatement(old, new, has(live)) and not _edits_property(old, new, deployed)
    )


def _edits_property(before: object, after: object, deployed: Mapping[str, object] | None) -> bool:
    """Whether a ResetOn that copied the group's properties now differs from them, if only in the order of a list."""
    old, new = plain_map(before), plain_map(after)
    own = {**new, **old} if deployed is None else deployed
    changed = (name for name in CREATE_ONLY if old.get(name) == own.get(name) != new.get(name))
    return bool(old and new) and any(
        type(old.get(name)) is type(new.get(name)) or None in (old.get(name), new.get(name)) for name in changed
    )


def replaces_group(given: Properties, deployed: Mapping[str, object]) -> bool:
    """Whether ResetOn, if it is a map of the group's own properties, differs from those that it is deployed with."""
    reset_on = plain_map(json.loads(given.reset_on))
    return any(reset_on[name] != deployed.get(name) for name in CREATE_ONLY if name in reset_on)


def has(live: Group) -> list[object]:
    """What a ResetOn can say of this group."""
    return [*(shapes.lookup(live.described, name) for name in CREATE_ONLY), live.template_id, live.template_name]


def changes_template(given: Properties, before: Properties | None, live: Group | None) -> bool:
    """Whether the native group names its launch template anew, which makes it send its version too."""
    old, new = (json.loads(each.reset_on) for each in (before or given, given))
    named = [
        {key: each.get(key) for key in _TEMPLATE_KEYS if key in each} if isinstance(each, Mapping) else {}
        for each in (old, new)
    ]
    is_reworded = live is not None and is_restatement(old, new, has(live))
    return (all(named) and named[0] != named[1] and len(named[0]) == len(named[1])) or (old != new and not is_reworded)


def field_problems(values: Mapping[str, str], held: HeldValues, deployed: Deployed | None) -> list[Problem]:
    """Of version fields that are added or dropped."""
    cause = (
        _UNSEEN
        if deployed is None
        else GATED
        if deployed.is_gated
        else _STALE
        if deployed.has_rolled_past(held)
        else ""
    )
    return field_refusals(values, held.values, cause) if cause else []


def field_refusals(values: Mapping[str, object], before: Mapping[str, object], cause: str) -> list[Problem]:
    def line(name: str) -> str:
        value = values[name]
        if name == "LaunchTemplateVersion":
            return f"LaunchTemplate: {{Id: ..., Version: {value or versions.DEFAULT}}}"
        return (
            f'{name}: "{value}"'
            if value
            else f"{name}: {versions.LATEST_RELEASE if name == 'ReleaseVersion' else UNKNOWN}"
        )

    return [
        Problem(
            (name,),
            f"cannot be {'added' if value else 'dropped'}. {cause} Leave the group's own properties as they were, and "
            f"write {line(name)} in its Metadata.CfnRollout, or on its NodegroupUpdate.",
        )
        for name, value in values.items()
        if bool(value) != bool(before[name])
    ]


def template_problems(
    given: Properties, before: Properties, held: HeldValues, deployed: Deployed | None
) -> list[Problem]:
    """Another launch template does not replace a group. EKS refuses it, and the rollback resends stale values."""
    new = json.loads(given.reset_on)
    ids, name = TEMPLATE_ID.findall(given.reset_on), new.get("LaunchTemplateName") if isinstance(new, Mapping) else None
    if deployed:
        is_other = (ids and deployed.live.template_id not in ids) or name not in (None, deployed.live.template_name)
    else:
        is_other = bool(ids) and TEMPLATE_ID.search(before.reset_on) is not None
    if not (is_other and (before.values != held.values or (deployed and deployed.has_rolled_past(held)))):
        return []
    message = (
        "only the launch template changed, and a group cannot change to another launch template. "
        "Keep the template, or replace the group too, by a new NodegroupName or logical id."
    )
    return [Problem(("ResetOn",), message)]


def _without_template(reset_on: object) -> str:
    rest = (
        {key: each for key, each in reset_on.items() if key not in _TEMPLATE_KEYS}
        if isinstance(reset_on, Mapping)
        else reset_on
    )
    return TEMPLATE_ID.sub("", json.dumps(rest))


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
