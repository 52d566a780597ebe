"""The links and guards that a time limit makes. Their ids are a stored format."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT

SHORTEST_CONSTRUCT_LINK = 60
# Time enough for a late delivery, in a link that is there only to be the last.
_SHORTEST_TRANSFORM_LINK = 300
FIRST_CONSTRUCT_LINK, LAST_CONSTRUCT_LINK = "Link1", "LastLink"


@dataclass(frozen=True)
class Layout:
    """The first link holds what a rollback restores, and others refer to the last. So both keep their ids."""

    # Each link's ServiceTimeout, by its id, in order.
    timeouts: Mapping[str, int]
    # As many as it would like. The stack may have room for fewer.
    guards: list[str]

    @property
    def links(self) -> list[str]:
        return list(self.timeouts)

    def deadline_of(self, link: str) -> dict[str, object]:
        """The properties that make a link hand over in time."""
        return {"ServiceTimeout": self.timeouts[link], "OnDeadline": "FAIL" if link == self.links[-1] else "CONTINUE"}


def of_transform(owner: str, hours: float, *, owner_is_link: bool) -> Layout:
    """Logical ids. There are always two links."""
    timeouts = _timeouts(math.ceil(hours * 3600), _SHORTEST_TRANSFORM_LINK)
    timeouts += [_SHORTEST_TRANSFORM_LINK] * (len(timeouts) == 1)
    first, *middle = (f"{owner}RolloutLink{number}" for number in range(1, len(timeouts)))
    links = [owner if owner_is_link else first, *middle, f"{owner}Rollout"]
    guards = [f"{owner}RolloutGuard{number}" for number in range(1, math.ceil(hours) + 1)]
    return Layout(dict(zip(links, timeouts, strict=True)), guards)


def baseline_of_transform(owner: str) -> str:
    return f"{owner}RolloutBaseline"


def preflight_of_transform(cluster: str) -> str:
    return f"{cluster}RolloutPreflight"


def of_construct(seconds: int) -> Layout:
    """Construct ids, in Python. Up to an hour, the first link is the only one."""
    timeouts = _timeouts(seconds, SHORTEST_CONSTRUCT_LINK)
    links = [*(f"Link{number}" for number in range(1, len(timeouts))), LAST_CONSTRUCT_LINK]
    links[0] = FIRST_CONSTRUCT_LINK
    guards = [f"Guard{number}" for number in range(1, len(timeouts) + 1)]
    return Layout(dict(zip(links, timeouts, strict=True)), guards)


def _timeouts(seconds: int, shortest: int) -> list[int]:
    whole, rest = divmod(seconds, LONGEST_TIMEOUT)
    return [LONGEST_TIMEOUT] * whole + ([max(rest, shortest)] if rest else [])
