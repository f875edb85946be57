"""The operating system's lock on a file, which ends with the process that holds it.

The `filelock` package takes the same lock. But it is too slow to import at the start, and a fork
while another thread imports it later leaves the child waiting for that import for ever.
"""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Self

_POLL_SECONDS = 0.005

if sys.platform == "win32":
    import msvcrt

    _Taken = PermissionError

    def _set_lock(descriptor: int, is_held: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    _Taken = BlockingIOError

    def _set_lock(descriptor: int, is_held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if is_held else fcntl.LOCK_UN)


_open_locks: set["FileLock"] = set()


class FileLock:
    """Held from its making, which raises TimeoutError at the `time.monotonic` deadline."""

    def __init__(self, path: Path, deadline: float) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        _open_locks.add(self)
        try:
            while not self._take():
                if time.monotonic() >= deadline:
                    raise TimeoutError
                time.sleep(_POLL_SECONDS)
        except BaseException:
            self._close()
            raise

    def _take(self) -> bool:
        with contextlib.suppress(_Taken):
            _set_lock(self._descriptor, True)
            return True
        return False

    def release(self) -> None:
        if self in _open_locks:
            _set_lock(self._descriptor, False)
            self._close()

    def _close(self) -> None:
        _open_locks.remove(self)
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def close_inherited_locks() -> None:
    """In a forked child, which must neither release its parent's locks nor keep them alive."""
    for lock in list(_open_locks):
        lock._close()
