"""What the routes share: the index, its jobs, and the limits on costly work."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeVar

import anyio
from fastapi import Depends, Request

from asc_index.collection import views
from asc_index.collection.build.worker import warm_up
from asc_index.collection.index import Index
from asc_index.collection.status import Status
from asc_index.errors import AscIndexError
from asc_index.web.jobs import Job, Jobs, JobStatus, Kind, Work

Result = TypeVar("Result")

DECODES_AT_ONCE = 2
UPLOADS_AT_ONCE = 4
_STATUS_SECONDS = 5.0  # a folder can go offline with no commit
_REST_PER_SCAN = 20  # while a job writes, counting gets at most a twentieth of the time


class _Counted(NamedTuple):
    status: Status
    version: str
    taken: float
    cost: float


class Service:
    def __init__(
        self, index: Index, workers: int | None, on_job_end: Callable[[JobStatus], None]
    ) -> None:
        self.index = index
        self.jobs = Jobs(on_job_end)
        self.uploads = anyio.Semaphore(UPLOADS_AT_ONCE)
        self.warm = threading.Event()
        self._workers = workers
        self._decodes = anyio.CapacityLimiter(DECODES_AT_ONCE)
        self._counting = threading.Lock()
        self._counted: _Counted | None = None

    def warm_up(self) -> None:
        """Load the models and the kernels. Costly work waits for this, rather than repeat it."""
        try:
            # A request that needs what failed here will name the cause.
            with suppress(AscIndexError):
                for face in views.sample_faces(self.index, 1):
                    self.index.search(face=face.face)
            with suppress(AscIndexError):
                warm_up(self.index.pipeline)
        finally:
            self.warm.set()

    async def decode(self, work: Callable[[], Result]) -> Result:
        """Run what decodes a picture. One can take gigabytes, so the others queue."""

        def when_warm() -> Result:
            self.warm.wait()
            return work()

        return await anyio.to_thread.run_sync(when_warm, limiter=self._decodes)

    def start(self, kind: Kind, work: Work) -> Job:
        def when_warm(progress: Callable[[int, int], None]) -> Any:
            while not self.warm.wait(0.1):
                progress(0, 0)
            return work(progress)

        return self.jobs.start(kind, when_warm)

    def start_build(self, **options: Any) -> Job:
        """Run `Index.add` with these keywords."""
        return self.start(
            "build",
            lambda progress: self.index.add(workers=self._workers, progress=progress, **options),
        )

    def version(self) -> str:
        """Text that changes whenever the index does."""
        with self.index.engine.read() as reader:
            return ".".join(map(str, reader.version))

    def status(self) -> Status:
        """The index's counts, which take a pass over its whole catalogue."""
        with self._counting:
            version, now = self.version(), time.monotonic()
            if self._counted is None or self._is_due(self._counted, version, now):
                self._counted = _Counted(self.index.status(), version, now, time.monotonic() - now)
            return self._counted.status

    def _is_due(self, counted: _Counted, version: str, now: float) -> bool:
        age, rest = now - counted.taken, _REST_PER_SCAN * counted.cost
        if version == counted.version:
            return age > max(rest, _STATUS_SECONDS)
        return age > rest or not any(job.is_running for job in self.jobs.latest().values())


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
