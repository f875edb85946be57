"""Run a build's tasks in worker processes on this machine.

A process pool would fail every pending task when one file kills a worker. Here a thread drives
one process through one task at a time, so the file to blame is known.
"""

import math
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from asc_index.collection.describing.task import Advance, Outcome, Task
from asc_index.collection.describing.worker import READY, NeedsMemory, StillWorking
from asc_index.collection.media.files import Unreadable
from asc_index.errors import AscIndexError, InputError
from asc_index.isolation import (
    CRASHED,
    MEGABYTE,
    PAGE_SECONDS,
    SECONDS_PER_MEGABYTE,
    ChildLostError,
    send,
    start_child,
)
from asc_index.machine import usable_cores
from asc_index.pipeline import Pipeline

# Measured: a worker's libraries and models, and the most that any photo may take unasked.
WORKER_MEMORY = 300 * MEGABYTE
ORDINARY_PHOTO = 150 * MEGABYTE
MEMORY_BUDGET = 3400 * MEGABYTE

START_SECONDS = 900.0  # the first start compiles kernels
_WATCH_SECONDS = 0.25
_URGENT_TASKS = 20  # a background worker's first are a few new photos, for which someone may wait
_NICENESS = 5


class _Worker:
    command = (
        sys.executable,
        "-P",
        "-c",
        "from asc_index.collection.describing.worker import main; main()",
    )

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = start_child(self.command, self._log)
        self.is_ready = False
        self.tasks_begun = 0
        self._deadline = math.inf
        self._has_hung = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: object, seconds: float, advance: Advance | None = None) -> Any:
        """Send a request and return the answer. Each sign of life restarts the clock."""
        try:
            self._deadline = time.monotonic() + seconds
            send(self._process.stdin, request)
            while isinstance(reply := pickle.load(self._process.stdout), StillWorking):
                self._deadline = time.monotonic() + seconds
                if advance:
                    advance.share = reply.share
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise ChildLostError(
                f"reading it took more than {seconds:.0f} seconds" if self._has_hung else CRASHED
            ) from None
        finally:
            self._deadline = math.inf
        if isinstance(reply, AscIndexError):
            raise reply
        return reply

    def load(self, pipeline: Pipeline) -> None:
        try:
            self.is_ready = self.ask(pipeline, START_SECONDS) == READY
        except ChildLostError:
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").splitlines() or ["it was killed"]
            raise AscIndexError(f"a worker process could not start: {lines[-1]}") from None

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            if time.monotonic() > self._deadline:
                self._has_hung = True
                self.kill()

    def lower_priority(self) -> None:
        import psutil

        with suppress(psutil.Error):  # it has ended, or the whole program runs lower still
            level = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _NICENESS)
            psutil.Process(self._process.pid).nice(level)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._closed.set()
        self.kill()
        self._process.wait()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            with suppress(OSError):
                stream.close()


class LocalRunner:
    """Worker processes that are started on demand and share one memory budget."""

    def __init__(self, workers: int | None = None, is_background: bool = False) -> None:
        """In the background, a long run of tasks leaves the processor to whatever else wants it."""
        self._is_background = is_background
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}")
        self._count = workers or usable_cores()
        self._threads = self._new_threads()
        self._changed = threading.Condition()
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, int] = {}  # with the memory that each is allowed
        self._large_waiting = 0
        self._closed = False

    def start(self, pipeline: Pipeline) -> int:
        if self._closed:
            self._threads, self._closed = self._new_threads(), False
        self._pipeline = pipeline
        return 8 * self._count

    def submit(self, task: Task) -> Future[Outcome]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in (*self._idle, *self._busy):
                worker.kill()
            self._changed.notify_all()
        self._threads.shutdown(cancel_futures=True)
        self._retire_idle_workers()

    def _new_threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._count, thread_name_prefix="asc-index-build")

    def _run(self, task: Task) -> Outcome:
        allowance = ORDINARY_PHOTO
        # A worker can die of something else, so a file is blamed only by a second, fresh one.
        lost_before = False
        while True:
            try:
                with self._worker(allowance) as worker:
                    seconds = PAGE_SECONDS + SECONDS_PER_MEGABYTE * allowance / MEGABYTE
                    reply: Outcome | NeedsMemory = worker.ask(
                        (task, allowance), seconds, task.advance
                    )
            except ChildLostError as error:
                if lost_before:
                    return Unreadable(str(error))
                lost_before = True
                self._retire_idle_workers()
                continue
            if not isinstance(reply, NeedsMemory):
                return reply
            allowance = reply.size

    def _retire_idle_workers(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _worker(self, allowance: int) -> Iterator[_Worker]:
        worker = self._admit(allowance)
        healthy = False
        try:
            if not worker.is_ready:
                worker.load(self._pipeline)
            worker.tasks_begun += 1
            if self._is_background and worker.tasks_begun == _URGENT_TASKS:
                worker.lower_priority()
            yield worker
            healthy = True
        finally:
            with self._changed:
                del self._busy[worker]
                if healthy:
                    self._idle.append(worker)
                else:
                    worker.close()
                self._changed.notify_all()

    def _admit(self, allowance: int) -> _Worker:
        """Wait until a photo may be read. Large ones go first, and only within the budget."""
        is_large = allowance > ORDINARY_PHOTO

        def room() -> int:
            taken = sum(WORKER_MEMORY + each for each in self._busy.values())
            return MEMORY_BUDGET - taken - WORKER_MEMORY - allowance

        def may_start() -> bool:
            if self._large_waiting and not is_large:
                return False
            return not is_limited() or not self._busy or room() >= 0

        def is_limited() -> bool:
            return max([allowance, *self._busy.values()]) > ORDINARY_PHOTO

        with self._changed:
            self._large_waiting += is_large
            self._changed.wait_for(lambda: self._closed or may_start())
            self._large_waiting -= is_large
            self._changed.notify_all()
            if self._closed:
                raise AscIndexError("the build was stopped")
            worker = self._idle.pop() if self._idle else _Worker()
            while is_limited() and self._idle and len(self._idle) * WORKER_MEMORY > room():
                self._idle.pop(0).close()
            self._busy[worker] = allowance
            return worker
