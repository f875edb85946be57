"""What this machine offers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIMITING_BLAS = threading.Lock()


def usable_cores() -> int:
    """The cores that this process may run on, which a container can set below the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small products, where threads gain nothing, and lose much if another core is busy.

    Unlike `threadpool_limits`, it takes microseconds. Where threads overlap in it, only the first
    acts, since threadpoolctl lets no other thread lift the limit that it has set.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1" or not _LIMITING_BLAS.acquire(blocking=False):
        yield
        return
    try:
        with _blas_libraries().limit(limits=1):
            yield
    finally:
        _LIMITING_BLAS.release()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    uses_blas: bool = True,
) -> Iterator[Result]:
    """Map in order, by default on all cores. No thread outlives the iteration, even on an error.

    BLAS is held to one thread meanwhile, which takes milliseconds, if the function `uses_blas`.
    """
    workers = workers or usable_cores()
    if (workers == 1 and not uses_blas) or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(workers)
    with threadpool_limits(1) if uses_blas else nullcontext():
        try:
            yield from map_ahead(pool, function, items, 4 * workers)
        finally:
            pool.shutdown(cancel_futures=True)


def map_ahead(
    pool: "Executor", function: Callable[[Item], Result], items: Iterable[Item], window: int
) -> Iterator[Result]:
    """`pool.map`, with no more than `window` items waiting."""
    futures = (pool.submit(function, item) for item in items)
    running = deque(islice(futures, window))
    while running:
        running.extend(islice(futures, 1))
        yield running.popleft().result()
