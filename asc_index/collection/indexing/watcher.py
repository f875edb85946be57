"""`Watcher`, which keeps an index up to date with its folders by itself."""

import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from asc_index.collection.catalog.catalog import reading
from asc_index.collection.catalog.records import Root
from asc_index.collection.indexing.events import Events
from asc_index.collection.indexing.indexer import BuildOptions, Indexer
from asc_index.collection.media.roots import holds_photos
from asc_index.collection.media.walk import relative_to
from asc_index.collection.report import BuildReport, Failure
from asc_index.engine import Engine
from asc_index.errors import AscIndexError, IndexLockedError, message_of

# All in seconds.
QUIET = 2.2  # after a path's last event; over the two by which a file's stamp is settled
LOOK_AGAIN = 5.0  # at a file that was not complete, in case no event follows
AFTER_FAILURE = 60.0
KEEP_WORKERS = 20.0
BETWEEN_ROOT_CHECKS = 2.0
BETWEEN_WALKS, BETWEEN_UNHEARD_WALKS = 900.0, 10.0
WALKS_PAUSE = 3600.0
_BETWEEN_CHECKS = 0.2
_WORDS_TURN = 2.0  # the pass for words runs so long, before it gives way to new photos
# The shares of a core, and of a disk's or a network's time, that walks which find nothing may take.
_OF_A_CORE, _OF_THE_TIME = 0.005, 0.05


@dataclass(frozen=True)
class WatchStatus:
    done: float = 0  # of the files that it is taking in; both are 0 while there are none
    total: int = 0
    stage: Literal["words"] | None = None  # the second pass, which `done` then counts
    trouble: str | None = None  # why it last failed, until it succeeds


class _GiveWayError(Exception):
    pass


class Watcher:
    """It holds no lock while it waits, and gives way to any build, repair or `forget --root`."""

    def __init__(self, engine: Engine, indexer: Indexer) -> None:
        self.status = WatchStatus()
        self._engine, self._indexer = engine, indexer
        self._own_folder = os.path.realpath(engine.folder)
        self._stop = threading.Event()
        # Each with the time at which it is due.
        self._changes: dict[str, float] = {}
        self._walks: dict[str, float] = {}
        self._next_root_check = self._next_check = self._no_walks_until = 0.0
        self._rest_at = math.inf
        # What has been told of, and is no news.
        self._failed: set[Failure] = set()
        self._offline: set[str] = set()

    def run(
        self,
        on_change: Callable[[BuildReport], object] = lambda report: None,
        on_trouble: Callable[[str], object] = lambda message: None,
    ) -> None:
        """Catch up, then take in changes until `stop`. What fails is told once, and tried again."""
        said: set[str] = set()

        def tell(message: str) -> None:
            if message not in said:
                said.add(message)
                on_trouble(message)

        with closing(Events(tell)) as events, closing(self._indexer):
            while not self._stop.is_set():
                try:
                    report = self._step(events)
                except Exception as error:  # a full disk, say: nobody is there to start it again
                    if not isinstance(error, AscIndexError | OSError | MemoryError):
                        traceback.print_exc()
                    self.status = WatchStatus(trouble=message_of(error))
                    tell(f"Changes cannot be taken in: {message_of(error)}")
                    self._indexer.close()
                    self._stop.wait(AFTER_FAILURE)
                else:
                    if report and self._keep_news(report):
                        said.clear()
                        on_change(report)

    def stop(self) -> None:
        """From any thread. What is finished stays, and the next run does the rest."""
        self._stop.set()

    def pause_walks(self, is_paused: bool) -> None:
        """A walk would take up at once the build that a user has just stopped."""
        self._no_walks_until = time.monotonic() + WALKS_PAUSE if is_paused else 0.0

    def _step(self, events: Events) -> BuildReport | None:
        if time.monotonic() >= self._next_root_check:
            with reading(self._engine) as catalog:
                roots = [root.path for root in catalog.all_roots()]
            missed = events.follow(roots)
            self._walks = {root: 0.0 if root in missed else self._walks[root] for root in roots}
            self._next_root_check = time.monotonic() + BETWEEN_ROOT_CHECKS
        self._put_off(events.wait(), QUIET)
        now = time.monotonic()
        walks = _due(self._walks) if now >= self._no_walks_until else []
        if walks or _due(self._changes):
            try:
                # The later changes go too, since one may be the other end of a move.
                return self._take_in(events, list(self._changes), walks)
            except (_GiveWayError, IndexLockedError):
                self.status = replace(self.status, done=0, total=0, stage=None)
        else:
            self.status = WatchStatus()
        if now >= self._rest_at:
            self._indexer.close()
            self._rest_at = math.inf
        return None

    def _take_in(self, events: Events, changes: list[str], walks: list[str]) -> BuildReport:
        """The paths stay due unless it comes to its end."""
        started, processor_before = time.monotonic(), time.thread_time()
        with self._engine.background_lease() as is_wanted:
            progress = partial(self._progress, is_wanted, bool(walks))
            words_progress = self._words_progress(events, partial(progress, stage="words"))
            options = BuildOptions(
                are_changes=True, progress=progress, words_progress=words_progress
            )
            try:
                report = self._indexer.apply(changes + walks, options)
            finally:
                if self.status.total or self._rest_at == math.inf:
                    self._rest_at = time.monotonic() + KEEP_WORKERS
        self.status = WatchStatus()
        self._changes = {path: due for path, due in self._changes.items() if due > started}
        self._put_off((path for path in report.waiting if path not in self._changes), LOOK_AGAIN)
        processor, elapsed = time.thread_time() - processor_before, time.monotonic() - started
        least = 0 if _has_changes(report) else max(processor / _OF_A_CORE, elapsed / _OF_THE_TIME)
        for root in walks:
            usual = BETWEEN_UNHEARD_WALKS if root in events.unheard else BETWEEN_WALKS
            self._walks[root] = time.monotonic() + max(usual, least)
        return report

    def _put_off(self, paths: Iterable[str], seconds: float) -> None:
        due = time.monotonic() + seconds
        # An index among the photos would hear each of its own commits.
        self._changes |= {p: due for p in paths if relative_to(p, self._own_folder) is None}

    def _progress(
        self,
        is_wanted: Callable[[], bool],
        is_walking: bool,
        done: float,
        total: int,
        stage: Literal["words"] | None = None,
    ) -> None:
        if total:
            self.status = WatchStatus(done, total, stage)
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + _BETWEEN_CHECKS
            if self._stop.is_set() or is_wanted() or (is_walking and now < self._no_walks_until):
                raise _GiveWayError

    def _words_progress(
        self, events: Events, progress: Callable[[float, int], None]
    ) -> Callable[[float, int], None]:
        """That pass may have hours of work left over, which the next one takes up."""
        began = listened = math.inf

        def in_turns(done: float, total: int) -> None:
            nonlocal began, listened
            progress(done, total)
            if not done:
                began = listened = time.monotonic()
            elif done < total and time.monotonic() > listened + _WORDS_TURN:
                self._put_off(events.wait(), QUIET)
                listened = time.monotonic()
                if any(began < due <= listened for due in self._changes.values()):
                    raise _GiveWayError

        return in_turns

    def _keep_news(self, report: BuildReport) -> bool:
        """Drop the troubles that were told before, and say whether anything is left."""
        report.failed = [each for each in report.failed if each not in self._failed]
        self._failed.update(report.failed)
        report.offline = [path for path in report.offline if path not in self._offline]
        self._offline = {p for p in self._offline if not holds_photos(Root(0, p))}
        self._offline.update(report.offline)
        return _has_changes(report) or bool(report.failed or report.offline)


def _has_changes(report: BuildReport) -> bool:
    files = report.added, report.updated, report.moved, report.missing, report.redated
    return any((*files, report.trashed, report.described, report.described_photos))


def _due(times: dict[str, float]) -> list[str]:
    now = time.monotonic()
    return [path for path, due in times.items() if due <= now]
