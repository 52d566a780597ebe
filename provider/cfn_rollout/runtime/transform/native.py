"""Splits a native group's properties between its baseline, its first link and the group itself."""

from collections.abc import Callable, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import NO_VALUE, function, plain_map
from cfn_rollout.runtime.nodegroup import versions
from cfn_rollout.runtime.nodegroup.baseline import held_values, sizes
from cfn_rollout.runtime.nodegroup.baseline.held_values import CREATE_ONLY

_VERSIONS = ("Version", "ReleaseVersion")

Properties = Mapping[str, Any]


def is_readable_template(launch_template: object) -> bool:
    """Whether each branch is a map written out, so that its version can be found."""
    match function(launch_template):
        case "Fn::If", [_, when_true, when_false]:
            return is_readable_template(when_true) and is_readable_template(when_false)
        case None, _:
            return isinstance(launch_template, Mapping)
    return launch_template == NO_VALUE


def for_link(group: Properties, overrides: Properties) -> dict[str, Any]:
    names = (*_VERSIONS, "LaunchTemplate", "ForceUpdateEnabled")
    return {**{name: group[name] for name in names if name in group}, **held_sections(group), **overrides}


def for_baseline(group: Properties, overrides: Properties) -> dict[str, Any]:
    """Only fields that the group has: a new one would make the native resource send an update."""
    held = {**_first_versions(group, overrides), "LaunchTemplateVersion": _of_template(group, "Version")}
    # Its hash is in the baseline's physical id, so this form must never change.
    reset_on = {
        **{name: group.get(name) for name in CREATE_ONLY},
        "LaunchTemplateId": _of_template(group, "Id"),
        "LaunchTemplateName": _of_template(group, "Name"),
    }
    return {**_present(held), **held_sections(group), "ResetOn": _present(reset_on)}


def held_sections(group: Properties) -> dict[str, Any]:
    """The sizes, and the pace if it is a number of nodes. One that a function gives as a whole stays the group's."""

    def can_hold(section: str) -> bool:
        maps = _branches(group.get(section))
        return bool(maps) and all(plain_map(each) and each.keys() <= set(sizes.SECTIONS[section]) for each in maps)

    if not can_hold("ScalingConfig"):
        return {}
    has_count = can_hold("UpdateConfig") and all("MaxUnavailable" in each for each in _branches(group["UpdateConfig"]))
    return {name: group[name] for name in ("ScalingConfig", *["UpdateConfig"] * has_count)}


def _branches(value: object) -> list[Any]:
    match function(value):
        case "Fn::If", [_, when_true, when_false]:
            return _branches(when_true) + _branches(when_false)
    return [] if value is None or value == NO_VALUE else [value]


def version_fields(group: Properties, change: Callable[[Any], object]) -> dict[str, Any]:
    """Those that the baseline holds, each changed in every branch that sets it."""
    fields = {**_own_versions(group), "LaunchTemplateVersion": _of_template(group, "Version")}
    return _present({name: _per_branch(value, change) for name, value in fields.items()})


def reading_from(baseline: str, group: Properties) -> dict[str, Any]:
    """The group's properties, with each version field taken from the baseline."""

    def held(name: str, value: object) -> object:
        return _per_branch(value, lambda _: held_values.expression(baseline, name))

    def pinned(template: Properties) -> Properties:
        version = held("LaunchTemplateVersion", template.get("Version"))
        return {**template, "Version": version} if version else template

    changed = {name: held(name, value) for name, value in _own_versions(group).items()}
    changed["LaunchTemplate"] = _per_branch(group.get("LaunchTemplate"), pinned)
    for section, written in held_sections(group).items():
        changed[section] = _per_branch(
            written, lambda each: {name: held(name, value) or value for name, value in each.items()}
        )
    kept = {name: value for name, value in group.items() if not (name == "ReleaseVersion" and _is_latest(value))}
    return {name: changed.get(name) or value for name, value in kept.items()}


def _own_versions(group: Properties) -> dict[str, Any]:
    """Only the link can take LATEST."""
    return {name: _per_branch(group.get(name), lambda each: None if _is_latest(each) else each) for name in _VERSIONS}


def _first_versions(group: Properties, overrides: Properties) -> dict[str, Any]:
    """A new group is best born on the overrides. But only literals are sure to be values that it can take together."""
    own = _own_versions(group)
    given = {name: overrides[name] for name in _VERSIONS if name in overrides and own[name] is not None}
    if not all(isinstance(value, str | float) and value and not _is_latest(value) for value in given.values()):
        return own
    return {**own, **{name: _per_branch(own[name], _always(value)) for name, value in given.items()}}


def _of_template(group: Properties, name: str) -> Any:
    return _per_branch(group.get("LaunchTemplate"), lambda template: _per_branch(template.get(name), lambda it: it))


def _per_branch(value: object, change: Callable[[Any], object]) -> Any:
    """Changes each value that Fn::If can choose, and leaves out what was left out. None if that is all of them."""
    if value is None or value == NO_VALUE:
        return None
    match function(value):
        case "Fn::If", [condition, when_true, when_false]:
            branches = [_per_branch(each, change) for each in (when_true, when_false)]
            if branches == [None, None]:
                return None
            return {"Fn::If": [condition, *(NO_VALUE if each is None else each for each in branches)]}
    return change(value)


def _always(value: object) -> Callable[[object], object]:
    return lambda _: value


def _is_latest(value: object) -> bool:
    return isinstance(value, str) and versions.read_release(value) == versions.LATEST_RELEASE


def _present(values: Properties) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
