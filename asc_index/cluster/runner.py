"""Run a build's tasks on a Dask cluster."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from asc_index.cluster.connection import (
    DEFAULT_TIMEOUT,
    Connection,
    SchedulerLostError,
    check_cluster,
)
from asc_index.cluster.delivery import BATCH_PHOTOS, BATCHES_PER_THREAD, Delivery, PendingTask
from asc_index.cluster.workers import Workers
from asc_index.collection.describing.task import Outcome, Task
from asc_index.errors import ClusterError, InputError
from asc_index.pipeline import Pipeline

if TYPE_CHECKING:
    from distributed import Security

_LEAST_THREADS_PLANNED = 8  # the window is set once, and more workers may join


class DaskRunner:
    """Has the workers of a Dask scheduler describe the photos: `Index.add(paths, runner=...)`.

    It connects once there is a photo to describe. The build stops with a ClusterError if the
    scheduler is silent, or has no worker, for `timeout` seconds. `security` overrides Dask's TLS
    configuration. `bytes_in_flight` bounds the content sent to workers that cannot see the files.
    `notify` is given a line, on another thread, when the build waits or a worker leaves.
    """

    def __init__(
        self,
        address: str,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        security: "Security | None" = None,
        bytes_in_flight: int = 512 << 20,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        check_cluster(address, timeout)
        if bytes_in_flight < 1:
            raise InputError(f"bytes_in_flight must be at least 1, not {bytes_in_flight}")
        self._connect = lambda: Connection(address, timeout, security)
        self._bytes_in_flight = bytes_in_flight
        self._notify = notify or (lambda line: None)
        self._build: _Build | None = None

    def start(self, pipeline: Pipeline) -> int:
        if self._build is not None:
            raise InputError("a DaskRunner serves one build at a time")
        connection = self._connect()
        workers = Workers(connection, pipeline, self._notify)
        self._build = _Build(connection, workers, Delivery(workers, self._bytes_in_flight))
        self._build.ready.result()
        return 2 * BATCH_PHOTOS * BATCHES_PER_THREAD * max(workers.threads, _LEAST_THREADS_PLANNED)

    def submit(self, task: Task) -> Future[Outcome]:
        assert self._build is not None
        return self._build.submit(task)

    def close(self) -> None:
        build, self._build = self._build, None
        if build is not None:
            build.close()


class _Build:
    """The bridge between the writer's thread and the event loop. One failure fails every task."""

    def __init__(self, connection: Connection, workers: Workers, delivery: Delivery) -> None:
        self._connection = connection
        self._workers = workers
        self._delivery = delivery
        self._lock = threading.Lock()
        self.ready: Future[None] = Future()
        self._unfinished: set[Future] = {self.ready}
        self._failure: BaseException | None = None
        self._stopping = asyncio.Event()
        self._running = connection.start(self._run())

    def submit(self, task: Task) -> Future[Outcome]:
        size = 0
        with suppress(OSError):  # reading it will name the cause
            size = os.stat(task.path).st_size
        outcome: Future[Outcome] = Future()
        with self._lock:
            if self._failure is not None:
                raise self._failure
            self._unfinished.add(outcome)
        outcome.add_done_callback(self._forget)
        self._connection.call_soon(self._delivery.add, PendingTask(task, size, outcome))
        return outcome

    def close(self) -> None:
        try:
            self._connection.call_soon(self._stopping.set)
            self._running.result()
        finally:
            self._connection.close()

    def _forget(self, outcome: Future[Outcome]) -> None:
        with self._lock:
            self._unfinished.discard(outcome)

    async def _run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._stop_when_asked())
                await self._workers.start()
                self.ready.set_result(None)
                group.create_task(self._workers.watch())
                group.create_task(self._delivery.run())
        except ExceptionGroup as errors:
            self._fail(errors)
        await self._workers.release()

    async def _stop_when_asked(self) -> None:
        await self._stopping.wait()
        raise ClusterError("the build was stopped")

    def _fail(self, error: BaseException) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, SchedulerLostError):
            error = ClusterError(f"{error}: what was finished is kept, so build again to go on")
        with self._lock:
            self._failure = error
            unfinished = list(self._unfinished)
        for future in unfinished:
            if not future.done():
                future.set_exception(error)
