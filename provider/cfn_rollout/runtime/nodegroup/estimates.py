"""How many nodes go at a time, and how long a roll or a drain takes. Pure."""

import math

# From the end of the last old node to the end of the roll.
WIND_DOWN = 300
# From a new size until a node is in service, and until one that is taken has gone.
NODE_START, NODE_STOP = 180, 300
# From a node's being in service until it can take pods.
NODE_JOIN = 120
# Between a blocked roll and its next try.
RETRY_PAUSE = 180
# How long EKS tries to evict a node's pods.
EVICTION_LIMIT = 900
# From this size on, a batch of any percentage has two nodes or more, and the number of batches has peaked.
_PEAK_SIZE = 200
# Users report about 5 minutes a node, and 20 to 30 for one or two.
_PER_BATCH, _PER_ROLL = 300, 900


def batch_size(nodes: int, max_unavailable: int | None = None, percentage: int | None = None) -> int:
    return max(max_unavailable or nodes * (percentage or 0) // 100, 1)


def batches(nodes: int, max_unavailable: int | None = None, percentage: int | None = None) -> int:
    return math.ceil(nodes / batch_size(nodes, max_unavailable, percentage))


def most_batches(most_nodes: int, max_unavailable: int | None = None, percentage: int | None = None) -> int:
    """At any size up to this one. A percentage is rounded down, so 10% of 19 nodes is slower than 10% of 100."""
    sizes = (*range(min(most_nodes, _PEAK_SIZE)), most_nodes)
    return max(batches(nodes, max_unavailable, percentage) for nodes in sizes)


def roll_seconds(batch_count: int) -> float:
    return _PER_ROLL + _PER_BATCH * batch_count


def retry_seconds(retries: int) -> float:
    """Each loses the batch that was blocked."""
    return (_PER_BATCH + EVICTION_LIMIT + RETRY_PAUSE) * retries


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
    return (NODE_START + NODE_JOIN + NODE_STOP + 20) * batch_count
