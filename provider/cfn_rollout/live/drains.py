"""What `plan`, `status` and `rehearse` say of drains. Pure."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup.group import GroupName, split_reference
from cfn_rollout.runtime.nodegroup.replacement import tags
from cfn_rollout.runtime.nodegroup.replacement.choice import FindGroup


class Because(StrEnum):
    """Why a replacement goes the way that it does."""

    DEFAULT = "default"
    ASKED = "asked"
    DELETE = "delete"
    GAVE_WAY = "gave way"
    NOT_ADOPTED = "not adopted"


_GENTLY, _AT_ONCE = "its nodes move a batch at a time", "all its nodes are drained at once"
_WITHOUT_DRAIN = {
    Because.DELETE: "as OnReplacement: DELETE asks",
    Because.GAVE_WAY: "since the default drain gives way",
    Because.NOT_ADOPTED: "since it is not adopted",
}


def because(link: Mapping[str, Any] | None, source: GroupName, *, drains: bool) -> Because:
    """`link` is the target's first one, and `drains` is what the handler did."""
    if link is None:
        return Because.NOT_ADOPTED
    setting, named = str(shapes.lookup(link, "OnReplacement")).strip().upper(), named_source(link, source.cluster)
    if setting == "DELETE" and named != source:
        return Because.DELETE
    return Because.ASKED if setting == "DRAIN" or named else Because.DEFAULT if drains else Because.GAVE_WAY


def way_in_words(reason: Because, *, drains: bool, is_deleted: bool) -> str:
    if drains:
        return _GENTLY
    outcome = _AT_ONCE if is_deleted else "it is not drained"
    return f"{outcome}, {_WITHOUT_DRAIN.get(reason, 'since the deploy fails first')}"


def named_source(link: Mapping[str, Any], cluster: str) -> GroupName | None:
    """The group that a link's resolved Replaces names."""
    within, name = split_reference(str(shapes.lookup(link, "Replaces") or ""))
    return GroupName(within or cluster, name) if name else None


def drained_in_words(target: str | None) -> str:
    return f"drained into {target}" if target else "drained"


def drained_among(names: Iterable[GroupName], find: FindGroup) -> list[GroupName]:
    """Those that are drained, of these groups, their sources, and the sources of drained ones."""
    roots = dict.fromkeys(names)
    waiting = list(roots)
    for name in waiting:
        if (group := find(name)) and (name in roots or tags.is_drained(group)):
            waiting += [each for each in tags.sources_of(group) if each not in waiting]
    return [name for name in waiting if tags.is_drained(find(name))]
