"""Reads the revisions of a name or of a stack from Batch, then their stacks from CloudFormation."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cfn_rollout.live import revisions
from cfn_rollout.live.revision_stacks import Stacks
from cfn_rollout.live.revision_standings import by_stack
from cfn_rollout.live.revisions import Row
from cfn_rollout.runtime.job_definition.batch import Batch

Described = Mapping[str, Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class Listing:
    batch: Any
    cloudformation: Any
    is_pruning: bool

    def of_name(self, name: str) -> dict[str, list[Row]]:
        return self._rows({name: list(Batch(self.batch, self.batch).describe_active(name))})

    def of_stacks(self, family: Mapping[str, Sequence[str]]) -> dict[str, list[Row]]:
        """Only tags lead to a name that a stack has given up, so this reads every ACTIVE revision of the region."""
        held = {name for names in family.values() for name in names}
        by_name: dict[str, list[Mapping[str, Any]]] = {name: [] for name in held}
        for each in Batch(self.batch, self.batch).describe_active():
            by_name.setdefault(each["jobDefinitionName"], []).append(each)
        wanted = (name for name, each in by_name.items() if name in held or family.keys() & by_stack(each))
        return self._rows({name: by_name[name] for name in sorted(wanted)})

    def _rows(self, by_name: Described) -> dict[str, list[Row]]:
        stacks, found = Stacks(self.cloudformation), {}
        for name, described in by_name.items():
            registrants = {
                uuid: stacks.registrant(uuid, ours, is_pruning=self.is_pruning)
                for uuid, ours in by_stack(described).items()
            }
            found[name] = revisions.rows(described, registrants, time.time())
        return found
