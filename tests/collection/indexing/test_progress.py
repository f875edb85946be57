"""What an indexer has left unfinished, and what may go on beside it."""

import shutil
import subprocess
import sys

import pytest

from asc_index import IndexLockedError
from asc_index.collection.describing.worker_pool import LocalRunner
from asc_index.collection.indexing.indexer import BuildOptions, Indexer


def stop(done, total):
    if done:
        raise KeyboardInterrupt


@pytest.mark.parametrize("small", ["other", "photos/part"])
def test_a_small_build_does_not_finish_a_stopped_one(index, build, photos, portraits, small):
    (folder := photos.parent / small).mkdir()
    shutil.copy(portraits["a0.png"], folder)
    with pytest.raises(KeyboardInterrupt):
        build(photos, progress=stop)
    build(folder)
    status = index.status()
    assert status.unfinished
    assert [root.path for root in status.roots if root.unfinished] == [str(photos)]
    build()
    assert (index.status().unfinished, len(index)) == (False, 3)


def test_an_indexer_keeps_its_workers_and_its_lease(index, photos, portraits):
    runner = LocalRunner(1)
    with Indexer(index.engine, lambda: index.profile, runner) as indexer:
        assert indexer.apply([photos], BuildOptions()).added == 2
        [worker] = runner._idle
        with pytest.raises(IndexLockedError, match="another build"):
            index.add(photos)
        new = shutil.copy(portraits["a0.png"], photos)
        assert indexer.apply([new], BuildOptions()).added == 1
        assert runner._idle == [worker]
        for name in ("b0.png", "c0.png"):
            shutil.copy(portraits[name], photos)
        with pytest.raises(KeyboardInterrupt):
            indexer.apply([], BuildOptions(progress=stop))
        indexer.apply([], BuildOptions())
    assert (len(index), runner._idle) == (5, [])


BUILDING = """
import sys, time
from asc_index import Index
with Index.open(sys.argv[1]) as index, index.engine.lease():
    print(flush=True)
    while True:
        index.engine.write(lambda writer: time.sleep(0.05))
"""


def test_every_edit_gets_its_turn_while_another_process_builds(grouped):
    index, people, face = grouped.index, grouped.people, grouped.face("a0.jpg")
    with subprocess.Popen([sys.executable, "-c", BUILDING, index.folder], stdout=-1) as other:
        try:
            other.stdout.readline()
            people.name(1, "A")
            index.correct(face, "smiling", True)
            index.mark("capped", {face: True})
            index.unteach("capped")
            people.erase_box(people.draw(grouped.photos / "a0.jpg", (300, 200, 90, 90)))
            people.import_typed(people.export_typed())
            people.group()
            people.redo(people.undo().edit)
            index.forget(person=2)
            assert other.poll() is None
        finally:
            other.kill()
    assert (len(people.history()), len(index)) == (9, 6)
