"""Watching a gate's alarms and pods. Only time in which the alarms are watched counts toward a bake. Pure."""

from dataclasses import replace

from cfn_rollout.runtime.nodegroup.update.actions import Fail, Observation, Wait
from cfn_rollout.runtime.nodegroup.update.gate import messages
from cfn_rollout.runtime.nodegroup.update.pods import watching as pods
from cfn_rollout.runtime.nodegroup.update.progress import Progress
from cfn_rollout.runtime.nodegroup.update.roll import polling

# How long EC2 and CloudWatch may take to show what this very deploy made.
VISIBILITY = 5
# An alarm's shortest usual period. Polls, and the handover between two links, come sooner.
_LONGEST_UNWATCHED = 60


def look(progress: Progress, seen: Observation, now: float) -> Progress | Fail | Wait:
    """The progress to go on with, if no pod is stuck, and no alarm fires or has fired since the last look."""
    watched = _at_alarms(progress, seen, now)
    return pods.look(watched, seen, now) if isinstance(watched, Progress) else watched


def _at_alarms(progress: Progress, seen: Observation, now: float) -> Progress | Fail | Wait:
    if not progress.watches_alarms:
        return progress
    states, last = seen.alarms(progress.goal.alarms), progress.gate.watched_at or now
    stopping = [each for each in states if each.stops_a_roll]
    if (
        stopping
        and all(each.is_missing for each in stopping)
        and now < min(progress.began + VISIBILITY, seen.time_limit)
    ):
        return polling.wait_for(progress, "CloudWatch to show the alarms", now)
    if stopping := stopping or [fired for each in states if (fired := seen.firing_since(each, last))]:
        return Fail(messages.alarmed(progress, stopping))
    progress, gap = progress.with_gate(watched_at=now), now - last
    if gap <= _LONGEST_UNWATCHED or not progress.resumes_at or progress.gate.baked is None:
        return progress
    whole_bake = now + progress.goal.bake_seconds
    has_changed = any(each.changed_at > last for each in states)
    return replace(progress, resumes_at=whole_bake if has_changed else min(progress.resumes_at + gap, whole_bake))
