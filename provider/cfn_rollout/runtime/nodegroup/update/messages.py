"""The planner's reasons and warnings. Pure. Each leads with the cause, since a long one is cut at its end."""

from collections.abc import Sequence

from cfn_rollout.runtime.nodegroup.alarms import AlarmState
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update import config, steps
from cfn_rollout.runtime.nodegroup.update.actions import Observation, Refusal
from cfn_rollout.runtime.nodegroup.update.goal import Goal
from cfn_rollout.runtime.nodegroup.update.progress import Progress, Running
from cfn_rollout.runtime.nodegroup.update.steps import Step
from cfn_rollout.runtime.nodegroup.updates import Update
from cfn_rollout.runtime.protocol.answer import clip
from cfn_rollout.runtime.protocol.deadline import in_words

OUT_OF_TIME = (
    "Time ran out. {where} EKS cannot cancel an update, so one that is running goes on. To allow more time, add links "
    "(OnDeadline: CONTINUE here, then a resource with Continues), or raise Hours in the transform, or timeout in CDK. "
    "A higher UpdateConfig.MaxUnavailable makes rolls shorter."
)
ROLLBACK_OUT_OF_TIME = (
    "The rollback ran out of time before its last step could start. {where} "
    "Wait until the group is idle, then run continue-update-rollback. Guards give a rollback more time."
)
NO_PROVEN_RELEASE = (
    "The ReleaseVersion attribute is empty until a deploy succeeds: the group's release has not passed its alarms "
    "and bake, and the one before it is not known."
)
_MOST_ALARMS_QUOTED = 3


def missing(name: GroupName, live: Group | None) -> str:
    if live:
        return f"Node group {name} is {live.status}, so it cannot be updated."
    return f"There is no node group {name.name} in a cluster named {name.cluster}, in this account and region."


def failure(progress: Progress, running: Running, update: Update | None, seen: Observation) -> str:
    if update is None:
        return f"EKS no longer shows update {running.update_id} of {progress.group}. Was the group deleted?"
    cause = update.errors or f"EKS reports the status {update.status}"
    nodes = None if update.is_config else seen.nodes()
    replaced = f" {nodes}, and stay so." if nodes and nodes.is_mixed else ""
    tries = f"It was tried {len(progress.blocked_tries) + 1} times" if progress.blocked_tries else "It was not retried"
    again = "run continue-update-rollback" if seen.is_rollback else "deploy again"
    ended = f"This ended {running.title} of {progress.group} (update {update.id})"
    return f"{cause}. {ended}.{replaced} {tries}: fix the cause, then {again}."


def alarmed(progress: Progress, alarms: Sequence[AlarmState]) -> str:
    quoted = [clip(str(each), 600) for each in alarms[:_MOST_ALARMS_QUOTED]]
    if others := alarms[_MOST_ALARMS_QUOTED:]:
        quoted.append(clip(f"Also firing or missing: {', '.join(each.name for each in others)}.", 600))
    is_under_way = progress.running or progress.done or progress.resumes_at
    where = f"This stopped the deploy. {progress.summary}" if is_under_way else f"{progress.group} was not changed."
    return f"{' '.join(quoted)} {where}"


def bake(seconds: int) -> str:
    return f"the bake of {in_words(seconds)} to end" if seconds else ""


def withdrawn_release(refusal: Refusal, live: Group) -> str:
    if refusal.step.request.get("releaseVersion") != live.release or "release" not in refusal.cause.lower():
        return ""
    return (
        f" A launch template roll keeps the group's release, and AWS may have withdrawn {live.release}. "
        "Set a newer ReleaseVersion, with RollStrategy: SINGLE_ROLL."
    )


def clamped(step: Step, goal: Goal) -> str | None:
    bounds = [key for key in (config.MIN, config.MAX, config.MAX_UNAVAILABLE) if key in step.moves]
    moved = [
        f"{config.name_of(key)} to {step.moves[key]}" for key in bounds if step.moves[key] != goal.config.want.get(key)
    ]
    return f"To fit the other sizes, the rollback set {' and '.join(moved)}." if moved else None


def not_started(goal: Goal, lacking: Sequence[Step]) -> str | None:
    if not lacking:
        return None
    what = "; ".join(step.in_detail for step in lacking)
    if goal.keeps_nodes:
        return f"OnRollback is KEEP, so the nodes stay as they are. The group lacks {what}."
    return f"Nothing was started. To make it start, change Triggers. The group lacks {what}."


def kept_minor(goal: Goal, live: Group) -> str | None:
    if not steps.keeps_minor(goal, live):
        return None
    release = "" if goal.recommended_for else " and its release"
    return f"The group stays on Kubernetes {live.minor}{release}: it is not taken back to {goal.minor}."


def half_rolled(seen: Observation) -> str | None:
    """After a failed roll the group shows its old values, but nodes that were replaced stay replaced."""
    nodes = None if seen.is_rollback else seen.nodes()
    history = seen.history() if seen.is_rollback or (nodes and nodes.is_mixed) else None
    if not (history and history.rolls and (last := history.rolls[-1]).failed):
        return None
    nodes = seen.nodes()
    if nodes and not nodes.new:
        return None
    replaced = nodes if nodes and nodes.is_mixed else "some nodes may be on the new version"
    return f"The group's last roll failed (update {last.id}), and {replaced}. They stay so until a roll succeeds."
