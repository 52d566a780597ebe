"""What one UpdateNodegroupConfig has to say. Pure.

Config is compared as a flat map, such as {"labels team": "data", "scalingConfig minSize": 1}, so that one rule serves
labels, taints and sizes, forward and in a rollback.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.problems import Problem
from cfn_rollout.runtime.shapes import template_name

COLLECTIONS = ("labels", "taints")
_SETTINGS = ("updateConfig", "nodeRepairConfig", "warmPoolConfig")
SECTIONS = (*COLLECTIONS, "scalingConfig", *_SETTINGS)
# Those that a baseline can hold.
HELD = ("scalingConfig", "updateConfig")
EITHER_OR = {
    "updateConfig": [("maxUnavailable", "maxUnavailablePercentage")],
    "nodeRepairConfig": [
        ("maxUnhealthyNodeThresholdCount", "maxUnhealthyNodeThresholdPercentage"),
        ("maxParallelNodesRepairedCount", "maxParallelNodesRepairedPercentage"),
    ],
}
MIN, MAX, DESIRED = (f"scalingConfig {size}Size" for size in ("min", "max", "desired"))
MAX_UNAVAILABLE = "updateConfig maxUnavailable"
_SIZES = {MIN, MAX, DESIRED, MAX_UNAVAILABLE}

Flat = Mapping[str, Any]


@dataclass(frozen=True)
class DesiredConfig:
    # None removes a label or a taint.
    want: dict[str, Any] = field(default_factory=dict)
    # These entries are touched only while the group has the given value: any other value is someone else's.
    only_from: dict[str, Any] = field(default_factory=dict)
    may_shrink: bool = False
    # With `may_shrink`: a group that is larger than this keeps its size all the same.
    shrinks_up_to: int | None = None
    # In a rollback, sizes that contradict the group's are clamped.
    may_clamp: bool = False
    # In a rollback, the entries for which no earlier value is known.
    unknown: tuple[str, ...] = ()

    @property
    def sets_sizes(self) -> bool:
        return bool(self.want.keys() & _SIZES)

    def lowers(self, size: int) -> bool:
        """Whether a group of this size is taken down to a smaller DesiredSize."""
        return self.may_shrink and (self.shrinks_up_to is None or size <= self.shrinks_up_to)

    def without(self, sections: Collection[str]) -> "DesiredConfig":
        want = {key: value for key, value in self.want.items() if section_of(key) not in sections}
        return replace(
            self,
            want=want,
            only_from={key: each for key, each in self.only_from.items() if key in (*want, *self.unknown)},
        )


def flatten(sections: Mapping[str, Any]) -> dict[str, Any]:
    taints = {f"{taint['effect']} {taint['key']}": taint.get("value", "") for taint in sections.get("taints", [])}
    maps = {**{section: sections.get(section, {}) for section in SECTIONS}, "taints": taints}
    return {f"{section} {key}": value for section, entries in maps.items() for key, value in entries.items()}


def forward(given: Mapping[str, Any], before: Mapping[str, Any] | None) -> DesiredConfig:
    want, old = flatten(given), flatten(before or {})
    dropped = _dropped(old, given)
    desired = DesiredConfig({**want, **dict.fromkeys(dropped)}, dropped)
    if DESIRED in want and want[DESIRED] == old.get(DESIRED):
        del desired.want[DESIRED]
    return with_size_edit(desired, old, want)


def of_held_sizes(given: Flat, earlier: Sequence[Flat], repairs: Flat) -> DesiredConfig:
    """Only what differs from an earlier template moves, so that an autoscaler's size and bounds set by hand stay.

    The first of `earlier` is the last that completed.
    """
    changed = {key: value for key, value in given.items() if any(each.get(key) != value for each in earlier)}
    return with_size_edit(DesiredConfig({**repairs, **changed}), earlier[0], given)


def with_size_edit(desired: DesiredConfig, before: Flat, after: Flat) -> DesiredConfig:
    """Only a lowered DesiredSize lowers a group.

    Where none is given, CDK writes MinSize in its place. That says nothing of nodes that an autoscaler has added.
    """
    old, new = before.get(DESIRED), after.get(DESIRED)
    if not (isinstance(old, int) and isinstance(new, int) and new < old):
        return desired
    follows_min = (old, new) == (before.get(MIN), after.get(MIN))
    return replace(desired, may_shrink=True, shrinks_up_to=old if follows_min else None)


def with_size_back(
    desired: DesiredConfig, failed: Sequence[Mapping[str, Any]], found: Mapping[str, Any]
) -> DesiredConfig:
    """The deploy may have lowered the size, or bounds that did. Whatever has moved it since, it is only ever raised."""
    size = flatten(found).get(DESIRED, desired.want.get(DESIRED))
    if size is None or not any("scalingConfig" in each for each in failed):
        return desired
    only_from = {key: value for key, value in desired.only_from.items() if key != DESIRED}
    return replace(desired, want={**desired.want, DESIRED: size}, only_from=only_from)


def completed(restored: Mapping[str, Any], failed: Sequence[Mapping[str, Any]], found: Mapping[str, Any]) -> Flat:
    """The restored properties, and under them what a guard `found` of all that the failed deploy named."""
    named, had = flatten(restored), flatten(found)
    asked = {key for each in failed for key in flatten(each)}
    switches = {key: False for key in asked if key.endswith("Config enabled") and section_of(key) in found}
    first_named = {
        key: value
        for key, value in {**switches, **had}.items()
        if key in asked or (_alternative(key) in asked and _alternative(key) not in named)
    }
    return {**first_named, **named}


def not_restored(desired: DesiredConfig, live: Flat) -> list[str]:
    """Of a rollback: the sizes and settings that still have the failed deploy's value, as no earlier one is known."""
    left = (key for key, asked in desired.only_from.items() if key in desired.unknown and asked == live.get(key))
    return [name_of(key) for key in left if key != DESIRED]


def _alternative(key: str) -> str | None:
    section, _, name = key.partition(" ")
    return next((f"{section} {pair[pair[0] == name]}" for pair in EITHER_OR.get(section, []) if name in pair), None)


def backward(restored: Flat, failed: Sequence[Mapping[str, Any]], live: Flat) -> DesiredConfig:
    """`failed` is what each attempt of the deploy asked for, newest first."""
    want: dict[str, Any] = {}
    only_from: dict[str, Any] = {}
    for asked in map(flatten, failed):
        earlier = {key: value for key, value in restored.items() if asked.get(key) != value}
        earlier |= {key: None for key in asked if section_of(key) in COLLECTIONS and key not in restored}
        # One without an earlier value may have to give way to a restored MaxSize, and is named in a warning.
        for key in (*earlier, *(asked.keys() & {MIN, MAX_UNAVAILABLE}), *(asked.keys() - restored.keys())):
            if key not in only_from or _same(asked.get(key), live.get(key), key):
                only_from[key] = asked.get(key)
        want |= earlier
    unknown = tuple(key for key in only_from if key not in want and key not in restored)
    return DesiredConfig(want, only_from, may_clamp=True, unknown=unknown)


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
    if DESIRED in found and found[DESIRED] < live.get(DESIRED, 0) and not desired.lowers(live[DESIRED]):
        del found[DESIRED]
    return found


def _same(wanted: Any, live: Any, key: str) -> bool:
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(item in live for item in wanted)
    # Describe leaves out a feature that was never turned on.
    return bool(wanted == live or (key.endswith("Config enabled") and not wanted and not live))


def fitted(desired: DesiredConfig, live: Flat) -> dict[str, Any]:
    """The changes, with sizes that EKS will take. It refuses bounds that leave the size outside, and clamps nothing."""
    changed = changes(desired, live)
    if not changed.keys() & _SIZES:
        return changed
    after = {**live, **changed}
    smaller = [key for key in (MIN, MAX_UNAVAILABLE) if key in after and desired.may_clamp]
    ours = [key for key in smaller if key in changed or desired.only_from.get(key) == live[key]]
    after[MAX] = max([after[MAX], *(after[key] for key in smaller if key not in ours)])
    after |= {key: min(after[key], after[MAX]) for key in ours}
    after[DESIRED] = min(max(after[DESIRED], after[MIN]), after[MAX])
    return {key: after[key] for key in (*changed, *smaller, MAX, DESIRED) if after[key] != live.get(key)}


def size_after(desired: DesiredConfig, live: Flat) -> int | None:
    size: int | None = {**live, **fitted(desired, live)}.get(DESIRED)
    return size


def unsent_desired_size(given: Mapping[str, Any], before: Mapping[str, Any] | None, live: Mapping[str, Any]) -> str:
    asked, size = flatten(given).get(DESIRED), size_after(forward(given, before), flatten(live))
    if asked in (None, size):
        return ""
    return (
        f"ScalingConfig.DesiredSize is {asked}, but the group's size is left at {size}, since an autoscaler may have "
        "set it. DesiredSize lowers a group only when an update lowers it."
    )


def request(changed: Flat, desired: DesiredConfig, group: Group) -> dict[str, Any]:
    """UpdateNodegroupConfig's sections."""
    live = flatten(group.described)
    after = {**live, **changed}
    if group.lagging_size is not None and not after[MIN] <= group.lagging_size <= after[MAX]:
        # EKS would hold the bounds against its stale size. Otherwise none is sent, so that an autoscaler's stands.
        changed = {**changed, DESIRED: after[DESIRED]} if changed.keys() & {MIN, MAX} else changed
    labels, taints = _section(changed, "labels"), _section(changed, "taints")
    old_taints = _section(live, "taints")
    wanted = {**{key: value for key, value in desired.want.items() if key not in desired.only_from}, **changed}
    sections = {
        "labels": _filled(
            addOrUpdateLabels={key: value for key, value in labels.items() if value is not None},
            removeLabels=[key for key, value in labels.items() if value is None],
        ),
        "taints": _filled(
            addOrUpdateTaints=[_taint(key, value) for key, value in taints.items() if value is not None],
            removeTaints=[_taint(key, old_taints[key]) for key, value in taints.items() if value is None],
        ),
        "scalingConfig": _section(changed, "scalingConfig"),
        **{name: _settings(name, wanted, live) for name in _SETTINGS if _section(changed, name)},
    }
    return _filled(**sections)


def _settings(name: str, wanted: Flat, live: Flat) -> dict[str, Any]:
    """The whole section, in case EKS replaces rather than merges it."""
    given, kept = _section(wanted, name), _section(live, name)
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


def section_of(key: str) -> str:
    return key.partition(" ")[0]


def name_of(key: str) -> str:
    """As a template has it, such as ScalingConfig.MinSize."""
    section, _, name = key.partition(" ")
    return f"{template_name(section)}.{name.rpartition(' ')[2] if section in COLLECTIONS else template_name(name)}"


def _section(flat: Flat, name: str) -> dict[str, Any]:
    return {key.partition(" ")[2]: value for key, value in flat.items() if section_of(key) == name}


def _taint(identity: str, value: str) -> dict[str, str]:
    effect, _, key = identity.partition(" ")
    return {"key": key, "effect": effect, **({"value": value} if value else {})}


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in ({}, [])}
