"""Long work that runs beside the requests: one job of each kind at a time, and held searches."""

import itertools
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from asc_index.display import timestamp
from asc_index.errors import AscIndexError, IndexLockedError, NotFoundError, message_of

Kind = Literal["build", "fetch", "group", "export", "import", "repair", "search"]
Work = Callable[..., Any]  # it takes the keyword `progress`

PATIENCE_SECONDS = 1.0  # a request waits so long, so that a short job is answered with its result
MOST_HELD = 32
_BUILDS_KEPT = 50
_ids = itertools.count(1)


@dataclass(frozen=True)
class JobStatus:
    kind: Kind
    id: int
    state: Literal["running", "stopping", "done", "stopped", "failed"] = "running"
    done: float = 0
    total: int = 0  # 0 until it is known
    seconds_left: float | None = None
    stage: Literal["words"] | None = None  # a build's second pass, which `done` then counts
    result: Any = None  # the library's report, once it is done
    error: str | None = None
    ended: str | None = None  # ISO 8601
    version: str | None = None  # of the index, as the job left it


class _StoppedError(Exception):
    pass


class Job:
    """Runs `work(progress)` on a thread, and stops it by raising from `progress`."""

    def __init__(
        self,
        kind: Kind,
        work: Work,
        on_end: Callable[[JobStatus], None] = lambda status: None,
        version: Callable[[], str] = str,
    ) -> None:
        self.failure: Exception | None = None
        self._status = JobStatus(kind, next(_ids))
        self._stop = threading.Event()
        self._ended = threading.Event()
        self._first_step: tuple[float, float] | None = None
        threading.Thread(
            target=self._run, args=(work, on_end, version), name=f"asc-index-{kind}", daemon=True
        ).start()

    @property
    def status(self) -> JobStatus:
        status = self._status
        is_stopping = status.state == "running" and self._stop.is_set()
        return replace(status, state="stopping") if is_stopping else status

    @property
    def is_running(self) -> bool:
        return self._status.state == "running"

    def stop(self) -> None:
        self._stop.set()

    def wait(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    def _run(
        self, work: Work, on_end: Callable[[JobStatus], None], version: Callable[[], str]
    ) -> None:
        outcome: dict[str, Any]
        try:
            outcome = {"state": "done", "result": work(progress=self._progress)}
        except _StoppedError:
            outcome = {"state": "stopped"}
        except (AscIndexError, OSError) as error:
            self.failure, outcome = error, {"state": "failed", "error": message_of(error)}
        except Exception as error:  # a fault of ours must not look like a job that never ends
            traceback.print_exc()
            self.failure, outcome = error, {"state": "failed", "error": repr(error)}
        with suppress(AscIndexError, OSError):
            outcome["version"] = version()
        status = replace(self._status, seconds_left=None, ended=timestamp(), **outcome)
        try:
            on_end(status)
        finally:
            self._status = status
            self._ended.set()

    def _progress(self, done: float, total: int, stage: Any = None) -> None:
        if self._stop.is_set():
            raise _StoppedError
        left = self._seconds_left(done, total)
        self._status = replace(self._status, done=done, total=total, seconds_left=left, stage=stage)

    def _seconds_left(self, done: float, total: int) -> float | None:
        """By the pace since the first step, which leaves out the time to start."""
        if self._first_step is None or done <= self._first_step[1]:
            self._first_step = (time.monotonic(), done) if done else None
            return None
        started, first = self._first_step
        return round((time.monotonic() - started) * (total - done) / (done - first), 1)


class Jobs:
    """The latest job of each kind, and the builds that have ended, the latest first."""

    def __init__(
        self, on_end: Callable[[JobStatus], None], version: Callable[[], str] = str
    ) -> None:
        self.builds: list[JobStatus] = []
        self._on_end = on_end
        self._version = version
        self._latest: dict[Kind, Job] = {}
        self._lock = threading.Lock()

    def start(self, kind: Kind, work: Work) -> Job:
        with self._lock:
            if kind in self._latest and self._latest[kind].is_running:
                raise IndexLockedError(f"the last {kind} is still running")
            job = self._latest[kind] = Job(kind, work, self._ended, self._version)
            return job

    def latest(self) -> dict[Kind, Job]:
        with self._lock:
            return dict(self._latest)

    def statuses(self) -> dict[Kind, JobStatus]:
        return {kind: job.status for kind, job in self.latest().items()}

    def dismiss(self, kind: Kind) -> None:
        """Let go of the latest job of a kind, if it has ended."""
        with self._lock:
            if kind in self._latest and not self._latest[kind].is_running:
                del self._latest[kind]

    def drop_reports(self, is_outdated: Callable[[str], bool]) -> None:
        """Let go of the jobs that ended at such a version of the index."""

        def is_kept(status: JobStatus) -> bool:
            return not (status.version and is_outdated(status.version))

        with self._lock:
            self._latest = {kind: job for kind, job in self._latest.items() if is_kept(job.status)}
            self.builds = list(filter(is_kept, self.builds))

    def stop_all(self) -> None:
        _stop(self.latest().values())

    def note_build(self, report: object) -> JobStatus:
        """List a build that was no job, but the watcher's."""
        status = JobStatus("build", next(_ids), "done", result=report, ended=timestamp())
        with suppress(AscIndexError, OSError):
            status = replace(status, version=self._version())
        self._list(status)
        return status

    def _ended(self, status: JobStatus) -> None:
        if status.kind == "build":
            self._list(status)
        self._on_end(status)

    def _list(self, build: JobStatus) -> None:
        with self._lock:
            self.builds = [build, *self.builds][:_BUILDS_KEPT]


class HeldSearches:
    """Each is the job that makes it, since a search in words may first have faces to read."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}  # the least recently used first
        self._erasures = 0
        self._lock = threading.Lock()

    def start(self, work: Work) -> str:
        name = secrets.token_hex(8)
        with self._lock:
            self._jobs[name] = Job("search", work)
            if len(self._jobs) > MOST_HELD:
                self._jobs.pop(next(iter(self._jobs))).stop()
        return name

    def get(self, name: str) -> Job:
        with self._lock:
            if name not in self._jobs:
                raise NotFoundError("that search is no longer held: search again")
            job = self._jobs[name] = self._jobs.pop(name)
            return job

    def drop(self, name: str) -> None:
        with self._lock:
            if job := self._jobs.pop(name, None):
                job.stop()

    def drop_all(self) -> None:
        with self._lock:
            jobs, self._jobs = self._jobs.values(), {}
        _stop(jobs)

    def follow(self, erasures: int) -> None:
        """A ranking from before an erasure may hold what was erased."""
        with self._lock:
            if erasures > self._erasures:
                for job in self._jobs.values():
                    job.stop()
                self._erasures, self._jobs = erasures, {}


def _stop(jobs: Collection[Job]) -> None:
    for job in jobs:
        job.stop()
    for job in jobs:
        while not job.wait(0.2):  # short waits, so that Windows too hears a second Ctrl-C
            pass
