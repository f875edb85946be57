"""An index's locks: one for the length of a commit, and leases for the length of a build."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar

from asc_index.engine.storage.file_lock import FileLock
from asc_index.errors import IndexLockedError, StoreError

LOCK_FILES = ("writer.lock", "queue.lock", "build.lock", "watch.lock")
WRITER, _QUEUE, _LEASE, _BACKGROUND = LOCK_FILES
# Most commits take milliseconds, but one may write a million faces anew.
COMMIT_PATIENCE = 600.0
_LEASE_PATIENCE = 0.25  # a watcher takes the lease for an instant, to learn whether it is free


def _acquire(path: Path, deadline: float, refusal: str) -> FileLock:
    try:
        return FileLock(path, deadline)
    except TimeoutError:
        raise IndexLockedError(f"{refusal}: wait for it to finish") from None
    except OSError as error:
        raise StoreError(f"cannot write to {path.parent}: {error.strerror}") from error


def _holding(path: Path, patience: float) -> FileLock:
    return _acquire(path, time.monotonic() + patience, f"another build of {path.parent} is running")


@contextlib.contextmanager
def lease(folder: Path) -> Iterator[None]:
    """Held by one thread of one process, and refused to others. It stops no commit.

    It waits for the holder of the background lease to give way.
    """
    with (
        _holding(folder / _LEASE, _LEASE_PATIENCE),
        _holding(folder / _BACKGROUND, COMMIT_PATIENCE),
    ):
        yield


@contextlib.contextmanager
def background_lease(folder: Path) -> Iterator[Callable[[], bool]]:
    """For a build that nobody waits for. It must end soon after the yielded function says so."""

    def is_wanted() -> bool:
        with contextlib.suppress(IndexLockedError), _holding(folder / _LEASE, 0):
            return False
        return True

    with contextlib.ExitStack() as stack:
        with _holding(folder / _LEASE, 0):
            stack.enter_context(_holding(folder / _BACKGROUND, 0))
        yield is_wanted


class WriterLock:
    """One process at a time may write to a folder. Within it, threads take turns."""

    _locks: ClassVar["weakref.WeakValueDictionary[str, WriterLock]"] = weakref.WeakValueDictionary()
    _guard = threading.Lock()

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._refusal = f"another process is writing to {folder}"
        self._file: FileLock | None = None
        self._disown()

    def _disown(self) -> None:
        self.turn = threading.RLock()
        self.switching = threading.Lock()  # for engines that follow the pointer
        self._counting = threading.Lock()
        self._holders = 0

    @classmethod
    def of(cls, folder: Path) -> "WriterLock":
        real = os.path.realpath(folder)
        with cls._guard:
            return cls._locks.setdefault(real, cls(Path(real)))

    @classmethod
    def disown_all(cls) -> None:
        """A forked child has neither its parent's locks, nor the threads that held them."""
        cls._guard = threading.Lock()
        for lock in cls._locks.values():
            lock._disown()

    @contextlib.contextmanager
    def held(self, patience: float | None = None) -> Iterator[bool]:
        """Hold the lock, waiting so many seconds for it. True if it is new to this process."""
        patience = COMMIT_PATIENCE if patience is None else patience
        deadline = time.monotonic() + patience
        if not self._counting.acquire(timeout=patience):
            raise IndexLockedError(f"{self._refusal}: wait for it to finish")
        try:
            if fresh := not self._holders:
                self._file = self._wait_in_queue(deadline)
            self._holders += 1
        finally:
            self._counting.release()
        process = os.getpid()
        try:
            yield fresh
        finally:
            with self._counting:
                if os.getpid() == process:
                    self._holders -= 1
                    if not self._holders and self._file:
                        self._file.release()

    def _wait_in_queue(self, deadline: float) -> FileLock:
        """Who waits holds the queue, so a process that commits without a pause cannot go first."""
        with _acquire(self._folder / _QUEUE, deadline, self._refusal):
            return _acquire(self._folder / WRITER, deadline, self._refusal)
