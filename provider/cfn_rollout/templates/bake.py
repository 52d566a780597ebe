"""Whether a chain has time for its bake. Pure, and free of cfn-lint: CDK uses it too."""

from collections.abc import Iterable

from cfn_rollout.runtime.protocol.deadline import Deadline, in_words


def overrun(minutes: int, timeouts: Iterable[int]) -> str | None:
    """Why even one bake cannot end within links of these ServiceTimeouts."""
    allowed = sum(Deadline(0, timeout).work for timeout in timeouts)
    if minutes * 60 < allowed:
        return None
    return f"A bake of {in_words(minutes * 60)} cannot fit: the chain has {in_words(allowed)} for its rolls and bakes."
