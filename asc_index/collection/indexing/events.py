"""What the operating system says has changed under the roots. It never says everything."""

import math
import os
import stat
import time
from collections.abc import Callable, Collection, Generator, Iterable

import psutil
import watchfiles
from watchfiles import Change

from asc_index.collection.location import is_on_network
from asc_index.collection.media.walk import relative_to
from asc_index.errors import message_of

STEP_SECONDS = 0.25
DEAF_SECONDS = 300.0  # after a failure, whose cause may well be there still

_Identity = tuple[int, ...]  # empty for a root that is not there
_Batches = Generator[set[tuple[Change, str]], None, None]
# The system's limit on watches, a folder that may not be read, or a name that is not UTF-8.
_FAILURES = OSError, RuntimeError, UnicodeError


class Events:
    """One listener for all the roots, since Linux allows a user only 128."""

    def __init__(self, on_trouble: Callable[[str], object]) -> None:
        self.unheard: set[str] = set()  # roots in which a change may send no event
        self._on_trouble = on_trouble
        self._batches: _Batches | None = None
        self._identities: dict[str, _Identity] = {}
        self._listened: object = None  # the folders and mounts, as they were when it began
        self._begin_again_at = math.inf

    def follow(self, roots: Collection[str]) -> set[str]:
        """Listen to these roots as they are now, and return those that need a walk.

        No event tells of a drive that is plugged in or out, so call it every few seconds.
        """
        before, now = self._identities, {root: _identity(root) for root in roots}
        folders = {root: now[root] for root in roots if os.path.isdir(root)}
        points = (mount.mountpoint for mount in psutil.disk_partitions(all=True))
        mounts = [point for point in points if any(relative_to(point, top) for top in folders)]
        if (folders, mounts) != self._listened or time.monotonic() >= self._begin_again_at:
            self._listen(folders, mounts)
            self._listened, before = (folders, mounts), {}
        self._identities = now
        return {root for root in roots if now[root] != before.get(root)}

    def wait(self) -> set[str]:
        """The paths at which something has happened since the last call. It takes a step or two."""
        if self._batches is None:
            time.sleep(STEP_SECONDS)
            return set()
        try:
            batch = next(self._batches)
        except _FAILURES as error:
            self._go_deaf(error, self._identities)
            self._identities = {}
            return set()
        if any(change is Change.deleted and path in self._identities for change, path in batch):
            self._listened = None  # a root that is made anew may have the same identity
        # Some systems call a folder modified when a file in it is, which has its own event.
        return {p for change, p in batch if change is not Change.modified or not os.path.isdir(p)}

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def _listen(self, folders: Collection[str], mounts: Iterable[str]) -> None:
        self.close()
        remote = list(filter(is_on_network, (*folders, *mounts)))
        self.unheard = {f for f in folders if any(relative_to(r, f) is not None for r in remote)}
        # Setting up lists each folder and stalls all threads, which over a network takes minutes.
        local = [folder for folder in folders if folder not in remote]
        for is_lenient in (False, True):
            try:
                self._batches = _listening(local, is_lenient) if local else None
            except _FAILURES as error:
                self._go_deaf(error, local)
            else:
                self._begin_again_at = math.inf
                return

    def _go_deaf(self, error: Exception, roots: Iterable[str]) -> None:
        self.close()
        self.unheard.update(roots)
        self._begin_again_at = time.monotonic() + DEAF_SECONDS
        self._on_trouble(
            f"The system will not report every change ({message_of(error)}), so the folders are "
            "looked through more often."
        )


def _listening(folders: Iterable[str], is_lenient: bool) -> _Batches:
    batches = watchfiles.watch(
        *folders,
        watch_filter=None,
        debounce=0,
        step=int(1000 * STEP_SECONDS),
        rust_timeout=1,
        yield_on_timeout=True,
        force_polling=False,  # its own would read every file's times thrice a second
        ignore_permission_denied=is_lenient,
    )
    next(batches)  # only from here on does it listen
    return batches


def _identity(root: str) -> _Identity:
    """It changes when another drive or folder takes a root's place, and with a lone file."""
    try:
        facts = os.stat(root)
    except OSError:
        return ()
    content = () if stat.S_ISDIR(facts.st_mode) else (facts.st_size, facts.st_mtime_ns)
    return facts.st_dev, facts.st_ino, *content
