"""Which updates of the group are done, running and still to start."""

from dataclasses import dataclass

from cfn_rollout.runtime.nodegroup.group import GroupName


@dataclass(frozen=True)
class Running:
    update_id: str
    since: float
    # None for an update that we only wait out, whatever its outcome.
    kind: str | None = None
    title: str = ""
    # Of a config change that we started: the sections that need nothing more once it succeeds.
    sections: tuple[str, ...] = ()
    # Of a roll whose nodes can be counted: how many are left and were there, and when the last was seen gone.
    old_nodes: int | None = None
    total_nodes: int = 0
    drained_at: float = 0
    # Of a replacement's update, which may be the other group's.
    group: GroupName | None = None

    @property
    def replaced(self) -> str:
        if self.old_nodes is None or not self.total_nodes:
            return ""
        return f" {self.total_nodes - self.old_nodes} of {self.total_nodes} nodes are replaced."


@dataclass(frozen=True)
class RollState:
    running: Running | None = None
    # The kinds of the steps that succeeded. A roll is never made twice, whatever the group shows.
    done: tuple[str, ...] = ()
    # The steps that have not started, in words.
    ahead: tuple[str, ...] = ()
    # Fingerprints of the present roll's tries that ended in a blocked drain.
    blocked_tries: tuple[str, ...] = ()
    # Kept, so that counting nodes takes one call.
    scaling_groups: tuple[str, ...] = ()
