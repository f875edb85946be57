"""One build: scan the roots, describe what is new, and commit as it goes."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from asc_index.collection.build.carry_over import annotated_boxes, is_current
from asc_index.collection.build.commit import Recorder
from asc_index.collection.build.describe import Described, Outcome, Runner, Task
from asc_index.collection.build.discover import Candidate, Discovery
from asc_index.collection.build.hashes import CHANGED_WHILE_READ, Content, Unreadable, identify
from asc_index.collection.build.report import BuildReport
from asc_index.collection.build.roots import Scope, emptied_roots
from asc_index.collection.catalog.records import NO_PHOTO, Root, file_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.profile import Profile
from asc_index.engine import Engine, Writer
from asc_index.pipeline.records import PhotoRecord

Progress = Callable[[int, int], None]

COMMIT_SECONDS = 2.0
COMMIT_FILES = 1000
_HEARTBEAT_SECONDS = 0.25


@dataclass(frozen=True)
class BuildOptions:
    prune: bool = False
    dry_run: bool = False
    retry_failed: bool = False
    progress: Progress | None = None
    upgrade: bool = False


class _Job(NamedTuple):
    file: Candidate
    content: Content
    outcome: Future[Outcome] | None  # None if the content needs no describing


class _RollBackError(Exception):
    pass


class Build:
    """Files are recorded in the order of the walk, so the result does not depend on timing."""

    def __init__(
        self, engine: Engine, profile: Profile, runner: Runner, options: BuildOptions
    ) -> None:
        self._engine = engine
        self._profile = profile
        self._runner = runner
        self._options = options
        self._report = BuildReport()
        self._window = 0  # tasks to keep in flight; 0 until the runner is needed
        self._running: deque[_Job] = deque()
        self._finished: list[_Job] = []
        self._tasks: dict[bytes, Future[Outcome]] = {}  # uncommitted, so that copies share one
        self._again: list[Candidate] | None = []  # None in the second pass: there is no third
        self._rehearsed: list[Callable[[Recorder], None]] = []
        self._last_commit = time.monotonic()
        self._done = self._total = 0

    def run(self, scopes: Sequence[Scope]) -> BuildReport:
        with self._engine.read() as reader:
            stored = dict(Catalog(reader).roots.items())
        roots = stored | {scope.root.number: scope.root for scope in scopes}
        if roots != stored:
            self._commit(lambda recorder: _store_roots(recorder.catalog, roots.values()))
        self._report.offline = [scope.path for scope in scopes if scope.offline]
        self._report.excluded = sorted({glob for scope in scopes for glob in scope.root.exclude})

        root_paths = [root.path for root in roots.values()]
        discovery = Discovery(
            self._engine, self._profile.epoch, self._options.retry_failed, root_paths
        )
        with closing(discovery), closing(self._runner):
            for scope in scopes:
                if not scope.offline:
                    discovery.look_at(scope, self._show_progress)
            self._report.include(discovery.report)
            self._total = discovery.candidate_count
            self._take_in(discovery.candidates())
            again, self._again = self._again or [], None
            self._total += len(again)
            self._take_in(again)
        self._sweep(discovery.absent)
        if self._options.dry_run:
            self._rehearse()
        return self._report

    def _take_in(self, files: Iterable[Candidate]) -> None:
        try:
            for file in files:
                self._running.append(self._begin(file))
                self._collect(leave=self._window)
            self._collect(leave=0)
        except BaseException:
            # What is finished is kept, but a second failure must not hide the first.
            with suppress(Exception):
                self._commit_finished()
            raise
        self._commit_finished()

    def _begin(self, file: Candidate) -> _Job:
        epoch = self._profile.epoch
        content = identify(file.location, epoch)
        photo = content.photo
        if not isinstance(photo, bytes):
            return _Job(file, content, None)
        if photo not in self._tasks:
            with self._engine.read() as reader:
                catalog = Catalog(reader)
                if is_current(catalog.photos.get(photo), epoch) or not catalog.takes(photo):
                    return _Job(file, content, None)
                before = catalog.files.get(file_key(file.root.number, file.path))
                boxes = annotated_boxes(catalog, photo, before.photo if before else NO_PHOTO)
            self._tasks[photo] = self._submit(Task(file.location, photo, boxes))
        return _Job(file, content, self._tasks[photo])

    def _submit(self, task: Task) -> Future[Outcome]:
        if self._options.dry_run:
            skipped: Future[Outcome] = Future()
            skipped.set_result(Described(PhotoRecord((), ())))
            return skipped
        if not self._window:
            self._profile.pipeline.check_ready()
            self._window = self._runner.start(self._profile.pipeline)
        return self._runner.submit(task)

    def _collect(self, leave: int) -> None:
        """Take the finished jobs off the front, waiting until at most `leave` are running."""
        while self._running:
            outcome = self._running[0].outcome
            if outcome is None or outcome.done():
                if outcome is not None:
                    outcome.result()  # raises if the runner itself has failed
                self._finished.append(self._running.popleft())
                self._done += 1
            elif len(self._running) > leave:
                wait([outcome], _HEARTBEAT_SECONDS)
            else:
                return
            self._show_progress()
            is_due = time.monotonic() - self._last_commit > COMMIT_SECONDS
            if is_due or len(self._finished) >= COMMIT_FILES:
                self._commit_finished()

    def _show_progress(self) -> None:
        if self._options.progress:
            self._options.progress(self._done, self._total)

    def _commit_finished(self) -> None:
        jobs, self._finished = self._finished, []
        self._last_commit = time.monotonic()
        if not jobs:
            return
        postponed: list[Candidate] = []

        def record(recorder: Recorder) -> None:
            postponed[:] = [job.file for job in jobs if not self._record(recorder, job)]

        self._commit(record)
        if self._again is not None:
            self._again += postponed
        for job in jobs:
            if isinstance(job.content.photo, bytes):
                self._tasks.pop(job.content.photo, None)

    def _record(self, recorder: Recorder, job: _Job) -> bool:
        """Returns False for a file to be tried once more at the end."""
        outcome = job.outcome.result() if job.outcome else None
        content = job.content
        if isinstance(outcome, Unreadable):
            content, outcome = content._replace(photo=outcome), None
        if content.photo == CHANGED_WHILE_READ and self._again is not None:
            return False
        return recorder.record(job.file, content, outcome)

    def _sweep(self, absent: list[bytes]) -> None:
        """Record what is gone. This comes last, as a file that seems gone may have moved."""
        prune = self._options.prune
        for start in range(0, len(absent), COMMIT_FILES):
            batch = absent[start : start + COMMIT_FILES]
            self._commit(partial(Recorder.record_absent, keys=batch, prune=prune))
        if prune:
            self._commit(Recorder.prune_photos)
        with self._engine.read() as reader:
            emptied = emptied_roots(Catalog(reader))
        for root in emptied:
            self._commit(partial(Recorder.drop_root, root=root.number))
            self._report.offline = [path for path in self._report.offline if path != root.path]

    def _commit(self, change: Callable[[Recorder], None]) -> None:
        if self._options.dry_run:
            self._rehearsed.append(change)
            return
        self._report.include(self._engine.write(lambda writer: self._apply(writer, [change])))
        self._engine.maintain()

    def _apply(self, writer: Writer, changes: list[Callable[[Recorder], None]]) -> BuildReport:
        recorder = Recorder(Catalog(writer), self._profile.epoch)
        for change in changes:
            change(recorder)
        recorder.store.flush()
        return recorder.report

    def _rehearse(self) -> None:
        """Count a dry run by making all of its changes in a transaction that is never committed."""

        def count_and_roll_back(writer: Writer) -> None:
            self._report.include(self._apply(writer, self._rehearsed))
            raise _RollBackError

        with suppress(_RollBackError):
            self._engine.write(count_and_roll_back)
        self._report.faceless = 0  # nothing was described


def _store_roots(catalog: Catalog, roots: Iterable[Root]) -> None:
    for root in roots:
        catalog.roots[root.number] = root
