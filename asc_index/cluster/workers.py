"""The workers of one build, as its writer sees them: who is there, and who has the models."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial

from asc_index.cluster import remote_tasks
from asc_index.cluster.connection import Connection, WorkerSilentError
from asc_index.collection.build.describe import Outcome, Task
from asc_index.collection.build.hashes import installed_decoders
from asc_index.errors import ClusterError
from asc_index.pipeline import Pipeline
from asc_index.pipeline.models import models_folder

_ROLL_CALL_SECONDS = 0.5
_FIRST_EQUIPPING_SECONDS = 10.0  # after this, work starts without the slow workers
_EQUIPPING_AT_ONCE = 4
_EQUIPPING_ATTEMPTS = 3
_DISMISSAL_SECONDS = 2.0


class Crew:
    """Lives on the connection's event loop."""

    def __init__(
        self, connection: Connection, pipeline: Pipeline, notify: Callable[[str], None]
    ) -> None:
        self._connection = connection
        self._pipeline = pipeline
        self._notify = notify
        self._build = uuid.uuid4().hex
        self._threads: dict[str, int] = {}
        self._equipping: dict[str, asyncio.Task[None]] = {}
        self._sending = asyncio.Semaphore(_EQUIPPING_AT_ONCE)

    @property
    def threads(self) -> int:
        return max(1, sum(self._threads.values()))

    async def assemble(self) -> None:
        """Wait for a worker, and refuse an unfit one before any photo is sent."""
        await self._await_workers()
        await asyncio.wait(self._equipping.values(), timeout=_FIRST_EQUIPPING_SECONDS)
        self._raise_if_unfit()

    async def watch(self) -> None:
        """Follow the workers as they come and go. Ends only by raising why the build must stop."""
        while True:
            await asyncio.sleep(_ROLL_CALL_SECONDS)
            await self._await_workers()
            self._raise_if_unfit()

    async def describe(self, tasks: Sequence[Task], priority: int = 0) -> list[Outcome]:
        call = partial(remote_tasks.describe, self._build, tasks, installed_decoders())
        while True:
            outcomes: list[Outcome] | None
            worker, outcomes = await self._connection.compute(call, priority)
            if outcomes is not None:
                return outcomes
            await self._take_roll()
            self._raise_if_unfit()
            if worker in self._equipping:
                if self._equipping[worker].done():  # it has since restarted, or been idle for long
                    self._equipping[worker] = asyncio.create_task(self._equip(worker))
                await asyncio.wait([self._equipping[worker]])

    async def dismiss(self) -> None:
        for task in self._equipping.values():
            task.cancel()
        call = partial(remote_tasks.dismiss, self._build)
        goodbyes = [self._connection.ask(each, call, _DISMISSAL_SECONDS) for each in self._threads]
        await asyncio.gather(*self._equipping.values(), *goodbyes, return_exceptions=True)

    async def _await_workers(self) -> None:
        await self._take_roll()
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
            await asyncio.sleep(_ROLL_CALL_SECONDS)
            await self._take_roll()

    async def _take_roll(self) -> None:
        self._threads = await self._connection.workers()
        for worker in self._equipping.keys() - self._threads.keys():
            self._equipping.pop(worker).cancel()
            self._notify(f"The worker {worker} has left; its photos go to others.")
        for worker in self._threads.keys() - self._equipping.keys():
            self._equipping[worker] = asyncio.create_task(self._equip(worker))

    def _raise_if_unfit(self) -> None:
        for task in self._equipping.values():
            if task.done():
                task.result()

    async def _equip(self, worker: str) -> None:
        """No time limit: a link may be slow, and a worker that leaves has this cancelled."""
        for attempts_left in reversed(range(_EQUIPPING_ATTEMPTS)):
            try:
                return await self._send_models(worker)
            except WorkerSilentError:
                if not attempts_left:
                    raise
                await asyncio.sleep(4 * _ROLL_CALL_SECONDS)

    async def _send_models(self, worker: str) -> None:
        pipeline, ask, threads = self._pipeline, self._connection.ask, self._threads[worker]
        fetched = pipeline.fetched_files
        lacking = await ask(worker, partial(remote_tasks.lacking_files, self._build, fetched), None)
        if lacking is None:
            return
        async with self._sending:
            folder = models_folder(pipeline.models_dir)
            files = {file.name: file.verified_path(folder).read_bytes() for file in lacking}
            kit = (threads, pipeline.settings, dict(pipeline.models), files)
            await ask(worker, partial(remote_tasks.equip, self._build, *kit), None)
