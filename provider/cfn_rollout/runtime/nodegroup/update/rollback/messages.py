"""What a rollback could not restore. Pure."""

from collections.abc import Iterator

from cfn_rollout.runtime.nodegroup import config
from cfn_rollout.runtime.nodegroup.aws.autoscaling import NodeCount
from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.nodegroup.update.actions import Situation
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.roll.steps import Kind, Step
from cfn_rollout.runtime.nodegroup.update.rollback.state import FailedDeploy
from cfn_rollout.runtime.nodegroup.updates import Update

TO_FINISH = "To finish it, fix the cause, and deploy a new value of Triggers."
NOT_AWAITED = "The rollback did not wait for the end. cfn-rollout status shows how it went."


def out_of_time(where: str) -> str:
    return (
        f"The rollback ran out of time before its last step could start. {where} "
        "Wait until the group is idle, then run continue-update-rollback. Guards give a rollback more time."
    )


def clamped(step: Step, goal: Goal) -> str | None:
    bounds = [key for key in (config.MIN, config.MAX, config.MAX_UNAVAILABLE) if key in step.moves]
    moved = [
        f"{config.name_of(key)} to {step.moves[key]}" for key in bounds if step.moves[key] != goal.config.want.get(key)
    ]
    return f"To fit the other sizes, the rollback set {' and '.join(moved)}." if moved else None


def gave_up(update: Update) -> str:
    return (
        f"The roll back failed too (update {update.id}), so some nodes are still on the failed deploy's versions. "
        f"They stay so until a roll succeeds. {update.errors}."
    )


def unfinished(failed: Update, live: Group, nodes: NodeCount | None) -> str:
    runs = " and ".join(
        live.attributes[name] for name, value in failed.target.items() if value != live.attributes[name]
    )
    where = (
        f"{nodes.old} of its {nodes.old + nodes.new} nodes still run" if nodes and nodes.is_mixed else "it still runs"
    )
    return (
        f"The group's roll to the template's versions failed (update {failed.id}), so {where} {runs}. "
        f"{TO_FINISH} {failed.errors}."
    )


def nodes_kept(failed: FailedDeploy, lacking: str) -> str:
    why = "KEEP" if failed.healthy is None else "KEEP_IF_HEALTHY"
    return f"OnRollback is {why}, so the nodes stay as they are. The group lacks {lacking}."


def not_restored(at: Situation) -> Iterator[str]:
    if names := config.not_restored(at.goal.config, config.flatten(at.live.described)):
        yield f"No earlier value is known of {', '.join(names)}, so the failed deploy's stays. Guards would keep one."
    if Kind.RESTORE in at.progress.roll.done and (nodes := at.seen.nodes()) and nodes.is_mixed:
        yield "EKS did not replace the nodes of the failed roll. They stay until a roll to other versions."
