"""What this machine offers."""

import os
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, which a container can set below the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterable[Result]:
    """Map in order, by default on all cores, drawing only a few items ahead."""
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    workers, remaining = workers or usable_cores(), iter(items)
    with ThreadPoolExecutor(workers) as pool, threadpool_limits(1):
        while batch := list(islice(remaining, 4 * workers)):
            yield from pool.map(function, batch)
