"""The planner's reasons and warnings. Pure. Each leads with the cause, since a long one is cut at its end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.alarms import AlarmState
from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update import config, steps
from cfn_rollout.runtime.nodegroup.update.actions import Observation, Refusal, Situation
from cfn_rollout.runtime.nodegroup.update.goal import Goal, Takeover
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
NOT_AWAITED = "The rollback did not wait for the end. cfn-rollout status shows how it went."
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
    again = "run continue-update-rollback" if seen.operation.is_rollback else "deploy again"
    ended = f"This ended {running.title} of {running.group or progress.group} (update {update.id})"
    return f"{cause}. {ended}.{replaced} {tries}: fix the cause, then {again}."


def alarmed(progress: Progress, alarms: Sequence[AlarmState]) -> str:
    quoted = [clip(str(each), 600) for each in alarms[:_MOST_ALARMS_QUOTED]]
    if others := alarms[_MOST_ALARMS_QUOTED:]:
        quoted.append(clip(f"Also firing or missing: {', '.join(each.name for each in others)}.", 600))
    is_under_way = progress.running or progress.done or progress.resumes_at
    where = f"This stopped the deploy. {progress.summary}" if is_under_way else f"{progress.group} was not changed."
    return f"{' '.join(quoted)} {where}{'' if is_under_way else _way_out(progress)}"


def _way_out(progress: Progress) -> str:
    passed = (
        ", ".join(f"{name} {value}" for name, value in progress.record.passed.items() if value)
        if progress.record
        else ""
    )
    is_a_pass = progress.record and progress.record.gate == progress.goal.gate
    back = f" Going back to what last passed ({passed}) needs no gate." if passed and is_a_pass else ""
    return f" To roll out a fix while an alarm fires, take it off Alarms for that deploy.{back}"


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


def bake_cannot_fit(baking: float, allowed: float) -> str:
    return f"BakeMinutes: baking takes {in_words(baking)}, and this link, the last, has {in_words(allowed)}. Add links."


def plain_retry(allowed: float) -> str:
    return (
        f"With rollback disabled, a plain retry starts at this link, and has its {in_words(allowed)} and the time of "
        "those after it. To get all of Hours, change Triggers too."
    )


def not_recorded(cause: str) -> str:
    return (
        f"What passed the gate is not recorded, so every update of a version is gated. That needs eks:TagResource "
        f"on the group, and room for one tag. {cause}"
    )


def moved_on(live: Group) -> str:
    return f"{live.name} no longer runs what was baked, so that bake passed nothing."


def gave_up(update: Update) -> str:
    return (
        f"The roll back failed too (update {update.id}), so some nodes are still on the failed deploy's versions. "
        f"They stay so until a roll succeeds. {update.errors}."
    )


def left_undone(at: Situation) -> Iterator[str]:
    goal, live, done = at.goal, at.live, at.progress.done
    for step in [step for step in steps.between(live, replace(goal, merged=False)) if step.kind in done][:1]:
        yield f"The group does not show {step}, which EKS reports as done."
    what = "; ".join(step.in_detail for step in at.lacking)
    if what and goal.undone:
        why = "KEEP" if goal.undone.healthy is None else "KEEP_IF_HEALTHY"
        yield f"OnRollback is {why}, so the nodes stay as they are. The group lacks {what}."
    elif what:
        yield f"Nothing was started. The group lacks {what}. Changing Triggers starts that, and undoes any fix by hand."
    if steps.keeps_minor(goal, live):
        release = "" if goal.recommended_for else " and its release"
        yield f"The group stays on Kubernetes {live.minor}{release}: it is not taken back to {goal.minor}."
    if steps.keeps_release(goal, live):
        yield (
            f"The template is behind: it pins release {goal.release}, and the group stays on {live.release}. "
            "Pin that one, since a change of Triggers would undo the patch."
        )
    if names := config.not_restored(goal.config, config.flatten(live.described)):
        yield f"No earlier value is known of {', '.join(names)}, so the failed deploy's stays. Guards would keep one."
    if not any(kind in steps.ROLLS for kind in done):
        yield from _half_rolled(at.seen)
    elif steps.Kind.RESTORE in done and (nodes := at.seen.nodes()) and nodes.is_mixed:
        yield "EKS did not replace the nodes of the failed roll. They stay until a roll to other versions."


def _half_rolled(seen: Observation) -> Iterator[str]:
    """After a failed roll the group shows its old values, but nodes that were replaced stay replaced."""
    nodes = None if seen.operation.is_rollback else seen.nodes()
    history = seen.history() if seen.operation.is_rollback or (nodes and nodes.is_mixed) else None
    if (
        history
        and history.rolls
        and (last := history.rolls[-1]).failed
        and ((nodes := seen.nodes()) is None or nodes.is_mixed)
    ):
        replaced = nodes or "some nodes may be on the new version"
        yield f"The group's last roll failed (update {last.id}), and {replaced}. They stay so until a roll succeeds."


def nodes_never_came(group: Group, in_service: int, needed: int, cause: str) -> str:
    cause = cause or group.health or "Auto Scaling gives no reason."
    return f"{cause} Only {in_service} of the {needed} nodes that {group.name} needs came into service."


def not_carried(takeover: Takeover, cause: str) -> str:
    return f"The size of {takeover.old}, {takeover.size}, was not carried over to the group that replaces it. {cause}"


def too_small(live: Group, wanted: int) -> str:
    return f"{live.name} took over from {wanted} nodes, but its MaxSize allows only {live.sizes['maxSize']}."
