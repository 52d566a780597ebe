"""What a link keeps only for the links after it, and for its answer."""

from dataclasses import dataclass, field

from cfn_rollout.runtime.codec import stored_as
from cfn_rollout.runtime.nodegroup.update.goal import Goal


@dataclass(frozen=True)
class HandoverState:
    # Start nothing, and warn of what the group lacks.
    only_reports: bool = False
    # The attributes to give in place of the live ones: a snapshot's, or those that a finished link gave.
    reported: dict[str, str] = field(default_factory=dict)
    # What the first link's properties declare. A later deploy may call only other links, which compare the group to it.
    declared: Goal | None = field(default=None, metadata=stored_as("asked"))
