"""Runs work side by side, in dependency order."""

import graphlib
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import TypeVar

import simpy

from cfn_rollout.sandbox.clock import Process

K = TypeVar("K", bound=Hashable)


def in_order(
    env: simpy.Environment,
    waits_for: Mapping[K, Collection[K]],
    work: Callable[[K], Process[bool]],
    cancel: simpy.Event | None = None,
    *,
    failure_cancels: bool = False,
) -> Process[bool]:
    """Whether all work succeeded. `cancel` interrupts what is under way, and with `failure_cancels` so does a failure.

    Otherwise only what waits for failed work is left undone.
    """
    sorter = graphlib.TopologicalSorter(waits_for)
    sorter.prepare()
    running: dict[simpy.Process, K] = {}
    succeeded = True
    while running := running | {env.process(work(key)): key for key in sorted(sorter.get_ready(), key=str)}:
        yield env.any_of([*running, cancel] if cancel else running)
        for process in [process for process in running if not process.is_alive]:
            key = running.pop(process)
            if process.value:
                sorter.done(key)
            else:
                succeeded = False
        if (cancel and cancel.processed) or (failure_cancels and not succeeded):
            for process in running:
                process.interrupt()
            yield env.all_of(running)
            return False
    return succeeded
