"""Why an update failed, and what a group still lacks. Pure. The cause leads, since a long message is cut at its end."""

from collections.abc import Iterator
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.group import Group, GroupName
from cfn_rollout.runtime.nodegroup.update.actions import Observation, Situation
from cfn_rollout.runtime.nodegroup.update.pods import watching as pods
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import steps
from cfn_rollout.runtime.nodegroup.update.roll.state import Running
from cfn_rollout.runtime.nodegroup.update.roll.steps import Step
from cfn_rollout.runtime.nodegroup.update.rollback import messages as rollback_messages
from cfn_rollout.runtime.nodegroup.updates import Update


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
    retries = len(progress.roll.blocked_tries)
    tries = f"It was tried {retries + 1} times" if retries else "It was not retried"
    again = "run continue-update-rollback" if seen.operation.is_rollback else "deploy again"
    ended = f"This ended {running.title} of {running.group or progress.group} (update {update.id})"
    blocked = pods.what_blocked(progress, seen) if update.is_blocked_drain else ""
    return f"{blocked} {cause}. {ended}.{replaced} {tries}: fix the cause, then {again}.".lstrip()


def withdrawn_release(refused: Step, cause: str, live: Group) -> str:
    if refused.request.get("releaseVersion") != live.release or "release" not in cause.lower():
        return ""
    return (
        f" A launch template roll keeps the group's release, and AWS may have withdrawn {live.release}. "
        "Set a newer ReleaseVersion, with RollStrategy: SINGLE_ROLL."
    )


def left_undone(at: Situation) -> Iterator[str]:
    goal, live, done = at.goal, at.live, at.progress.roll.done
    for step in steps.not_shown(live, goal, done)[:1]:
        yield f"The group does not show {step}, which EKS reports as done."
    what = "; ".join(step.in_detail for step in at.lacking)
    is_behind = steps.keeps_release(goal, live)
    if (what or is_behind) and not goal.undone and (failed := _failed_roll_to_goal(at)):
        yield rollback_messages.unfinished(failed, live, at.seen.nodes())
        return
    if what and goal.undone:
        yield rollback_messages.nodes_kept(goal.undone, what)
    elif what:
        yield f"Nothing was started. The group lacks {what}. Changing Triggers starts that, and undoes any fix by hand."
    if steps.keeps_minor(goal, live):
        release = "" if goal.recommended_for else " and its release"
        yield f"The group stays on Kubernetes {live.minor}{release}: it is not taken back to {goal.minor}."
    if is_behind:
        yield (
            f"The template is behind: it pins release {goal.release}, and the group stays on {live.release}. "
            "Pin that one, since a change of Triggers would undo the patch."
        )
    yield from rollback_messages.not_restored(at)
    if not any(kind in steps.ROLLS for kind in done):
        yield from _half_rolled(at.seen)


def _failed_roll_to_goal(at: Situation) -> Update | None:
    """The group is then not ahead of its template by anyone's choice: a roll back has failed after its stack's end."""
    history = at.seen.history()
    last = history.rolls[-1] if history and history.rolls else None
    if last is None or not last.failed:
        return None
    then, goal = at.live.running(last.target), replace(at.goal, keeps_newer_release=False)
    return None if any(step.is_roll for step in steps.between(then, goal)) or then == at.live else last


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
