"""How long a chain can wait."""

from collections.abc import Iterable

from cfn_rollout.runtime.protocol.deadline import Deadline, in_words
from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT

DEFAULT_HOURS = 4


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
