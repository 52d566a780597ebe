"""How long to pause between polls. Pure.

A roll cannot end while old nodes remain, and ends soon after the last has gone. So only its end is watched closely.
"""

import math
from dataclasses import replace

from cfn_rollout.runtime.nodegroup.update.actions import Observation, Wait
from cfn_rollout.runtime.nodegroup.update.progress import Progress

_RARELY = 120
_FAR_FROM_END = 600
_SELDOM = 60
_OFTEN = 3
# Each batch of a drain waits twice, so a longer pause would add up.
WHILE_NODES_MOVE = 3
# So that an alarm fails the deploy within a minute, even if one poll is lost.
WITH_ALARMS = 25
# A roll that goes on for longer than this after its last old node is not about to end.
_LONGEST_WIND_DOWN = 900


def with_nodes(progress: Progress, seen: Observation, now: float) -> Progress:
    running = progress.roll.running
    if running is None or running.drained_at:
        return progress
    nodes = seen.nodes()
    if nodes is None:
        return progress.with_roll(running=replace(running, old_nodes=None))
    # A roll adds spare nodes, so only the old ones tell the total. Just after its start, none counts as old yet.
    total = max(running.total_nodes, nodes.old)
    drained_at = now if total and not nodes.old else 0
    return progress.with_roll(running=replace(running, old_nodes=nodes.old, total_nodes=total, drained_at=drained_at))


def wait_for_update(progress: Progress, now: float) -> Wait:
    running = progress.roll.running
    assert running is not None
    if running.drained_at and now < running.drained_at + _LONGEST_WIND_DOWN:
        return Wait(progress, running.since, _OFTEN)
    if not running.old_nodes:
        return Wait(progress, running.since)
    replaced = running.total_nodes - running.old_nodes
    time_left = (now - running.since) * running.old_nodes / replaced if replaced else 0
    is_far_from_end = time_left > _FAR_FROM_END and not progress.watches_alarms
    return Wait(progress, running.since, _RARELY if is_far_from_end else seldom(progress))


def wait_to_resume(progress: Progress, now: float) -> Wait:
    return Wait(progress, 0, min(seldom(progress), math.ceil(progress.resumes_at - now)))


def wait_for(progress: Progress, subject: str, now: float) -> Wait:
    since = (progress.waiting_since if progress.waiting_for == subject else None) or now
    return Wait(replace(progress, waiting_for=subject, waiting_since=since), since)


def seldom(progress: Progress) -> int:
    return WITH_ALARMS if progress.watches_alarms else _SELDOM
