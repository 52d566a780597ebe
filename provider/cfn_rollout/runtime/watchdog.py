"""Bounds a piece of work in time, so that a stalled connection cannot use up the time to answer."""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_worker = threading.local()
# The inboxes of threads that wait for work. A new thread each time would cost more than the rest of a poll's own code.
_idle: list[SimpleQueue[Callable[[], None]]] = []


class OutOfTime(Exception):
    def __init__(self) -> None:
        super().__init__("AWS did not reply in time")


def run_until(limit: float, work: Callable[[], T]) -> T:
    """Return what `work` returns, or raise OutOfTime at the epoch time `limit`."""
    result: Future[T] = Future()
    inbox = _idle_inbox()

    def run() -> None:
        _worker.limit = limit
        try:
            settle = functools.partial(result.set_result, work())
        except BaseException as error:
            settle = functools.partial(result.set_exception, error)
        # Only now: a thread that is stalled must get no more work.
        _idle.append(inbox)
        settle()

    patience = limit - time.time()
    inbox.put(run)
    wait([result], max(patience, 0))
    if not result.done():
        raise OutOfTime
    return result.result()


def _idle_inbox() -> SimpleQueue[Callable[[], None]]:
    try:
        return _idle.pop()
    except IndexError:
        inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        # Not a ThreadPoolExecutor, whose stalled threads keep the process from ending.
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
        return inbox


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()


def refuse_when_late(**_: object) -> None:
    """Runs before every AWS call. A thread cannot be killed, but one that was given up on must change nothing more."""
    if time.time() >= getattr(_worker, "limit", float("inf")):
        raise OutOfTime
