"""The provider's search for holders, run from a terminal."""

import functools
import time
from collections.abc import Callable, Iterable
from typing import Any

from cfn_rollout.runtime.job_definition import holder_search
from cfn_rollout.runtime.job_definition.holders import Holds


def find(client: Callable[[str], Any], names: Iterable[str], on_pause: Callable[[], None] = lambda: None) -> Holds:
    search, client = holder_search.Search(Holds(tuple(names), time.time())), functools.cache(client)
    while (search := holder_search.next_round(search, client, waits_out_errors=False)).pending:
        on_pause()
        time.sleep(search.pause)
    return search.holds
