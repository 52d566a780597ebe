"""What a group had before it was drained, and the tag that keeps it for a retry and for the rollback. Pure."""

from dataclasses import asdict, dataclass

from cfn_rollout.runtime import tags
from cfn_rollout.runtime.nodegroup.group import Group

TAG = "cfn-rollout:drained"
TAINT = {"key": "cfn-rollout-draining", "effect": "NO_SCHEDULE"}


@dataclass(frozen=True)
class DrainTag:
    # When the deploy began, in milliseconds. Only that one's rollback gives the nodes back.
    deploy: int
    min: int
    max: int
    desired: int
    # Zero for a group whose pace is a percentage.
    unavailable: int
    # The nodes that the new group had for work of its own.
    others: int

    @classmethod
    def on(cls, group: Group, deploy: int) -> "DrainTag | None":
        """None if that deploy wrote none."""
        try:
            fields = tags.read_fields(group.tags[TAG])
            found = cls(**{name: int(fields[name]) for name in cls.__annotations__})
        except (KeyError, ValueError):
            return None
        return found if found.deploy == deploy else None

    def tag(self) -> dict[str, str]:
        return {TAG: tags.write_fields(**asdict(self))}
