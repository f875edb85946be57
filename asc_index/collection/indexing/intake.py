"""Describe files as the workers have room, and commit them as they finish."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from asc_index.collection.catalog.catalog import reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import FOLDER_KEY_SIZE, NO_PHOTO
from asc_index.collection.catalog.stamps import NO_STAMP, is_settled
from asc_index.collection.describing.described import Described, Version
from asc_index.collection.describing.task import Advance, Outcome, Task
from asc_index.collection.indexing.commits import Commits
from asc_index.collection.indexing.crew import Crew
from asc_index.collection.indexing.discover import ChangedFile
from asc_index.collection.indexing.recorder import Recorder, agreed_orientation, paired_photo
from asc_index.collection.lifecycle.carry_over import (
    has_new_survivors,
    is_current,
    predecessors,
    versions_of,
)
from asc_index.collection.media.files import (
    CHANGED_WHILE_READ,
    Content,
    Unreadable,
    content_of,
    with_metadata,
)
from asc_index.pipeline.records import PhotoRecord
from asc_index.progress import Progress

COMMIT_SECONDS = 2.0
COMMIT_FILES = 1000
HEARTBEAT_SECONDS = 0.25
STALL_SECONDS = 20.0  # for so long, a file that cannot be read may be a copy that has stalled


@dataclass
class Tally:
    """How far a run is, in files."""

    progress: Progress
    done: int = 0
    total: int = 0

    def show(self, begun: float = 0) -> None:
        """`begun` is how much has been read of the videos that are not done."""
        self.progress(self.done + begun, self.total)


class _Work(NamedTuple):
    outcome: Future[Outcome]
    versions: tuple[Version, ...]
    advance: Advance


class _Job(NamedTuple):
    file: ChangedFile
    content: Content
    work: _Work | None = None  # None if the content needs no describing


class Intake:
    """Files are recorded in the order of the walk, so the result does not depend on timing."""

    def __init__(
        self, commits: Commits, workers: Crew, profile: Profile, tally: Tally, waits: bool
    ) -> None:
        """With `waits`, a file that may still be being copied is only listed as waiting."""
        self._waits = waits
        self._commits, self._workers, self._profile, self._tally = commits, workers, profile, tally
        self._running: deque[_Job] = deque()
        self._finished: list[_Job] = []
        self._work: dict[bytes, _Work] = {}  # uncommitted, so that copies share one
        self._last_commit = time.monotonic()
        self.troubled: set[bytes] = set()  # folders with a file that is not done

    def take_in(self, files: Iterable[ChangedFile]) -> None:
        """A file that changes meanwhile, or of which the user says something, gets a second go."""
        again: list[ChangedFile] = []
        self._pass_through(files, None if self._commits.dry_run else again)
        self._tally.total += len(again)
        self._pass_through(again, None)

    def _pass_through(self, files: Iterable[ChangedFile], again: list[ChangedFile] | None) -> None:
        try:
            for file in files:
                self._running.append(self._begin(file))
                self._collect(self._workers.window, again)
            self._collect(0, again)
        except BaseException:
            # What is finished is kept, but a second failure must not hide the first.
            with suppress(Exception):
                self._commit_finished(again)
            raise
        self._commit_finished(again)

    def _begin(self, file: ChangedFile) -> _Job:
        epoch, path, known = self._profile.epoch, file.location, file.known
        content = (
            Content(known.stamp, known.photo) if known else content_of(path, epoch, self._show)
        )
        if isinstance(content.photo, bytes):
            content = with_metadata(content, path, file.sidecars)
        if content.video and not content.may_be_motion:
            file = file._replace(jpeg=b"")
        if not isinstance(photo := content.photo, bytes) or content.is_trashed:
            return _Job(file, content)
        if photo not in self._work:
            with reading(self._commits.engine) as catalog:
                orientation = agreed_orientation(catalog, photo, file.key, content.metadata)
                if (
                    is_current(catalog.photos.get(photo), epoch, orientation)
                    or not catalog.takes(photo)
                    or paired_photo(catalog, file, content, b"")
                ):
                    return _Job(file, content)
                before = catalog.files.get(file.key)
                earlier = predecessors(catalog, photo, before.photo if before else NO_PHOTO)
                versions = versions_of(catalog, [photo, *earlier])
            stamp = NO_STAMP if known else content.stamp  # a known file has not been hashed
            task = Task(path, photo, versions, None, orientation, stamp)
            self._work[photo] = _Work(self._submit(task), versions, task.advance)
        return _Job(file, content, self._work[photo])

    def _submit(self, task: Task) -> Future[Outcome]:
        if not self._commits.dry_run:
            return self._workers.submit(self._profile, task)
        skipped: Future[Outcome] = Future()
        skipped.set_result(Described(PhotoRecord((), ()), task.orientation))
        return skipped

    def _collect(self, leave: int, again: list[ChangedFile] | None) -> None:
        """Take the finished jobs off the front, waiting until at most `leave` are running."""
        while self._running:
            work = self._running[0].work
            if work is None or work.outcome.done():
                if work is not None:
                    work.outcome.result()  # raises if the runner itself has failed
                self._finished.append(self._running.popleft())
                self._tally.done += 1
            elif len(self._running) > leave:
                wait([work.outcome], HEARTBEAT_SECONDS)
            else:
                return
            self._show()
            is_due = time.monotonic() - self._last_commit > COMMIT_SECONDS
            if is_due or len(self._finished) >= COMMIT_FILES:
                self._commit_finished(again)

    def _show(self) -> None:
        videos = (job.work for job in self._running if job.content.video)
        self._tally.show(sum(min(each.advance.share, 0.99) for each in videos if each))

    def _commit_finished(self, again: list[ChangedFile] | None) -> None:
        jobs, self._finished = self._finished, []
        self._last_commit = time.monotonic()
        if not jobs:
            return
        postponed: list[ChangedFile] = []

        def record(recorder: Recorder) -> None:
            may_wait = again is not None
            postponed[:] = [job.file for job in jobs if not self._record(recorder, job, may_wait)]

        self._commits.commit(record)
        if again is not None:
            again += postponed
        else:
            self.troubled.update(file.key[:FOLDER_KEY_SIZE] for file in postponed)
        for job in jobs:
            if isinstance(job.content.photo, bytes):
                self._work.pop(job.content.photo, None)

    def _record(self, recorder: Recorder, job: _Job, may_wait: bool) -> bool:
        """Returns False for a file to be tried once more at the end."""
        file, content, work = job
        outcome = work.outcome.result() if work else None
        if isinstance(outcome, Unreadable):
            content, outcome = content._replace(photo=outcome), None
        if self._waits and _may_be_incomplete(content):
            recorder.report.waiting.append(file.location)
            self.troubled.add(file.key[:FOLDER_KEY_SIZE])
            return True
        if may_wait and content.photo == CHANGED_WHILE_READ:
            return False
        if (
            may_wait
            and work
            and work.versions
            and outcome
            and isinstance(photo := content.photo, bytes)
        ):
            catalog = recorder.catalog
            is_stored = is_current(catalog.photos.get(photo), catalog.epoch, outcome.orientation)
            if not is_stored and has_new_survivors(catalog, work.versions):
                return False
        if isinstance(content.photo, Unreadable) and not content.photo.lasting:
            self.troubled.add(file.key[:FOLDER_KEY_SIZE])
        return recorder.record(file, content, outcome)


def _may_be_incomplete(content: Content) -> bool:
    if not (isinstance(content.photo, Unreadable) and content.photo.lasting):
        return content.photo == CHANGED_WHILE_READ
    return content.stamp == NO_STAMP or not is_settled(content.stamp, STALL_SECONDS)
