"""The tags of a drain: on the source, what it had; on the target, its sources. Pure."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from cfn_rollout.runtime import tags
from cfn_rollout.runtime.agent.names import TAINT_KEY
from cfn_rollout.runtime.nodegroup.config import DESIRED, MAX, MAX_UNAVAILABLE, MIN
from cfn_rollout.runtime.nodegroup.group import Group, GroupName

DRAINED, SOURCES = "cfn-rollout:drained", "cfn-rollout:sources"
TAINT = {"key": TAINT_KEY, "effect": "NO_SCHEDULE"}
# As a config entry.
TAINT_ENTRY = f"taints {TAINT['effect']} {TAINT['key']}"
MOST_TAGS, _LONGEST_VALUE = 50, 256
_ALWAYS_WRITTEN = ("deploy", "min", "max", "desired", "unavailable", "others")


@dataclass(frozen=True)
class DrainTag:
    """It is never removed. The group is drained only while it also has our taint."""

    # When the last deploy that drained the group began, in milliseconds. That one's rollback gives the nodes back.
    deploy: int
    min: int
    max: int
    desired: int
    # Zero for a group whose pace is a percentage.
    unavailable: int
    # Only in a tag of 0.3.0: the nodes that the target had for work of its own.
    others: int = 0
    # Empty in a tag of 0.3.0.
    target: str = ""
    # Of `desired`, the nodes that were not in service. They are not waited for on the way back.
    lacking: int = 0
    # 1 if the rollback of that deploy deletes the target.
    temporary: int = 0
    # 1 until the last node has gone.
    unfinished: int = 0
    # 1 if pods are evicted. The source then keeps its size, so `grown`, the target's, tells what a retry need not add.
    evicts: int = 0
    grown: int = 0

    @classmethod
    def on(cls, group: Group) -> "DrainTag | None":
        try:
            fields = tags.read_fields(group.tags[DRAINED])
            numbers = {name: int(fields[name]) for name in cls.__annotations__.keys() & fields.keys() - {"target"}}
            return cls(**numbers, target=fields.get("target", ""))
        except (KeyError, TypeError, ValueError):
            return None

    @classmethod
    def of_drained(cls, group: Group) -> "DrainTag | None":
        return cls.on(group) if is_tainted(group) else None

    def tag(self) -> dict[str, str]:
        fields = {name: value for name, value in asdict(self).items() if value or name in _ALWAYS_WRITTEN}
        return {DRAINED: tags.write_fields(**fields)}

    def is_for(self, target: GroupName) -> bool:
        return self.target in ("", target.name)

    def restoring(self, size: int) -> dict[str, Any]:
        """The config entries that end the drain, for a group that is to have at least `size` nodes."""
        pace = {MAX_UNAVAILABLE: self.unavailable} if self.unavailable else {}
        return {MIN: self.min, MAX: self.max, DESIRED: min(max(size, self.min), self.max), TAINT_ENTRY: None, **pace}


def is_tainted(group: Group) -> bool:
    return any(TAINT.items() <= each.items() for each in group.described.get("taints", []))


def with_own_bounds(group: Group) -> Group:
    """A drain's bounds are not the group's own, so neither a snapshot nor a size edit may start from them."""
    if (tag := DrainTag.of_drained(group)) is None:
        return group
    sizes = {"minSize": tag.min, "maxSize": tag.max, "desiredSize": tag.restoring(group.sizes["desiredSize"])[DESIRED]}
    pace = {**group.pace, "maxUnavailable": tag.unavailable} if tag.unavailable else group.pace
    return replace(group, described={**group.described, "scalingConfig": sizes, "updateConfig": pace})


def sources_of(target: Group) -> list[GroupName]:
    """Newest first. Some may have been restored since."""
    try:
        names = tags.read_fields(target.tags[SOURCES])["names"].split("/")
    except (KeyError, ValueError):
        return []
    return [GroupName(target.name.cluster, name) for name in names if name]


def sources_tag(sources: Iterable[GroupName]) -> dict[str, str]:
    """The oldest give way if there is no room."""
    names = list(dict.fromkeys(each.name for each in sources))
    while len(value := tags.write_fields(names="/".join(names))) > _LONGEST_VALUE:
        names.pop()
    return {SOURCES: value}


def is_drained(group: Group | None) -> bool:
    return bool(group and DrainTag.of_drained(group))


def target_of(group: Group | None) -> GroupName | None:
    """The group that it is drained into. A tag of 0.3.0 names none."""
    tag = group and DrainTag.of_drained(group)
    return GroupName(group.name.cluster, tag.target) if group and tag and tag.target else None
