"""Bounds a piece of work in time, so that a stalled connection cannot use up the time to answer."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_worker = threading.local()


class OutOfTime(Exception):
    def __init__(self) -> None:
        super().__init__("AWS did not reply in time")


def run_until(limit: float, work: Callable[[], T]) -> T:
    """Return what `work` returns, or raise OutOfTime at the epoch time `limit`."""
    result: Future[T] = Future()

    def run() -> None:
        _worker.limit = limit
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    patience = limit - time.time()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(max(patience, 0))
    if not result.done():
        raise OutOfTime
    return result.result()


def refuse_when_late(**_: object) -> None:
    """Runs before every AWS call. A thread cannot be killed, but one that was given up on must change nothing more."""
    if time.time() >= getattr(_worker, "limit", float("inf")):
        raise OutOfTime
