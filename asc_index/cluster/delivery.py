"""Get photos to the workers: in batches, by path if that does, and never too many at once."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

from asc_index.cluster.connection import WorkersDiedError
from asc_index.cluster.workers import Workers
from asc_index.collection.describing.task import Outcome, Task
from asc_index.collection.media.files import CHANGED_WHILE_READ, Unreadable, open_regular
from asc_index.collection.media.walk import cause_of

LARGEST_SENT = 1 << 30
BATCH_PHOTOS = 32  # a Dask task costs about as much as a small photo
BATCH_BYTES = 2 << 20  # large photos go alone, to spread evenly
BATCHES_PER_THREAD = 3


class PendingTask(NamedTuple):
    task: Task
    size: int
    outcome: Future[Outcome]


class Delivery:
    """Lives on the connection's event loop."""

    def __init__(self, workers: Workers, bytes_in_flight: int) -> None:
        self._workers = workers
        self._bytes_free = self._bytes_allowed = bytes_in_flight
        self._bytes_returned = asyncio.Condition()
        self._next_for_bytes = asyncio.Lock()
        self._waiting: deque[PendingTask] = deque()
        self._suspects: deque[PendingTask] = deque()
        self._batches_out = 0
        self._changed = asyncio.Event()

    def add(self, pending: PendingTask) -> None:
        self._waiting.append(pending)
        self._changed.set()

    async def run(self) -> None:
        """Ends only by raising why the build must stop."""
        async with asyncio.TaskGroup() as batches:
            while True:
                await self._changed.wait()
                self._changed.clear()
                while self._suspects and not self._batches_out:
                    await self._deliver_alone(self._suspects.popleft())
                most = BATCHES_PER_THREAD * self._workers.threads
                while self._waiting and not self._suspects and self._batches_out < most:
                    self._batches_out += 1
                    batches.create_task(self._deliver_batch(self._next_batch(most)))

    def _next_batch(self, shares: int) -> list[PendingTask]:
        """Batches shrink as the queue does, so that the workers finish together."""
        count = min(BATCH_PHOTOS, len(self._waiting) // shares)
        room = min(BATCH_BYTES, self._bytes_allowed)
        batch = [self._waiting.popleft()]
        size = batch[0].size
        while len(batch) < count and (size := size + self._waiting[0].size) <= room:
            batch.append(self._waiting.popleft())
        return batch

    async def _deliver_batch(self, batch: list[PendingTask]) -> None:
        try:
            await self._deliver(batch)
        except WorkersDiedError:
            self._suspects.extend(pending for pending in batch if not pending.outcome.done())
        self._batches_out -= 1
        self._changed.set()

    async def _deliver_alone(self, pending: PendingTask) -> None:
        """Dask suspects all that a dead worker held. We blame a file only if it was alone."""
        try:
            await self._deliver([pending])
        except WorkersDiedError as error:
            pending.outcome.set_result(Unreadable(f"{error} while reading it", lasting=False))

    async def _deliver(self, batch: list[PendingTask]) -> None:
        """By path first. A worker checks the digest, so a success proves that it saw our file.

        A failure proves nothing, as the path may be absent or hold another file there.
        """
        unseen = []
        outcomes = await self._workers.describe([pending.task for pending in batch])
        for pending, outcome in zip(batch, outcomes, strict=True):
            if not isinstance(outcome, Unreadable):
                pending.outcome.set_result(outcome)
            elif pending.size <= LARGEST_SENT:
                unseen.append(pending)
            else:
                limit = f"a file over {LARGEST_SENT >> 30} GB is not sent to workers"
                pending.outcome.set_result(Unreadable(f"{outcome.reason}; {limit}", lasting=False))
        if unseen:
            async with self._reserving(sum(pending.size for pending in unseen)):
                await self._send_content(unseen)

    async def _send_content(self, batch: Sequence[PendingTask]) -> None:
        loaded = await asyncio.to_thread(list, map(_with_content, batch))
        tasks = [each for each in loaded if isinstance(each, Task)]
        # These are the oldest photos, and the writer commits in order.
        outcomes = iter(await self._workers.describe(tasks, priority=1) if tasks else ())
        for pending, each in zip(batch, loaded, strict=True):
            pending.outcome.set_result(next(outcomes) if isinstance(each, Task) else each)

    @asynccontextmanager
    async def _reserving(self, size: int) -> AsyncIterator[None]:
        """First come, first served. A file over the whole allowance goes alone."""
        size = min(size, self._bytes_allowed)
        async with self._next_for_bytes, self._bytes_returned:
            await self._bytes_returned.wait_for(lambda: self._bytes_free >= size)
            self._bytes_free -= size
        try:
            yield
        finally:
            async with self._bytes_returned:
                self._bytes_free += size
                self._bytes_returned.notify()


def _with_content(pending: PendingTask) -> Task | Unreadable:
    try:
        with open_regular(pending.task.path) as file:
            data = file.read(pending.size + 1)
    except OSError as error:
        return Unreadable(cause_of(error), lasting=False)
    return replace(pending.task, data=data) if len(data) == pending.size else CHANGED_WHILE_READ
