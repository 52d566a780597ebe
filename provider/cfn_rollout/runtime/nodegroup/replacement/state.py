"""What a request is to do about a group that its own replaces, and how far that is."""

from dataclasses import dataclass

from cfn_rollout.runtime.nodegroup.group import GroupName

CARRY, DRAIN, GIVE_BACK = "carry", "drain", "give back"


@dataclass(frozen=True)
class Replacement:
    old: GroupName
    # What there is to do: "carry" its size over, "drain" it too, or "give back" what a drain took.
    task: str
    deploy: int
    # The old group's size when the request arrived.
    size: int = 0
    # The nodes that the new group has for work of its own.
    others: int = 0
    # The deploy names a new DesiredSize, so the new group does not grow.
    may_grow: bool = True


@dataclass(frozen=True)
class Moved:
    old_group: str
    count: int
    total: int


@dataclass(frozen=True)
class ReplacementState:
    moved: Moved | None = None
    # How many updates there have been, so that each gets a token of its own.
    resizes: int = 0
