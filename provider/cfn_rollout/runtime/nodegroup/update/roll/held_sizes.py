"""What a deploy changes of the sizes that a baseline holds for the native group. Pure."""

import functools
from collections.abc import Sequence

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.baseline import sizes
from cfn_rollout.runtime.nodegroup.config import DesiredConfig, Flat
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.properties import Properties


def changes(
    given: Properties, earlier: Sequence[Properties | None], live: Group, deploys: Deploys
) -> DesiredConfig | None:
    """`earlier` are the last completed properties, and those of each attempt since."""
    if not given.facts.holds_sizes:
        return None
    declared, now, native = (
        config.flatten(given.config),
        config.flatten(live.described),
        functools.cache(lambda: of_native_group(live.name, deploys)),
    )

    def before(link: Properties | None) -> Flat:
        """Until the link had a section, it was the native group's. If unknown, that one has applied any change."""
        own = link.config if link else {}
        rest = {} if own.keys() >= given.config.keys() else declared if native() is None else native() or {}
        return {**{key: each for key, each in rest.items() if config.section_of(key) not in own}, **config.flatten(own)}

    snapshot = deploys.snapshot([given])
    found = config.flatten(snapshot.config) if snapshot and snapshot.group == live.name else {}
    # The native group may send the sizes that it holds along with a label.
    reset = {
        key: found[key] for key in declared if found.get(key, now.get(key)) != now.get(key) == (native() or {}).get(key)
    }
    return config.of_held_sizes(declared, list(map(before, earlier)), reset)


def of_native_group(group: GroupName, deploys: Deploys) -> Flat | None:
    if (native := deploys.native_properties(group)) is None:
        return None
    values = {name: int(value) if value.isdecimal() else value for name, value in sizes.read(native).items()}
    return {
        f"{shapes.member_name(section)} {shapes.member_name(name)}": values[name]
        for section, names in sizes.SECTIONS.items()
        for name in names
        if name in values
    }
