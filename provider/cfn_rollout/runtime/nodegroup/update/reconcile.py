"""From where the work stands and what AWS shows, the next action. Pure.

Each phase returns an action, or None to leave the decision to the next.
"""

from collections.abc import Callable

from cfn_rollout.runtime.nodegroup.replacement import forward, way_back
from cfn_rollout.runtime.nodegroup.update.actions import Action, Observation, Situation
from cfn_rollout.runtime.nodegroup.update.gate import phases as gate
from cfn_rollout.runtime.nodegroup.update.pods import phases as pods
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import following, situation
from cfn_rollout.runtime.nodegroup.update.roll import phases as roll

_PHASES: tuple[Callable[[Situation], Action | None], ...] = (
    pods.survey,
    gate.write_record,
    way_back.give_back,
    gate.watch_alarms,
    roll.await_other_updates,
    roll.await_new_values,
    pods.await_pods,
    gate.record_pass,
    forward.move_nodes,
    gate.bake_without_roll,
    forward.end_empty_nodes,
    roll.finish,
    Situation.wait_for_waiter,
    roll.await_control_plane,
)


def next_action(progress: Progress, seen: Observation, now: float) -> Action:
    # These two need not read the group, which keeps most polls cheap.
    if action := following.follow_update(progress, seen, now) or following.sit_out_pause(progress, seen, now):
        return action
    at = situation.read(progress, seen, now)
    if not isinstance(at, Situation):
        return at
    return next(filter(None, (phase(at) for phase in _PHASES)), None) or roll.start_next_step(at)
