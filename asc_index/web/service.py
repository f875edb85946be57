"""What the routes share: the index, its jobs, and the limits on costly work."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Depends, Request

from asc_index.collection.arguments import PathLike
from asc_index.collection.describing.worker import warm_up
from asc_index.collection.index import Index
from asc_index.collection.indexing.status import index_state
from asc_index.collection.location import refuse_inside
from asc_index.collection.media.roots import require_photos
from asc_index.collection.report import BuildReport
from asc_index.collection.search.sample import fair_order
from asc_index.collection.sharing.shares import Share
from asc_index.collection.words import phrases
from asc_index.engine import is_index
from asc_index.errors import AscIndexError, InputError, NotAnIndexError
from asc_index.pipeline import Settings, default_preset
from asc_index.progress import Progress
from asc_index.web.addresses import Reach
from asc_index.web.chosen_index import note_choice
from asc_index.web.jobs import HeldSearches, Job, Jobs, JobStatus, Kind, Work
from asc_index.web.watching import Watching

Result = TypeVar("Result")

DECODES_AT_ONCE = 2
UPLOADS_AT_ONCE = 4


@dataclass(frozen=True)
class FirstRun:
    """How to make the index once the page has chosen its first photos."""

    folder: Path
    is_chosen: bool = True  # by the user, who may then keep it among the photos
    preset: str | None = None
    models: Path | None = None
    device: str | None = None


class Service:
    def __init__(
        self,
        index: Index | FirstRun,
        workers: int | None,
        on_job_end: Callable[[JobStatus], None],
        reach: Reach,
    ) -> None:
        self.reach = reach
        self.jobs = Jobs(self._job_ended, self.version)
        self.watching = Watching(self.opened, workers)
        self._on_job_end = on_job_end
        self.searches = HeldSearches()
        self.uploads = anyio.Semaphore(UPLOADS_AT_ONCE)
        self.warm = threading.Event()
        self.workers = workers
        self._index = index
        self._owns_index = isinstance(index, FirstRun)
        self._opening = threading.RLock()
        self._decodes = anyio.CapacityLimiter(DECODES_AT_ONCE)

    @property
    def folder(self) -> Path:
        return self._index.folder.absolute()

    @property
    def models(self) -> Path | None:
        index = self._index
        return index.models if isinstance(index, FirstRun) else index.profile.models_folder

    def opened(self) -> Index | None:
        """None before the first build, by this server or in a terminal."""
        if isinstance(self._index, FirstRun):
            with self._opening:
                if isinstance(first := self._index, FirstRun) and is_index(first.folder):
                    self._index = Index.open(first.folder, models=first.models, device=first.device)
        return None if isinstance(self._index, FirstRun) else self._index

    @property
    def index(self) -> Index:
        if (index := self.opened()) is None:
            raise NotAnIndexError("there is no index yet: add a folder of photos to start one")
        return index

    def open(self, folder: str) -> None:
        """In place of a first build, take an index that lies elsewhere."""
        with self._opening:
            self.opened()
            if not isinstance(first := self._index, FirstRun):
                raise InputError(f"this server's index is in {self.folder} already")
            self._index = Index.open(folder, models=first.models, device=first.device)
            note_choice(first.folder, self.folder)

    def create(
        self, photos: Sequence[PathLike], folder: str | None, adjust: Callable[[Settings], Settings]
    ) -> None:
        """Make the index if there is none. What is refused leaves nothing behind."""
        with self._opening:
            self.opened()
            if not (isinstance(first := self._index, FirstRun) and photos):
                if folder is not None and Path(folder) != self.folder:
                    raise InputError(f"this server's index is in {self.folder} already")
                return
            usual = first.folder
            first = first if folder is None else replace(first, folder=Path(folder), is_chosen=True)
            for path in photos:
                require_photos(path)
            if not first.is_chosen:
                refuse_inside(first.folder, photos)
            settings = adjust(Settings(first.preset or default_preset(first.models)))
            self._index = Index.create(
                first.folder, settings=settings, models=first.models, device=first.device
            )
            if folder is not None:
                note_choice(usual, self.folder)

    def share_of(self, token: str) -> Share | None:
        """It is looked up each time, since any process may revoke it."""
        index = self.opened()
        return None if index is None else index.shares.find(token)

    def follow_erasures(self) -> int:
        """Drop the rankings and reports from before the last erasure, and return its number."""
        erasures = _erasures_in(self.version())
        self.searches.follow(erasures)
        self.jobs.drop_reports(lambda version: _erasures_in(version) < erasures)
        return erasures

    def close(self) -> None:
        self.searches.drop_all()
        if self._owns_index and isinstance(self._index, Index):
            self._index.close()

    def warm_up(self) -> None:
        """Load the models and the kernels. Costly work waits for this, rather than repeat it."""
        try:
            # A request that needs what failed here will name the cause.
            with suppress(AscIndexError):
                with self.index.engine.read() as reader:
                    first = fair_order(reader)[:1].tolist()
                for face in first:
                    self.index.search(face=face)
            with suppress(AscIndexError):
                warm_up(self.index.pipeline)
        finally:
            self.warm.set()
        with suppress(AscIndexError):
            if self.index.status().described:
                phrases.warm_up(self.models)
        with suppress(AscIndexError):
            # A process verifies each page at its first read, which would triple the first review.
            self.index.people.ungrouped(0, 0)

    async def decode(self, work: Callable[[], Result]) -> Result:
        """Run what decodes a picture. One can take gigabytes, so the others queue."""

        def when_warm() -> Result:
            self.warm.wait()
            return work()

        return await anyio.to_thread.run_sync(when_warm, limiter=self._decodes)

    def start(self, kind: Kind, work: Work) -> Job:
        def when_warm(progress: Progress) -> Any:
            while not self.warm.wait(0.1):
                progress(0, 0)
            return work(progress=progress)

        return self.jobs.start(kind, when_warm)

    def start_build(self, **options: Any) -> Job:
        """Run `Index.add` with these keywords."""
        add = partial(self.index.add, workers=self.workers, **options)

        def build(progress: Callable[..., None]) -> Any:
            return add(progress=progress, words_progress=partial(progress, stage="words"))

        return self.start("build", build)

    def watch(self, on_trouble: Callable[[str], object]) -> None:
        """Take in changes to the folders from now on. Each is listed among the builds."""

        def on_change(report: BuildReport) -> None:
            self._on_job_end(self.jobs.note_build(report))

        self.watching.start(self.warm, on_change, on_trouble)

    def _job_ended(self, status: JobStatus) -> None:
        if status.kind == "build":
            self.watching.pause_walks(status.state == "stopped")
        self._on_job_end(status)

    def version(self) -> str:
        """Text that changes whenever the index does."""
        return str(self.state()["version"])

    def state(self) -> dict[str, Any]:
        if (index := self.opened()) is None:
            return {"version": "", "faces": None, "is_partial": False}
        with index.catalog() as catalog:
            return index_state(catalog)


def _erasures_in(version: str) -> int:
    return int(version.partition(".")[0] or 0)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
