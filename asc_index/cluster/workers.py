"""The workers of one build, as its writer sees them: who is there, and who has the models."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial

from asc_index.cluster import remote_tasks
from asc_index.cluster.connection import Connection, WorkerSilentError
from asc_index.collection.describing.task import Outcome, Task
from asc_index.errors import ClusterError
from asc_index.imaging import installed_decoders
from asc_index.pipeline import Pipeline
from asc_index.pipeline.models import models_folder

_POLL_SECONDS = 0.5
_FIRST_SETUP_SECONDS = 10.0  # after this, work starts without the slow workers
_SETUPS_AT_ONCE = 4
_SETUP_ATTEMPTS = 3
_RELEASE_SECONDS = 2.0


class Workers:
    """Lives on the connection's event loop."""

    def __init__(
        self, connection: Connection, pipeline: Pipeline, notify: Callable[[str], None]
    ) -> None:
        self._connection = connection
        self._pipeline = pipeline
        self._notify = notify
        self._build = uuid.uuid4().hex
        self._threads: dict[str, int] = {}
        self._setups: dict[str, asyncio.Task[None]] = {}
        self._sending = asyncio.Semaphore(_SETUPS_AT_ONCE)

    @property
    def threads(self) -> int:
        return max(1, sum(self._threads.values()))

    async def start(self) -> None:
        """Wait for a worker, and refuse an incompatible one before any photo is sent."""
        await self._await_workers()
        await asyncio.wait(self._setups.values(), timeout=_FIRST_SETUP_SECONDS)
        self._raise_setup_error()

    async def watch(self) -> None:
        """Follow the workers as they come and go. Ends only by raising why the build must stop."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self._await_workers()
            self._raise_setup_error()

    async def describe(self, tasks: Sequence[Task], priority: int = 0) -> list[Outcome]:
        call = partial(remote_tasks.describe, self._build, tasks, installed_decoders())
        while True:
            outcomes: list[Outcome] | None
            worker, outcomes = await self._connection.compute(call, priority)
            if outcomes is not None:
                return outcomes
            await self._poll()
            self._raise_setup_error()
            if worker in self._setups:
                if self._setups[worker].done():  # it has since restarted, or been idle for long
                    self._setups[worker] = asyncio.create_task(self._set_up(worker))
                await asyncio.wait([self._setups[worker]])

    async def release(self) -> None:
        for task in self._setups.values():
            task.cancel()
        call = partial(remote_tasks.release, self._build)
        goodbyes = [self._connection.ask(each, call, _RELEASE_SECONDS) for each in self._threads]
        await asyncio.gather(*self._setups.values(), *goodbyes, return_exceptions=True)

    async def _await_workers(self) -> None:
        await self._poll()
        if self._threads:
            return
        address, timeout = self._connection.address, self._connection.timeout
        self._notify(f"Waiting up to {timeout:g} seconds for a worker to join {address}.")
        deadline = time.monotonic() + timeout
        while not self._threads:
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"the scheduler {address} has had no worker for {timeout:g} seconds: "
                    f"start one with 'dask worker {address}'"
                )
            await asyncio.sleep(_POLL_SECONDS)
            await self._poll()

    async def _poll(self) -> None:
        self._threads = await self._connection.workers()
        for worker in self._setups.keys() - self._threads.keys():
            self._setups.pop(worker).cancel()
            self._notify(f"The worker {worker} has left; its photos go to others.")
        for worker in self._threads.keys() - self._setups.keys():
            self._setups[worker] = asyncio.create_task(self._set_up(worker))

    def _raise_setup_error(self) -> None:
        for task in self._setups.values():
            if task.done():
                task.result()

    async def _set_up(self, worker: str) -> None:
        """No time limit: a link may be slow, and a worker that leaves has this cancelled."""
        for attempts_left in reversed(range(_SETUP_ATTEMPTS)):
            try:
                return await self._send_models(worker)
            except WorkerSilentError:
                if not attempts_left:
                    raise
                await asyncio.sleep(4 * _POLL_SECONDS)

    async def _send_models(self, worker: str) -> None:
        pipeline, ask, threads = self._pipeline, self._connection.ask, self._threads[worker]
        fetched = pipeline.fetched_files
        lacking = await ask(worker, partial(remote_tasks.lacking_files, self._build, fetched), None)
        if lacking is None:
            return
        async with self._sending:
            folder = models_folder(pipeline.models_dir)
            files = {file: file.verified_path(folder).read_bytes() for file in lacking}
            arguments = (threads, pipeline.settings, dict(pipeline.models), pipeline.device, files)
            await ask(worker, partial(remote_tasks.set_up, self._build, *arguments), None)
