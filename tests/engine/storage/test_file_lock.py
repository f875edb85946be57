import math
import os
import time

import filelock
import pytest

from asc_index.engine.storage.file_lock import FileLock


def test_it_excludes_itself_and_the_lock_of_earlier_releases(tmp_path):
    path = tmp_path / "writer.lock"
    with FileLock(path, math.inf):
        with pytest.raises(TimeoutError):
            FileLock(path, time.monotonic() + 0.02)
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(path).acquire(timeout=0)
    with filelock.FileLock(path, timeout=0), pytest.raises(TimeoutError):
        FileLock(path, 0)
    FileLock(path, 0).release()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_forked_child_cannot_release_its_parents_lock(tmp_path):
    with FileLock(tmp_path / "writer.lock", 0) as lock:
        if not (child := os.fork()):
            try:
                lock.release()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        with pytest.raises(TimeoutError):
            FileLock(tmp_path / "writer.lock", 0)
