"""What this machine offers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, which a container can set below the machine's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class _OneBlasThread:
    """For small products, where threads gain nothing, and lose much if another core is busy.

    Unlike `threadpool_limits`, it takes microseconds, and threads may overlap in it.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._libraries: Any = None
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                from threadpoolctl import ThreadpoolController

                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                self._limit = self._libraries.limit(limits=1)
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._limit and not self._inside:
                self._limit.restore_original_limits()
                self._limit = None


ONE_BLAS_THREAD = _OneBlasThread()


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
