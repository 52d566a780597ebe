"""What a request knows of the cluster's pods."""

from dataclasses import dataclass, field

from cfn_rollout.runtime.agent.questions import Blocker


@dataclass(frozen=True)
class PodState:
    # By workload, how many pods were Ready before the first change.
    ready: dict[str, int] = field(default_factory=dict)
    # Set if an earlier try may have broken pods already: the workloads that were not Ready before that one.
    excused: tuple[str, ...] | None = None
    looked_at: float = 0
    # The budgets that held a pod on an old node at the last look, and of those the ones that did so before too.
    holding: tuple[str, ...] = ()
    blockers: tuple[Blocker, ...] = ()
