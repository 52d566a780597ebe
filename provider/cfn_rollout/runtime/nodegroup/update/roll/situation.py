"""Compares the live group with the goal, for all phases. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.actions import Fail, Finish, Observation, Situation
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import messages, steps
from cfn_rollout.runtime.nodegroup.update.roll.steps import ROLLS, Kind, Step
from cfn_rollout.runtime.nodegroup.update.rollback import evidence


def read(progress: Progress, seen: Observation, now: float) -> Situation | Finish | Fail:
    live = seen.group()
    if live is None or live.is_gone:
        reason = messages.missing(progress.group, live)
        return Finish(progress.warn(reason).finished()) if seen.operation.is_rollback else Fail(reason)
    if progress.goal.replacement or progress.goal.config.sets_sizes:
        live = seen.with_live_size(live)
    history = seen.history() if progress.goal.undone else None
    goal = evidence.narrowed(progress.goal, live, history)
    lacking = _steps_left(progress, goal, live, seen)
    ahead = to_start(progress, goal, lacking)
    progress = replace(progress, live=live.attributes).with_roll(
        scaling_groups=live.scaling_groups, ahead=tuple(map(str, ahead))
    )
    if progress.goal.undone and history is None:
        progress = progress.warn(evidence.UNREADABLE)
    return Situation(progress, seen, now, live, goal, lacking, ahead)


def to_start(progress: Progress, goal: Goal, lacking: list[Step]) -> list[Step]:
    if progress.handover.only_reports:
        return []
    return [step for step in lacking if not (step.is_roll and goal.keeps_nodes)]


def _steps_left(progress: Progress, goal: Goal, live: Group, seen: Observation) -> list[Step]:
    done = progress.roll.done
    # A roll is never made twice, whatever the group shows. A merged one has carried the launch template too.
    needless = {*done, *([Kind.TEMPLATE] if goal.merged and Kind.VERSION in done else [])}
    template_version = None if Kind.TEMPLATE in needless else goal.template_version
    if template_version and seen.launch_same_nodes(template_version, live.template_version or ""):
        needless.add(Kind.TEMPLATE)
    left = steps.between(live, goal, needless)
    failed = goal.undone or goal.retried
    if failed is None or any(kind in ROLLS for kind in (*done, *(step.kind for step in left))):
        return left
    # After a failed roll the group shows its old values, but the nodes that were replaced stay replaced.
    roll = evidence.failed_roll(failed, live, seen.history())
    nodes = seen.nodes() if roll else None
    return [*left, steps.restoring(goal, live, roll)] if roll and (nodes is None or nodes.is_mixed) else left
