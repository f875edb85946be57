"""One build: walk the roots, describe what is new, and commit as it goes."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from asc_index.collection.build import orphans
from asc_index.collection.build.carry_over import is_current, predecessors, versions_of
from asc_index.collection.build.commit import Recorder, orientation_of, paired_photo
from asc_index.collection.build.describe import Described, Outcome, Runner, Task
from asc_index.collection.build.discover import Candidate, Discovery
from asc_index.collection.build.hashes import (
    CHANGED_WHILE_READ,
    Content,
    Unreadable,
    identify,
    with_metadata,
)
from asc_index.collection.build.report import BuildReport
from asc_index.collection.build.roots import Scope, emptied_roots
from asc_index.collection.catalog.records import FOLDER_KEY_SIZE, NO_PHOTO, Root
from asc_index.collection.catalog.tables import UNFINISHED, Catalog, reading
from asc_index.collection.profile import Profile
from asc_index.engine import Engine, Writer
from asc_index.pipeline.records import PhotoRecord
from asc_index.progress import Progress

COMMIT_SECONDS = 2.0
COMMIT_FILES = 1000
_HEARTBEAT_SECONDS = 0.25
_SOUGHT_AT_ONCE = 64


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
        self._again: list[Candidate] | None = None  # None in the second pass: there is no third
        self._new_photos: set[bytes] | None = None  # None if no earlier photo can have become one
        self._vanished: set[bytes] = set()
        self._troubled: set[bytes] = set()  # folders with a file that is not done
        self._emptied: list[str] = []
        self._rehearsed: list[Callable[[Recorder], None]] = []
        self._last_commit = time.monotonic()
        self._done = self._total = 0

    def run(self, scopes: Sequence[Scope]) -> BuildReport:
        with reading(self._engine) as catalog:
            stored = dict(catalog.roots.items())
            was_cut_short = UNFINISHED in catalog.meta
            is_due = was_cut_short or self._options.prune or not catalog.census.is_stored
            self._new_photos = set() if len(catalog.faces) else None
        roots = stored | {scope.root.number: scope.root for scope in scopes}
        self._report.excluded = sorted({glob for scope in scopes for glob in scope.root.exclude})

        found = Discovery(
            self._engine, self._profile.epoch, self._options.retry_failed, roots.values()
        )
        with closing(found), closing(self._runner):
            for scope in scopes:
                if not scope.offline:
                    part = scope._replace(root=roots[scope.root.number])
                    roots[scope.root.number] = found.look_at(part, self._show_progress)
            self._report.include(found.report)
            self._total, self._vanished = found.candidate_count, found.vanished
            if is_due or found.candidate_count or found.absent or found.compared or roots != stored:
                self._commit(partial(_start, roots=list(roots.values())))
                self._take_in(file for file in found.candidates() if not file.jpeg)
                self._take_in(file for file in found.candidates() if file.jpeg)
                # What is gone comes last, as a file that seems gone may have moved.
                for start in range(0, len(found.absent), COMMIT_FILES):
                    batch = found.absent[start : start + COMMIT_FILES]
                    self._commit(partial(Recorder.record_absent, keys=batch))
                if not self._options.dry_run:
                    self._seek_orphans(was_cut_short)
                self._commit(partial(self._finish, found))
        if self._options.dry_run:
            self._rehearse()
        offline = [scope.path for scope in scopes if scope.offline] + self._report.offline
        self._report.offline = [path for path in offline if path not in self._emptied]
        with reading(self._engine) as catalog:
            self._report.unplaced = orphans.unplaced_faces(catalog)
        return self._report

    def _take_in(self, files: Iterable[Candidate]) -> None:
        again: list[Candidate] = []
        self._again = again
        self._pass_through(files)
        self._again = None
        self._total += len(again)
        self._pass_through(again)

    def _pass_through(self, files: Iterable[Candidate]) -> None:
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
        epoch, path, known = self._profile.epoch, file.location, file.known
        content = Content(known.stamp, known.photo) if known else identify(path, epoch)
        if isinstance(content.photo, bytes):
            content = with_metadata(content, path, file.sidecars)
        if not isinstance(photo := content.photo, bytes):
            return _Job(file, content, None)
        if photo not in self._tasks:
            with reading(self._engine) as catalog:
                orientation = orientation_of(catalog, photo, file.key, content.metadata)
                if (
                    is_current(catalog.photos.get(photo), epoch, orientation)
                    or not catalog.takes(photo)
                    or paired_photo(catalog, file, content.metadata, b"")
                ):
                    return _Job(file, content, None)
                before = catalog.files.get(file.key)
                earlier = predecessors(catalog, photo, before.photo if before else NO_PHOTO)
                versions = versions_of(catalog, [photo, *earlier])
            self._tasks[photo] = self._submit(Task(path, photo, versions, orientation=orientation))
        return _Job(file, content, self._tasks[photo])

    def _submit(self, task: Task) -> Future[Outcome]:
        if self._options.dry_run:
            skipped: Future[Outcome] = Future()
            skipped.set_result(Described(PhotoRecord((), ()), task.orientation))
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
        else:
            self._troubled.update(file.key[:FOLDER_KEY_SIZE] for file in postponed)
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
        if isinstance(content.photo, Unreadable) and not content.photo.lasting:
            self._troubled.add(job.file.key[:FOLDER_KEY_SIZE])
        return recorder.record(job.file, content, outcome)

    def _seek_orphans(self, was_cut_short: bool) -> None:
        """Look for the annotated faces of photos that are gone, in the photos that are there."""
        with reading(self._engine) as catalog:
            new = self._new_photos or set()
            if was_cut_short and orphans.annotated_orphans(catalog):
                new = set(catalog.photos.keys())  # what that build added is not known
            guesses = orphans.likely_successors(catalog, new)
        for attempt in range(orphans.MOST_CANDIDATES):
            sought = defaultdict(list)
            with reading(self._engine) as catalog:
                for orphan, photos in guesses.items():
                    entry = catalog.photos.get(orphan)
                    if photos[attempt:] and entry and any(map(catalog.is_annotated, entry.faces)):
                        sought[photos[attempt]].append(orphan)
            self._total += len(sought)
            pairs = list(sought.items())
            for start in range(0, len(pairs), _SOUGHT_AT_ONCE):
                self._seek_in(dict(pairs[start : start + _SOUGHT_AT_ONCE]))

    def _seek_in(self, sought: dict[bytes, list[bytes]]) -> None:
        tasks = []
        with reading(self._engine) as catalog:
            for photo, earlier in sought.items():
                versions, entry = versions_of(catalog, [photo, *earlier]), catalog.photos[photo]
                for path in catalog.paths_of(photo)[:1]:
                    tasks.append(Task(path, photo, versions, orientation=entry.orientation))
        outcomes = {task.photo: self._submit(task) for task in tasks}
        while wait(outcomes.values(), _HEARTBEAT_SECONDS).not_done:
            self._show_progress()
        self._done += len(sought)

        def adopt(recorder: Recorder) -> None:
            for photo, future in outcomes.items():
                if isinstance(outcome := future.result(), Described):
                    recorder.adopt(photo, outcome, sought[photo], photo in (self._new_photos or ()))

        self._commit(adopt)

    def _finish(self, found: Discovery, recorder: Recorder) -> None:
        catalog = recorder.catalog
        recorder.finish(found.absent)
        if self._options.prune:
            recorder.prune(found.absent + found.still_missing)
        for root in emptied_roots(catalog):
            recorder.drop_root(root.number)
            self._emptied.append(root.path)
        found.note_folders(catalog, self._troubled)
        catalog.meta.discard(UNFINISHED)

    def _commit(self, change: Callable[[Recorder], None]) -> None:
        if self._options.dry_run:
            self._rehearsed.append(change)
            return
        recorder = self._engine.write(lambda writer: self._apply(writer, [change]))
        self._report.include(recorder.report)
        if self._new_photos is not None:
            self._new_photos |= recorder.new_photos
        self._engine.maintain()

    def _apply(self, writer: Writer, changes: list[Callable[[Recorder], None]]) -> Recorder:
        recorder = Recorder(Catalog(writer), self._profile.epoch, self._vanished)
        for change in changes:
            change(recorder)
        recorder.store.flush()
        return recorder

    def _rehearse(self) -> None:
        """Count a dry run by making all of its changes in a transaction that is never committed."""

        def count_and_roll_back(writer: Writer) -> None:
            self._report.include(self._apply(writer, self._rehearsed).report)
            raise _RollBackError

        with suppress(_RollBackError):
            self._engine.write(count_and_roll_back)
        self._report.faceless = 0  # nothing was described


def _start(recorder: Recorder, roots: Iterable[Root]) -> None:
    recorder.catalog.meta[UNFINISHED] = True
    for root in roots:
        recorder.catalog.roots[root.number] = root
