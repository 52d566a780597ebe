"""How a native node group must relate to its baseline. Pure."""

from collections.abc import Iterator, Mapping
from typing import Any

from cfn_rollout.runtime.intrinsics import plain_map, targets, walk
from cfn_rollout.runtime.nodegroup.baseline import held_values, resets
from cfn_rollout.runtime.transform import needs
from cfn_rollout.templates.expressions import partial_text, symbolic

CREATE_ONLY = held_values.CREATE_ONLY
DEFAULT_SIZE = needs.DEFAULT_SIZE
ROLLING = ("Version", "ReleaseVersion", "LaunchTemplate")
# Where a group has each of a baseline's values.
VERSION_FIELDS = {
    "Version": ("Version",),
    "ReleaseVersion": ("ReleaseVersion",),
    "LaunchTemplateVersion": ("LaunchTemplate", "Version"),
}


def version_fields(group: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """The baseline's name, the path and the value of each that the group has."""
    for name in ("Version", "ReleaseVersion"):
        if name in group:
            yield name, (name,), group[name]
    if "Version" in (template := plain_map(group.get("LaunchTemplate"))):
        yield "LaunchTemplateVersion", ("LaunchTemplate", "Version"), template["Version"]


def missing_from_reset(group: Mapping[str, Any], reset_on: object) -> list[str]:
    """ResetOn may have any form, so what counts is that a property's references and words are in it."""
    named, text = {name for name, _ in targets(reset_on)}, " ".join(_words(reset_on))
    return [
        name
        for name in CREATE_ONLY
        if name in group
        and not (
            all(used in named or used.startswith("AWS::") for used, _ in targets(group[name]))
            and (targets(group[name]) or all(word in text for word in _words(group[name])))
        )
    ]


def only_restates(group: Mapping[str, Any], before: object, after: object) -> bool:
    """Whether ResetOn was only reworded, or completed with what the group has already."""
    template = plain_map(group.get("LaunchTemplate"))
    has = [*map(group.get, CREATE_ONLY), template.get("Id"), template.get("Name")]
    return resets.is_restatement(symbolic(before), symbolic(after), symbolic(has))


def _words(value: object) -> list[str]:
    return [partial_text(node) for _, node in walk(value) if isinstance(node, str | int | float)]
