"""What one UpdateNodegroupConfig has to say. Pure.

Config is compared as a flat map, such as {"labels team": "data", "scalingConfig minSize": 1}, so that one rule serves
labels, taints and sizes, forward and in a rollback.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.runtime.problems import Problem
from cfn_rollout.runtime.shapes import template_name

COLLECTIONS = ("labels", "taints")
_SETTINGS = ("updateConfig", "nodeRepairConfig", "warmPoolConfig")
SECTIONS = (*COLLECTIONS, "scalingConfig", *_SETTINGS)
EITHER_OR = {
    "updateConfig": [("maxUnavailable", "maxUnavailablePercentage")],
    "nodeRepairConfig": [
        ("maxUnhealthyNodeThresholdCount", "maxUnhealthyNodeThresholdPercentage"),
        ("maxParallelNodesRepairedCount", "maxParallelNodesRepairedPercentage"),
    ],
}
MIN, MAX, DESIRED = (f"scalingConfig {size}Size" for size in ("min", "max", "desired"))
MAX_UNAVAILABLE = "updateConfig maxUnavailable"

Flat = Mapping[str, Any]


@dataclass(frozen=True)
class DesiredConfig:
    # None removes a label or a taint.
    want: dict[str, Any] = field(default_factory=dict)
    # These entries are touched only while the group has the given value: any other value is someone else's.
    only_from: dict[str, Any] = field(default_factory=dict)
    may_shrink: bool = False


def flatten(sections: Mapping[str, Any]) -> dict[str, Any]:
    taints = {f"{taint['effect']} {taint['key']}": taint.get("value", "") for taint in sections.get("taints", [])}
    maps = {**{section: sections.get(section, {}) for section in SECTIONS}, "taints": taints}
    return {f"{section} {key}": value for section, entries in maps.items() for key, value in entries.items()}


def forward(given: Mapping[str, Any], before: Mapping[str, Any] | None) -> DesiredConfig:
    want, old = flatten(given), flatten(before or {})
    dropped = _dropped(old, given)
    if DESIRED in want and want[DESIRED] == old.get(DESIRED):
        del want[DESIRED]
    return DesiredConfig({**want, **dict.fromkeys(dropped)}, dropped, may_shrink=before is not None)


def backward(restored: Mapping[str, Any], failed: Mapping[str, Any]) -> DesiredConfig:
    undone = flatten(failed)
    want = {key: value for key, value in flatten(restored).items() if undone.get(key) != value}
    want.update(dict.fromkeys(_dropped(undone, restored)))
    return DesiredConfig(want, {key: undone.get(key) for key in want})


def _dropped(old: Flat, given: Mapping[str, Any]) -> dict[str, Any]:
    """Labels and taints that `given` no longer has. A collection that is left out whole is left alone."""
    kept, managed = flatten(given), tuple(f"{section} " for section in COLLECTIONS if section in given)
    return {key: value for key, value in old.items() if key.startswith(managed) and key not in kept}


def changes(desired: DesiredConfig, live: Flat) -> dict[str, Any]:
    found = {
        key: value
        for key, value in desired.want.items()
        if not _same(value, live.get(key), key) and _same(desired.only_from.get(key, live.get(key)), live.get(key), key)
    }
    if DESIRED in found and found[DESIRED] < live.get(DESIRED, 0) and not desired.may_shrink:
        del found[DESIRED]
    return found


def _same(wanted: Any, live: Any, key: str) -> bool:
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(item in live for item in wanted)
    # Describe leaves out a feature that was never turned on.
    return bool(wanted == live or (key.endswith("Config enabled") and not wanted and not live))


def request(desired: DesiredConfig, live: Flat) -> dict[str, Any]:
    """UpdateNodegroupConfig's sections. Empty when there is nothing to do."""
    changed = changes(desired, live)
    labels, taints = _section(changed, "labels"), _section(changed, "taints")
    old_taints = _section(live, "taints")
    sections = {
        "labels": _filled(
            addOrUpdateLabels={key: value for key, value in labels.items() if value is not None},
            removeLabels=[key for key, value in labels.items() if value is None],
        ),
        "taints": _filled(
            addOrUpdateTaints=[_taint(key, value) for key, value in taints.items() if value is not None],
            removeTaints=[_taint(key, old_taints[key]) for key, value in taints.items() if value is None],
        ),
        "scalingConfig": _sizes(changed, live),
        **{name: _settings(name, desired, live) for name in _SETTINGS if _section(changed, name)},
    }
    return _filled(**sections)


def _sizes(changed: Flat, live: Flat) -> dict[str, int]:
    sizes = _section(changed, "scalingConfig")
    if sizes:
        after = {**live, **changed}
        # EKS refuses bounds that leave the size outside, and does not clamp by itself.
        clamped = min(max(after[DESIRED], after[MIN]), after[MAX])
        sizes.pop("desiredSize", None)
        sizes.update({"desiredSize": clamped} if clamped != live[DESIRED] else {})
    return sizes


def _settings(name: str, desired: DesiredConfig, live: Flat) -> dict[str, Any]:
    """The whole section, in case EKS replaces rather than merges it."""
    given, kept = _section(desired.want, name), _section(live, name)
    if given.get("enabled") is False:
        return given
    for pair in EITHER_OR.get(name, []):
        if given.keys() & pair:
            kept = {key: value for key, value in kept.items() if key not in pair}
    return {**_filled(**kept), **given}


def size_problems(sizes: Flat, live: Flat | None = None) -> Iterator[Problem]:
    """Contradictions among `sizes`, and with the live bounds where `sizes` has none."""
    known = {**{key: value for key, value in (live or {}).items() if key in (MIN, MAX)}, **sizes}
    for small, large in ((MIN, MAX), (MIN, DESIRED), (DESIRED, MAX), (MAX_UNAVAILABLE, MAX)):
        blamed, other = (small, large) if small in sizes and (small, large) != (MIN, DESIRED) else (large, small)
        if blamed in sizes and other in known and known[small] > known[large]:
            relation = "above" if blamed == small else "below"
            whose = "" if other in sizes else "the group's "
            name = template_name(other.split()[1])
            message = f"{known[blamed]} is {relation} {whose}{name}, {known[other]}. Change one of them."
            yield Problem(tuple(map(template_name, blamed.split())), message)


def _section(flat: Flat, name: str) -> dict[str, Any]:
    return {key.partition(" ")[2]: value for key, value in flat.items() if key.partition(" ")[0] == name}


def _taint(identity: str, value: str) -> dict[str, str]:
    effect, _, key = identity.partition(" ")
    return {"key": key, "effect": effect, **({"value": value} if value else {})}


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in ({}, [])}
