"""The server's watcher, on a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import suppress

from asc_index.collection.index import Index
from asc_index.collection.indexing.watcher import Watcher, WatchStatus
from asc_index.collection.report import BuildReport
from asc_index.errors import AscIndexError, StoreError
from asc_index.machine import usable_cores

_FIRST_RUN_SECONDS = 1.0


class Watching:
    """It begins when it is started and there is an index."""

    def __init__(self, opened: Callable[[], Index | None], workers: int | None) -> None:
        self._opened = opened
        self._workers = workers or max(usable_cores() - 1, 1)  # a core is left to searches
        self._watcher: Watcher | None = None
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._are_walks_paused = False

    @property
    def status(self) -> WatchStatus | None:
        """None if the server does not watch."""
        if self._thread is None:
            return None
        return self._watcher.status if self._watcher else WatchStatus()

    def start(
        self,
        warm: threading.Event,
        on_change: Callable[[BuildReport], object],
        on_trouble: Callable[[str], object],
    ) -> None:
        def run() -> None:
            warm.wait()
            if (index := self._await_index()) is None:
                return
            try:
                index.engine.require_writable()
            except StoreError as error:
                self._thread = None
                on_trouble(f"The folders are not watched: {error}")
                return
            self._watcher = index.watcher(workers=self._workers)
            self._watcher.pause_walks(self._are_walks_paused)
            if not self._stop.is_set():
                self._watcher.run(on_change, on_trouble)

        self._thread = threading.Thread(target=run, name="asc-index-watch", daemon=True)
        self._thread.start()

    def pause_walks(self, is_paused: bool) -> None:
        self._are_walks_paused = is_paused
        if self._watcher:
            self._watcher.pause_walks(is_paused)

    def stop(self) -> None:
        self._stop.set()
        if self._watcher:
            self._watcher.stop()
            while self._thread and self._thread.is_alive():
                self._thread.join(0.2)  # short waits, so that Windows too hears a second Ctrl-C

    def _await_index(self) -> Index | None:
        while not self._stop.is_set():
            with suppress(AscIndexError, OSError):  # the page says what is wrong with it
                if (index := self._opened()) is not None:
                    return index
            self._stop.wait(_FIRST_RUN_SECONDS)
        return None
