"""A request to the link that holds the properties, as a deploy and a rollback are planned from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cfn_rollout.runtime.agent.questions import A, Question
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.aws.cloudwatch import AlarmState
from cfn_rollout.runtime.nodegroup.checks import request
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.snapshot import Snapshot
from cfn_rollout.runtime.nodegroup.update.deploys import Deploys
from cfn_rollout.runtime.nodegroup.update.properties import Properties
from cfn_rollout.runtime.nodegroup.updates import Update


class Lookups(request.Lookups, Protocol):
    def group(self) -> Group | None: ...
    def other_group(self, name: GroupName) -> Group | None: ...
    def with_live_size(self, group: Group) -> Group: ...
    def update(self, update_id: str) -> Update | None: ...
    def alarms(self, names: Sequence[str]) -> Sequence[AlarmState]: ...
    def firing_since(self, alarm: AlarmState, since: float) -> AlarmState | None: ...
    def ask(self, question: Question[A]) -> A | Unavailable: ...


@dataclass(frozen=True)
class FirstLink:
    given: Properties
    # The old properties, unless they were refused.
    previous: Properties | None
    began: float
    live: Group
    deploys: Deploys
    lookups: Lookups

    @property
    def before(self) -> Properties | None:
        """The old properties, if they are about the same group."""
        return self.previous if self.previous and self.previous.group == self.given.group else None

    def versions_in(self, snapshot: Snapshot | None) -> dict[str, str]:
        """The version fields that the group had when the deploy began. Empty without a snapshot of this group."""
        if snapshot is None or snapshot.group != self.live.name:
            return {}
        roll = self.lookups.update(snapshot.running_roll) if snapshot.running_roll else None
        return snapshot.before_roll if roll and not roll.succeeded else snapshot.values
