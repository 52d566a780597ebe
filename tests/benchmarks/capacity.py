"""What a replacement does to the nodes in service, in simulated time."""

from benchmarks import Measure
from cfn_rollout.runtime.nodegroup import estimates
from support.account import Account
from support.capacity import group, in_service, scale

NODES, AT_ONCE = 100, 10


def _replacement(settings):
    """The seconds from the first new node's launch to the last old one's end, the nodes in service, and invocations."""
    with Account(every_poll=True) as aws:
        shape = {"sizes": (1, AT_ONCE, 200), "at_once": AT_ONCE, "settings": settings}
        aws.ok(group(**shape))
        since = scale(aws, NODES)
        invocations = aws.functions.invocations
        aws.ok(group("web-2", **shape))
        counts = in_service(aws, since)
        (old,), (new,) = aws.eks.fleets.values()
        launched = next(at for at, count in new.in_service() if count) - estimates.NODE_START
        return old.in_service()[-1][0] + estimates.NODE_STOP - launched, counts, aws.functions.invocations - invocations


def drain():
    seconds, counts, invocations = _replacement({})
    native_seconds, native_counts, _ = _replacement(None)
    needed = NODES // AT_ONCE * (estimates.NODE_START + estimates.NODE_JOIN + estimates.NODE_STOP)
    yield Measure(
        f"A drain of {NODES} nodes in batches of {AT_ONCE}",
        f"{seconds / 60:.1f} min, {seconds / needed - 1:.1%} more than the nodes need to start, join and leave; "
        f"{invocations} invocations",
        f"the nodes need {needed / 60:.0f} min; a native replacement takes {native_seconds / 60:.0f} min",
        "at most 5% more",
        seconds <= needed * 1.05,
    )
    yield Measure(
        "Nodes in service meanwhile",
        f"{min(counts)} to {max(counts)}",
        f"natively {min(native_counts)} to {max(native_counts)}",
        f"{NODES} to {NODES + AT_ONCE}",
        NODES <= min(counts) <= max(counts) <= NODES + AT_ONCE,
    )
