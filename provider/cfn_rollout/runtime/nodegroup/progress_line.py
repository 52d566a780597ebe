"""The fields of a poll's line in the log. `status` and `rehearse` read these, and never the line's words."""

from dataclasses import dataclass

from cfn_rollout.runtime import codec
from cfn_rollout.runtime.agent.questions import Blocker


@dataclass(frozen=True)
class ProgressLine:
    nodegroup: str = ""
    # To be shown, not parsed.
    waiting_for: str = ""
    # Of a running roll: those that it has to replace in all.
    total_nodes: int | None = None
    # Of a drain: the group that is being emptied, and how many of its `total_nodes` have moved.
    old_nodegroup: str = ""
    nodes_moved: int | None = None
    # With WatchPods a node counts as moved once it is empty, and none is ended meanwhile.
    is_evicting: bool = False
    bake_began: float | None = None
    bake_ends: float | None = None
    # With WatchPods: what holds the roll or the drain up.
    blockers: tuple[Blocker, ...] = ()

    @property
    def fields(self) -> dict[str, object]:
        return {name: value for name, value in codec.dump(self).items() if value}
