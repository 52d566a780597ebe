"""The links and guards that a time limit makes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cfn_rollout.runtime.protocol.event import LONGEST_TIMEOUT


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


@dataclass(frozen=True)
class Ids:
    """The logical ids of one chain's resources. Numbers start at 1."""

    baseline: str | None
    guard: Callable[[int], str]
    link: Callable[[int], str]
    # It may be the first link's, if the chain has at most an hour.
    last_link: str
    # From a cluster and a ServiceToken.
    preflight: Callable[[str, object], str]
    # The least ServiceTimeout of a link.
    shortest_link: int


def lay_out(hours: float, ids: Ids) -> Layout:
    timeouts = link_timeouts(hours, ids.shortest_link)
    guards = [ids.guard(number + 1) for number in range(len(timeouts))]
    if len(timeouts) == 1 and ids.link(1) != ids.last_link:
        timeouts.append(ids.shortest_link)
    links = [*map(ids.link, range(1, len(timeouts))), ids.last_link]
    return Layout(dict(zip(links, timeouts, strict=True)), guards)


def link_timeouts(hours: float, shortest: int) -> list[int]:
    # Rounded first, since whole seconds need not be an exact number of hours.
    whole, rest = divmod(math.ceil(round(hours * 3600, 6)) or 1, LONGEST_TIMEOUT)
    return [LONGEST_TIMEOUT] * whole + ([max(rest, shortest)] if rest else [])
