"""What every attempt since a stack's last completed state did. With rollback disabled there can be many."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cfn_rollout.sandbox.cloudformation.stack import Deployed

# A resource to delete, with the policy that applies.
Garbage = tuple[Deployed, str]


@dataclass
class Touch:
    """What was done, or begun, to one resource."""

    before: Deployed | None
    after: Deployed
    is_replacement: bool = False
    is_unfinished: bool = False


class Journal:
    def __init__(self) -> None:
        # What a rollback has to undo: each `before` is of the last completed state.
        self.touches: dict[str, Touch] = {}
        # Their last Update failed, so they are called again whatever their properties.
        self.failed: set[str] = set()
        self._made: dict[tuple[str, str], Deployed] = {}
        self._replaced: dict[tuple[str, str], Deployed] = {}

    def add(self, attempt: Mapping[str, Touch]) -> None:
        for name, touch in attempt.items():
            if touch.before and touch.is_unfinished:
                self.failed.add(name)
            else:
                self.failed.discard(name)
            self._track_ids(touch)
            self.touches[name] = self._joined(self.touches[name], touch) if name in self.touches else touch

    def leftovers(self, accounted_for: Iterable[Deployed], *, succeeded: bool) -> list[Garbage]:
        """All else that an attempt made or replaced."""
        found = {key: (each, "Delete") for key, each in self._made.items()}
        for key, each in self._replaced.items():
            latest = self.touches[each.logical_id].after if succeeded else None
            found[key] = (each, latest.replace_policy if latest else "Delete")
        known = set(map(_key, accounted_for))
        return [garbage for key, garbage in found.items() if key not in known]

    def _track_ids(self, touch: Touch) -> None:
        if touch.before and touch.is_replacement and not touch.is_unfinished:
            self._replaced[_key(touch.before)] = touch.before
        if touch.before is None or touch.is_replacement or self._made.pop(_key(touch.before), None) is not None:
            self._made[_key(touch.after)] = touch.after

    def _joined(self, earlier: Touch, later: Touch) -> Touch:
        first = earlier.before
        if first is None or later.after.physical_id == first.physical_id or _key(later.after) not in self._made:
            return Touch(first, later.after)
        # The first resource was changed in place before it was replaced, and that change is still to be undone.
        if not earlier.is_replacement and earlier.after.properties != first.properties:
            return earlier
        return Touch(first, later.after, is_replacement=True)


def _key(resource: Deployed) -> tuple[str, str]:
    return resource.logical_id, resource.physical_id
