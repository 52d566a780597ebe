"""The sizes that a baseline holds, so that the native group never sends a template's DesiredSize again. Pure.

The pace is held with them: the native group would send a new MaxUnavailable before the link has raised MaxSize.
"""

from collections.abc import Mapping

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.intrinsics import plain_map
from cfn_rollout.runtime.nodegroup.group import Group

SECTIONS = {
    "ScalingConfig": ("MinSize", "MaxSize", "DesiredSize"),
    "UpdateConfig": ("MaxUnavailable", "UpdateStrategy"),
}
NAMES = tuple(name for names in SECTIONS.values() for name in names)

Sizes = Mapping[str, str]


def read(properties: Mapping[str, object]) -> dict[str, str]:
    """Those that are given, in a template's spelling or the API's."""
    found = {
        name: shapes.lookup(plain_map(shapes.lookup(properties, section)), name)
        for section, names in SECTIONS.items()
        for name in names
    }
    return {name: str(value) for name, value in found.items() if value is not None}


def kept(given: Sizes, held: Sizes, deployed: Sizes, live: Group) -> dict[str, str]:
    """For a group that stays: what is held, or else what it is deployed with, so that the native group sees no change.

    It does see one when a section gains or loses a field. It is then given what is safe to send.
    """
    now = read(live.described)
    safe = {**given, **{name: now[name] for name in SECTIONS["ScalingConfig"]}}
    if "MaxUnavailable" in given:
        safe["MaxUnavailable"] = min(given["MaxUnavailable"], now["MaxSize"], key=int)
    found: dict[str, str] = {}
    for names in SECTIONS.values():
        before = held if held.keys() & names else deployed
        source = before if given.keys() & names == before.keys() & names else safe
        found |= {name: source[name] for name in names if name in given}
    return found
