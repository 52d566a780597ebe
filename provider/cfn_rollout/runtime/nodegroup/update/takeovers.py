"""What a request is to do about sizes that are held, and about a group that its own replaces. Pure."""

import functools
from collections.abc import Callable, Mapping, Sequence

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup.baseline import sizes
from cfn_rollout.runtime.nodegroup.drain_tag import DrainTag
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update import config
from cfn_rollout.runtime.nodegroup.update.config import DESIRED, DesiredConfig, Flat
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.goal import CARRY, DRAIN, GIVE_BACK, Takeover
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.problems import Invalid, Problem

FindGroup = Callable[[GroupName], Group | None]


def held_sizes(
    given: Properties, earlier: Sequence[Properties | None], live: Group, deploys: Deploys
) -> DesiredConfig | None:
    """`earlier` are the last completed properties, and those of each attempt since."""
    if not given.holds_sizes:
        return None
    asked, now, native = (
        config.flatten(given.config),
        config.flatten(live.described),
        functools.cache(lambda: _sizes_of(deploys.native_properties(live.name))),
    )

    def before(link: Properties | None) -> Flat:
        """Until the link had a section, it was the native group's. If unknown, that one has applied any change."""
        own = link.config if link else {}
        rest = {} if own.keys() >= given.config.keys() else asked if native() is None else native() or {}
        return {**{key: each for key, each in rest.items() if config.section_of(key) not in own}, **config.flatten(own)}

    snapshot = deploys.snapshot([given])
    found = config.flatten(snapshot.config) if snapshot and snapshot.group == live.name else {}
    # The native group may send the sizes that it holds along with a label.
    reset = {
        key: found[key] for key in asked if found.get(key, now.get(key)) != now.get(key) == (native() or {}).get(key)
    }
    return config.of_held_sizes(asked, list(map(before, earlier)), reset)


def forward(
    given: Properties,
    settled: Properties | None,
    previous: Properties | None,
    tried: Sequence[Properties],
    live: Group,
    deploys: Deploys,
    find: FindGroup,
) -> Takeover | None:
    """`previous` are the old properties, even if they are about another group."""
    named, is_new = given.replaced_group, deploys.has_made(live)
    if named and named != ((was := settled or previous) and was.replaced_group):
        if named == given.group or named.cluster != given.group.cluster:
            raise Invalid([Problem(("Replaces",), f"must name another group of the cluster {given.group.cluster}.")])
        old, others = find(named), 0 if is_new else live.sizes["desiredSize"]
        return Takeover(named, DRAIN, deploys.id, old.sizes["desiredSize"], others) if old else None
    snapshot = deploys.snapshot([given])
    replaced = previous.group if previous else snapshot.group if snapshot else None
    if replaced is None or replaced == given.group or not is_new:
        return giving_back([each.replaced_group for each in tried if each.replaced_group != named], deploys, find)
    old = find(replaced)
    size = old.sizes["desiredSize"] if old else config.flatten(snapshot.config).get(DESIRED, 0) if snapshot else 0
    # The new group was born at the template's size.
    was_asked = config.flatten(previous.config).get(DESIRED) if previous else None
    was_asked = (_sizes_of(deploys.native_properties(replaced)) or {}).get(DESIRED) if was_asked is None else was_asked
    is_asked = config.flatten(given.config).get(
        DESIRED, (_sizes_of(deploys.native_properties(live.name)) or {}).get(DESIRED)
    )
    may_grow = None in (was_asked, is_asked) or was_asked == is_asked
    return Takeover(replaced, DRAIN if given.settings.drains and old else CARRY, deploys.id, size, may_grow=may_grow)


def giving_back(candidates: Sequence[GroupName | None], deploys: Deploys, find: FindGroup) -> Takeover | None:
    """For the first of these groups that this deploy has begun to drain."""
    for name in dict.fromkeys(filter(None, candidates)):
        if (group := find(name)) and DrainTag.on(group, deploys.id):
            return Takeover(name, GIVE_BACK, deploys.id)
    return None


def drained_by(deleted: Properties, restored_id: str | None) -> list[GroupName | None]:
    """The groups that a link which is being deleted may have drained. `restored_id` is the one that takes its place."""
    snapshot = Snapshot.decode(deleted.snapshot)
    candidates = deleted.replaced_group, GroupName.from_reference(restored_id), snapshot.group if snapshot else None
    return [each for each in candidates if each != deleted.group]


def _sizes_of(native: Mapping[str, object] | None) -> Flat | None:
    if native is None:
        return None
    values = {name: int(value) if value.isdecimal() else value for name, value in sizes.read(native).items()}
    return {
        f"{shapes.member_name(section)} {shapes.member_name(name)}": values[name]
        for section, names in sizes.SECTIONS.items()
        for name in names
        if name in values
    }
