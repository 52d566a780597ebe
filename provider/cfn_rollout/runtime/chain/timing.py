"""How long a roll takes, and how long a chain can wait for it."""

import math
from collections.abc import Iterable

from cfn_rollout.runtime.nodegroup.batches import batch_size
from cfn_rollout.runtime.protocol.deadline import Deadline, in_words
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT

DEFAULT_HOURS = 4
# From the end of the last old node to the end of the roll.
WIND_DOWN = 300
# From a new size until a node is in service, and until one that is taken has gone.
NODE_START, NODE_STOP = 180, 300
# Users report about 5 minutes a node, and 20 to 30 for one or two.
_PER_BATCH, _PER_ROLL = 300, 900


def batches(nodes: int, max_unavailable: int | None = None, percentage: int | None = None) -> int:
    return math.ceil(nodes / batch_size(nodes, max_unavailable, percentage))


def roll_seconds(batch_count: int) -> float:
    return _PER_ROLL + _PER_BATCH * batch_count


def seconds_left(batch_count: int, done: float, elapsed: float) -> float:
    """Of a running roll. The usual pace counts as one batch, so that the first does not decide alone."""
    if not done:
        return max(roll_seconds(batch_count) - elapsed, WIND_DOWN)
    # The batch that is being drained counts as half done, and the start of a roll takes as long as some batches.
    spent = done + 0.5 + (_PER_ROLL - WIND_DOWN) / _PER_BATCH
    per_batch = (elapsed + _PER_BATCH) / (spent + 1)
    return per_batch * max(batch_count - done - 0.5, 0) + WIND_DOWN


def drain_seconds(batch_count: int) -> float:
    """Each batch also takes two config updates."""
    return (NODE_START + NODE_STOP + 20) * batch_count


def working_seconds(timeouts: Iterable[int]) -> float:
    """Each link or guard keeps some of its ServiceTimeout for the answer."""
    return sum(Deadline(0, timeout).work for timeout in timeouts)


def hours_for(seconds: float) -> int:
    """The fewest whole hours with which a chain outlasts that."""
    return int(seconds // working_seconds([LONGEST_TIMEOUT])) + 1


def bake_overrun(minutes: int, timeouts: Iterable[int]) -> str | None:
    """Why even one bake cannot end within links of these ServiceTimeouts."""
    allowed = working_seconds(timeouts)
    if minutes * 60 < allowed:
        return None
    return f"A bake of {in_words(minutes * 60)} cannot fit: the chain has {in_words(allowed)} for its rolls and bakes."
