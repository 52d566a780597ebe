"""How a rollback goes on where a deploy would fail. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup.update.actions import Fail, Finish, Observation
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll.steps import ROLLS, Kind, Step
from cfn_rollout.runtime.nodegroup.update.rollback import evidence, messages
from cfn_rollout.runtime.nodegroup.updates import Update


def without_refused_part(progress: Progress, step: Step, cause: str) -> Progress:
    """EKS does not say which part of a step it refuses, so each is first tried alone."""
    goal = progress.goal
    if step.kind is Kind.VERSION and goal.merged and "LaunchTemplateVersion" in step.moves:
        return progress.with_goal(merged=False)
    if step.kind is Kind.CONFIG and len(step.request) > 1:
        return progress.with_goal(splits_config=True)
    without = {
        Kind.CONFIG: replace(goal, config=goal.config.without(step.request)),
        Kind.TEMPLATE: replace(goal, template_version=None),
        Kind.VERSION: replace(goal, minor=None, release=None),
        Kind.RESTORE: replace(goal, undone=None),
    }
    return replace(progress, goal=without[step.kind]).warn(f"EKS refused {step.in_detail}: {cause}")


def give_up(progress: Progress, failed: Update | None, seen: Observation) -> Finish | None:
    """What stopped the deploy's roll is likely to stop the roll back, and must not wedge the stack.

    The rollback of one resource alone does fail: its stack has failed anyway, and rollback-stack then tries again.
    """
    undone = progress.goal.undone
    if not (undone and failed) or failed.is_config or seen.operation.is_of_one_resource:
        return None
    if (live := seen.group()) and evidence.failed_roll(undone, live, seen.history()):
        return Finish(replace(progress, live=live.attributes).warn(messages.gave_up(failed)).finished())
    return None


def out_of_time(progress: Progress, where: str) -> Finish | Fail:
    """Links that the failed deploy never reached are not called, so nobody can be counted on to go on."""
    running = progress.roll.running
    if progress.goal.replacement or (progress.roll.ahead and not (running and running.kind in ROLLS)):
        return Fail(messages.out_of_time(where))
    return Finish(progress)
