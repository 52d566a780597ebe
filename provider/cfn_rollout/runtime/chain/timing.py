"""How long a chain can wait."""

from collections.abc import Iterable

from cfn_rollout.runtime.nodegroup.settings import MOST_HOURS
from cfn_rollout.runtime.protocol.deadline import Deadline, in_words
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT

# Few, so that few edits change a chain. Each link keeps a minute for its answer, so it takes 37 of them to wait as
# long as the native type.
DEFAULT_HOURS = (4, 12, 24, MOST_HOURS + 1)


def working_seconds(timeouts: Iterable[int]) -> float:
    """Each link or guard keeps some of its ServiceTimeout for the answer."""
    return sum(Deadline(0, timeout).work for timeout in timeouts)


def hours_for(seconds: float) -> int:
    """The fewest whole hours with which a chain outlasts that."""
    return int(seconds // working_seconds([LONGEST_TIMEOUT])) + 1


def default_hours(seconds: float) -> int:
    """For a chain that needs this long, and was given no time."""
    return next((hours for hours in DEFAULT_HOURS if hours >= hours_for(seconds)), DEFAULT_HOURS[-1])


def bake_overrun(minutes: int, timeouts: Iterable[int]) -> str | None:
    """Why even one bake cannot end within links of these ServiceTimeouts."""
    allowed = working_seconds(timeouts)
    if minutes * 60 < allowed:
        return None
    return f"A bake of {in_words(minutes * 60)} cannot fit: the chain has {in_words(allowed)} for its rolls and bakes."
