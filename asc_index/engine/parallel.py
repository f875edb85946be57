"""Threads for kernels, which run without the GIL."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> list[Result]:
    """No thread outlives the call, even on an error: they read views of the caller's snapshot."""
    if threads == 1 or len(tasks) < 2:
        return [function(task) for task in tasks]
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
