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
) -> Process[bool]:
    """Whether all work succeeded. With `cancel`, that event or the first failure interrupts what is under way.

    Without it, only what waits for failed work is left undone.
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
        if cancel and (cancel.processed or not succeeded):
            for process in running:
                process.interrupt()
            yield env.all_of(running)
            return False
    return succeeded
