"""Real events from the system, with the watcher's waits cut short."""

import itertools
import os
import shutil
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack

import psutil
import pytest
from PIL import Image

from asc_index import IndexLockedError
from asc_index.collection.indexing import events, indexer, watcher
from asc_index.collection.indexing.touched import touched_subtrees

_ages = itertools.count(1_000_000_000)


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def settle(path):
    """As a copy that keeps its times ends, so that nobody waits for the clock."""
    os.utime(path, (age := next(_ages), age))
    return path


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    return settle(target)


@pytest.fixture
def watching(index, build, photos, new_runner, monkeypatch):
    """Starts a watcher on `photos`, and returns it once it has caught up."""
    for name in ("QUIET", "LOOK_AGAIN", "AFTER_FAILURE", "BETWEEN_ROOT_CHECKS"):
        monkeypatch.setattr(watcher, name, 0.2)
    monkeypatch.setattr(events, "STEP_SECONDS", 0.02)
    for path in photos.iterdir():
        settle(path)
    build(photos)
    applied, apply = [], indexer.Indexer.apply

    def counted(self, paths, options):
        report = apply(self, paths, options)
        applied.extend([report] * options.are_changes)
        return report

    monkeypatch.setattr(indexer.Indexer, "apply", counted)
    with ExitStack() as stack:

        def start(**options):
            started = index.watcher(**options or {"runner": new_runner()})
            started.reports, started.troubles, started.applied = [], [], applied
            told = started.reports.append, started.troubles.append
            (thread := threading.Thread(target=started.run, args=told)).start()
            stack.callback(thread.join)
            stack.callback(started.stop)
            until(lambda: applied)
            return started

        yield start


def test_it_takes_in_new_changed_moved_and_deleted_files(
    index, watching, photos, portraits, found, face_in, edit
):
    early = put(portraits["a0.png"], photos / "while it was off.png")
    reports = watching().reports
    assert str(early) in found()
    index.people.name_faces(face := face_in(photos / "hopper.jpg"), "Grace")

    new = put(portraits["pair.jpg"], photos / "2024/june/pair.jpg")
    until(lambda: "Grace" in [each.person for each in index.file_status(new).faces])

    (photos / "hopper.jpg").rename(moved := photos / "2024/grace.jpg")
    until(lambda: str(moved) in found())
    (photos / "2024").rename(photos / "renamed")
    until(lambda: sum(each.moved for each in reports) == 3)
    moved = photos / "renamed/grace.jpg"
    assert face_in(moved) == face
    assert index.status().missing == 0

    edit(moved, "shrunk")
    settle(moved)
    until(lambda: reports[-1].updated)
    assert index.face(face).confirmed

    early.unlink()
    shutil.rmtree(photos / "renamed")
    until(lambda: found() == [str(photos / "collins.jpg")])
    assert until(lambda: not index.status().unfinished)


def test_a_new_sidecar_dates_its_photo(index, watching, photos):
    watching()
    (sidecar := photos / "hopper.jpg.json").write_text(
        '{"photoTakenTime": {"timestamp": "456000000"}}'
    )
    settle(sidecar)
    assert until(lambda: index.file_status(photos / "hopper.jpg").taken).startswith("1984-06")


def test_it_waits_for_a_copy_that_has_stalled(index, watching, photos, portraits, found):
    started, data = watching(), portraits["pair.jpg"].read_bytes()
    with open(path := photos / "pair.jpg", "wb", buffering=0) as file:
        file.write(data[: len(data) // 2])
        until(lambda: any(str(path) in each.waiting for each in started.applied))
        os.utime(path, (time.time() - 5,) * 2)  # long enough for it to be tried
        other = put(portraits["a0.png"], photos / "other.png")
        until(lambda: str(other) in found())
        assert index.file_status(path).state == "new"
        file.write(data[len(data) // 2 :])
    until(lambda: len(index.file_status(path).faces) == 2)
    assert not any(each.failed or each.updated for each in started.reports)


def test_a_broken_file_is_told_of_once(index, watching, photos, portraits):
    reports = watching().reports
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff no")
    settle(photos / "broken.jpg")
    until(lambda: reports)
    put(portraits["a0.png"], photos / "a0.png")
    until(lambda: reports[-1].added)
    assert [len(each.failed) for each in reports] == [1, 0]


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_is_offline_and_is_heard_again(
    index, watching, photos, portraits, found, leaves_mount_point
):
    reports, before = watching().reports, found()
    away = photos.rename(photos.with_name("away"))
    if leaves_mount_point:
        photos.mkdir()
    assert until(lambda: reports)[0].offline == [str(photos)]
    assert found() == before
    put(portraits["a0.png"], away / "meanwhile.png")
    if leaves_mount_point:
        photos.rmdir()
    away.rename(photos)
    until(lambda: len(found()) == 3)
    put(portraits["a1.png"], photos / "afterwards.png")
    until(lambda: len(found()) == 4)
    assert not any(each.missing for each in reports)


def test_it_follows_the_folders_that_are_added_and_forgotten(
    index, watching, build, photos, portraits, found, tmp_path
):
    watching()
    other = put(portraits["a0.png"], tmp_path.resolve() / "other/a0.png").parent
    build(other)
    assert index.repair().faults == []
    index.forget(root=photos)
    put(portraits["b0.png"], photos / "b0.png")
    put(portraits["a1.png"], other / "a1.png")
    until(lambda: str(other / "a1.png") in found())
    assert found() == [str(other / "a0.png"), str(other / "a1.png")]


class NeverDone:
    def start(self, pipeline):
        return 4

    def submit(self, task):
        return Future()

    def close(self):
        pass


def test_a_busy_watcher_gives_way_to_a_build(index, watching, build, photos, portraits):
    started = watching(runner=NeverDone())
    put(portraits["a0.png"], photos / "a0.png")
    until(lambda: started.status.total)
    assert build().added == 1
    with index.engine.lease(), pytest.raises(IndexLockedError), index.engine.background_lease():
        pass
    assert started.troubles == []


def test_walks_find_what_sends_no_event_unless_they_are_paused(
    watching, photos, portraits, found, monkeypatch
):
    monkeypatch.setattr(events, "is_on_network", lambda folder: True)
    monkeypatch.setattr(watcher, "BETWEEN_UNHEARD_WALKS", 0.05)
    for share in ("_OF_A_CORE", "_OF_THE_TIME"):
        monkeypatch.setattr(watcher, share, 1)
    (started := watching()).pause_walks(True)
    time.sleep(0.3)
    put(portraits["a0.png"], photos / "a0.png")
    time.sleep(0.6)
    assert len(found()) == 2
    started.pause_walks(False)
    until(lambda: len(found()) == 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not UTF-8")
def test_a_name_that_ends_the_events_is_still_taken_in(watching, photos, portraits, found):
    started = watching()
    odd = put(portraits["a0.png"], photos / os.fsdecode(b"caf\xe9.png"))
    until(lambda: str(odd) in found())
    assert "looked through more often" in started.troubles[0]


def test_new_photos_go_before_the_words_that_are_left_over(
    index, watching, build, photos, portraits, found, new_runner, colours, monkeypatch
):
    started, describe, hurry = (
        watching(workers=1, runner=new_runner()),
        colours.describe,
        threading.Event(),
    )
    for number in range(60):
        Image.new("RGB", (40, 40), (number, 9, 9)).save(path := photos.parent / f"{number}.png")
        settle(path)
    build(words=True)
    monkeypatch.setattr(watcher, "_WORDS_TURN", 0.05)
    monkeypatch.setattr(colours, "describe", lambda heads: (hurry.wait(0.5), describe(heads))[1])
    for path in photos.parent.glob("*.png"):
        path.rename(photos / path.name)
    until(lambda: started.status.stage == "words" and started.status.total > 30)
    new = put(portraits["a0.png"], photos / "new.png")
    until(lambda: str(new) in found())
    assert index.status().described_photos < 60
    hurry.set()
    until(lambda: not index.status().unfinished)
    assert (index.status().described_photos, index.status().described) == (63, 3)


def test_it_outlives_a_failure(index, watching, photos, portraits, found, monkeypatch):
    def full_disk(change):
        raise OSError("No space left on device")

    started = watching()
    with monkeypatch.context() as patch:
        patch.setattr(index.engine, "write", full_disk)
        put(portraits["a0.png"], photos / "a0.png")
        assert until(lambda: started.status.trouble) == "No space left on device"
    until(lambda: len(found()) == 3 and not started.status.trouble)
    assert len(started.troubles) == 1


def test_its_workers_step_back_and_end_when_it_is_idle(
    watching, photos, portraits, found, monkeypatch
):
    monkeypatch.setattr(watcher, "KEEP_WORKERS", 1)
    monkeypatch.setattr("asc_index.collection.describing.worker_pool._URGENT_TASKS", 1)
    others = set(psutil.Process().children())
    watching(workers=1)
    put(portraits["a0.png"], photos / "a0.png")
    [worker] = until(lambda: set(psutil.Process().children()) - others)
    until(lambda: worker.nice() != psutil.Process().nice() or worker.nice() in range(5, 20))
    until(lambda: len(found()) == 3 and not worker.is_running())


def test_changed_paths_touch_only_what_a_walk_would_reach(
    index, build, photos, portraits, tmp_path
):
    for name in ("a/1.png", "a/b/2.png", "a/gone/deep/3.png", "@eaDir/4.png", "private/5.png"):
        put(portraits["a0.png"], photos / name)
    drive = put(portraits["a1.png"], tmp_path / "drive/6.png").parent
    (photos / "drive").symlink_to(drive)
    (photos / "loop").symlink_to(photos / "a")
    build(photos, exclude=["private"])
    shutil.rmtree(photos / "a/gone")

    def touched(*names):
        with index.catalog() as catalog:
            subtrees = touched_subtrees(catalog, [photos / name for name in names])
        return [each.start.decode() + ("/*" if each.is_shallow else "/**") for each in subtrees]

    assert touched("hopper.jpg", "a/1.png", "a/1.png.tmp") == ["/*", "a/*"]
    assert touched("a/b", "a/b/2.png", "a/1.png") == ["a/*", "a/b/**"]
    assert touched("a/gone") == touched("a/gone/deep/3.png", "a/b/2.png") == ["a/**"]
    assert touched("@eaDir", "@eaDir/4.png", "private/5.png", "../elsewhere.png") == []
    assert touched("loop/1.png", "drive/6.png") == ["a/*", "drive/*"]
    (drive / "6.png").unlink()  # as if it were unplugged
    assert touched("drive/6.png") == ["/**"]


def test_a_drive_inside_a_folder_is_offline_while_its_mount_point_is_empty(
    index, build, photos, portraits, found, monkeypatch
):
    path, mounted = put(portraits["a0.png"], photos / "drive/2024/a0.png"), [b"drive"]
    monkeypatch.setattr("asc_index.collection.indexing.discover.mounts_under", lambda top: mounted)
    build(photos)
    mounted.clear()
    shutil.rmtree(path.parent)
    for _ in range(2):
        assert build(prune=True).offline == [str(photos / "drive")]
        assert str(path) in found()
    (photos / "drive").rmdir()
    assert build().gone == [str(path)]


def test_a_move_that_is_seen_in_two_halves_leaves_nothing_gone(index, build, photos, tmp_path):
    build(photos)
    on_its_way = (photos / "hopper.jpg").rename(tmp_path / "hopper.jpg")
    assert build().missing == 1
    on_its_way.rename(photos / "grace.jpg")
    assert (build().moved, index.status().gone) == (1, ())
