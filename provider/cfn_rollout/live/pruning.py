"""Which revisions `--prune` retires."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cfn_rollout.live.revision_stacks import Stacks
from cfn_rollout.live.revisions import Row


@dataclass(frozen=True)
class Pruning:
    cloudformation: Any
    despite_retention: bool
    # With a number, others' revisions go too, and that many of the newest stay, whoever's they are.
    keep_last: int | None

    def due(self, rows: Sequence[Row]) -> list[Row]:
        """Oldest first, like `rows`. Those that are in use are among them."""
        if self.keep_last is None:
            return [row for row in rows if row.is_prunable(despite_retention=self.despite_retention)]
        stacks = Stacks(self.cloudformation)
        return [
            row
            for row in rows[: -self.keep_last]
            if row.is_prunable(despite_retention=self.despite_retention)
            or (row.is_unmanaged and (row.may_be_in_use or not stacks.stack_with(row.arn)))
        ]
