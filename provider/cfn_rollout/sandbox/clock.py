"""Virtual time. simpy orders the work, and time-machine shows its time to the handler."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest import mock

import simpy
import time_machine

T = TypeVar("T")
Process = Generator[simpy.Event, Any, T]

START = 1_798_761_600.0  # 2027-01-01T00:00:00Z


class OutOfTime(BaseException):
    """The process is killed. No handler can catch that."""


class Clock:
    def __init__(self, start: float = START) -> None:
        self.env = simpy.Environment(start)
        # The handler is no simpy process, so the time that it takes runs ahead of the schedule until it returns.
        self._ahead = 0.0
        self._traveller: Any = None
        # Per thread, so that the loopback server is not killed with the function that calls it.
        self._limit = threading.local()

    def now(self) -> float:
        return float(self.env.now) + self._ahead

    def spend(self, seconds: float) -> None:
        if self._traveller:
            left = max(getattr(self._limit, "ends", math.inf) - self.now(), 0)
            self._ahead += min(seconds, left)
            self._traveller.move_to(self.now())
            if seconds > left:
                raise OutOfTime

    @contextmanager
    def limited(self, ends: float) -> Iterator[None]:
        """Inside, spending time beyond `ends` raises OutOfTime."""
        outer, self._limit.ends = getattr(self._limit, "ends", math.inf), ends
        try:
            yield
        finally:
            self._limit.ends = outer

    def sleep(self, seconds: float) -> simpy.Event:
        return self.env.timeout(self._ahead + seconds)

    def soon(self, action: Callable[[], object]) -> None:
        """Run `action` once the schedule has caught up with the handler."""
        self.sleep(0).callbacks.append(lambda _: action())  # type: ignore[arg-type]

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Inside, `time.time()` is this clock, and `time.sleep()` (botocore's backoff) advances it."""
        if self._traveller:
            yield
            return
        with (
            time_machine.travel(self.now(), tick=False) as self._traveller,
            mock.patch.object(time, "sleep", self.spend),
        ):
            try:
                yield
            finally:
                self._traveller, self._ahead = None, 0.0
