"""The phases of WatchPods: before the first change, and before anything passes the gate. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.agent.questions import CheckHealth, Findings, Survey
from cfn_rollout.runtime.nodegroup.aws.agent import Unavailable
from cfn_rollout.runtime.nodegroup.replacement.state import Task
from cfn_rollout.runtime.nodegroup.update.actions import Action, Fail, Proceed, Situation, Wait
from cfn_rollout.runtime.nodegroup.update.gate import phases as gate
from cfn_rollout.runtime.nodegroup.update.gate.state import Unsaved
from cfn_rollout.runtime.nodegroup.update.pods import messages, watching
from cfn_rollout.runtime.nodegroup.update.pods.state import PodState
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import polling

_PAUSE = 15


def survey(at: Situation) -> Action | None:
    """Refuses what is sure to be blocked, and counts the Ready pods."""
    progress, question = at.progress, survey_needed(at)
    if question is None:
        return None
    findings = at.seen.ask(question)
    if isinstance(findings, Unavailable):
        if question.drained or gate.is_needed(at):
            return watching.await_agent(progress, findings, at.seen, at.now)
        # The way back to versions that have passed must stay open.
        return Proceed(progress.with_goal(watches_pods=False).warn(findings.message))
    if at.rolls or question.drained:
        if refusal := messages.refusal(findings, is_forced=at.goal.force):
            return Fail(f"{refusal} {progress.group} was not changed.")
        progress = progress.warn(*messages.warnings(findings))
    return Proceed(_with_counts(progress, findings, at.now))


def survey_needed(at: Situation) -> Survey | None:
    goal = at.progress.goal
    if not goal.watches_pods or at.progress.pods:
        return None
    tasks = (goal.replacement, *goal.later_replacements)
    drained = tuple(each.source.name for each in tasks if each and each.task == Task.DRAIN)
    return Survey(at.live.name.name, bool(at.rolls), drained) if drained or at.rolls or gate.is_needed(at) else None


def await_pods(at: Situation) -> Action | None:
    """A roll or a bake is over, and passes once the pods are back."""
    progress, state = at.progress, at.progress.pods
    if state is None or progress.gate.baked is None or not progress.gate.is_in_force:
        return None
    # A try that follows a failed one may have a further roll to make before the pods can recover.
    health = at.seen.ask(CheckHealth(progress.group.name, state.ready, None if at.rolls else state.excused))
    if isinstance(health, Unavailable):
        return watching.await_agent(progress, health, at.seen, at.now)
    if health.stuck:
        return Fail(messages.stuck(health.stuck))
    waiting = polling.wait_for(progress, "the pods to be Ready again", at.now)
    is_over = not health.starting or at.now >= (waiting.since or 0) + watching.LONGEST_WAIT_FOR_PODS
    return None if is_over else Wait(waiting.progress, 0, _PAUSE)


def _with_counts(progress: Progress, findings: Findings, now: float) -> Progress:
    """What is unready now goes into the gate's tag, for a later try: that one could not tell it from our damage."""
    record = progress.gate.record
    assert record is not None
    progress = replace(progress, pods=PodState(findings.ready, record.unready, now), waiting_for="")
    if record.unready is None:
        unsaved = progress.gate.unsaved_record or Unsaved.BEFORE_CHANGES
        progress = progress.with_gate(record=replace(record, unready=findings.unready), unsaved_record=unsaved)
    return progress.warn(messages.too_many_workloads(findings.left_out) if findings.left_out else None)
