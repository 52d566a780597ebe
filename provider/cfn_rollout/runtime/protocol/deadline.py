"""How a request's time is shared out."""

import math
from dataclasses import dataclass

_LONGEST_MARGIN = 60
USUAL_PAUSE = 10
# A pause of a sixth of the wait so far keeps the delay that polling adds near 8% until it reaches its cap.
_PAUSE_SHARE = 1 / 6


@dataclass(frozen=True)
class Deadline:
    began: float
    timeout: int

    @property
    def hard(self) -> float:
        """When CloudFormation stops listening."""
        return self.began + self.timeout

    @property
    def work(self) -> float:
        """When we stop waiting and start nothing more. The margin after it is for one last look, and the answer."""
        return self.hard - self._margin

    @property
    def last_look(self) -> float:
        return self.work + self._margin / 2

    @property
    def _margin(self) -> float:
        return min(_LONGEST_MARGIN, self.timeout / 4)

    def pause(self, now: float, waiting_since: float, longest: int = USUAL_PAUSE) -> int:
        """Whole seconds until the next poll."""
        wanted = min(max(round((now - waiting_since) * _PAUSE_SHARE), 1), longest)
        return max(min(wanted, math.ceil(self.work - now)), 0)


def in_words(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min" if minutes else f"{rest} s"
