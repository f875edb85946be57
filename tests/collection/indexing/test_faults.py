"""Real worker processes, and what can happen to them and to the build."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from kill_builds import kill_synthetic_builds
from synthetic_photos import SyntheticRunner, write_files

from asc_index import Index, IndexLockedError, StoreError
from asc_index.collection import location
from asc_index.collection.describing import worker_pool
from asc_index.collection.indexing import intake

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# The real worker, with stand-ins for a decoder that crashes or hangs and for a very large scan.
TROUBLED_WORKER = """
import os, time
from asc_index.collection.describing import task as describe
from asc_index.collection.describing import worker
from asc_index.pipeline.records import PhotoRecord

def run_task(pipeline, task, on_page):
    name = os.path.basename(task.path)
    if name.startswith("crash"):
        os._exit(9)
    if name.startswith("once") and not os.path.exists(task.path + ".died"):
        open(task.path + ".died", "w").close()
        os._exit(9)
    started = time.time()
    for _ in range(4 if name.startswith("pages") else 1):
        time.sleep({"hang": 99, "page": 0.5}.get(name[:4], 0.05))
        on_page()
    with open(task.path + ".span", "w") as span:
        print(started, time.time(), file=span)
    return describe.Described(PhotoRecord(((1, 1),), ()))

worker.run_task, worker.warm_up = run_task, lambda pipeline: None
worker._memory_for = lambda task: 3 << 30 if "large" in task.path else 0
worker.main()
"""


@pytest.fixture
def troubled(monkeypatch, tmp_path):
    monkeypatch.setattr(worker_pool._Worker, "command", (sys.executable, "-c", TROUBLED_WORKER))
    monkeypatch.setattr(worker_pool, "SECONDS_PER_MEGABYTE", 0)
    folder = tmp_path.resolve() / "troubled"
    folder.mkdir()

    def write(*names):
        for name in names:
            (folder / f"{name}.jpg").write_text(name)
        return folder

    return write


def workers():
    return [each for each in psutil.Process().children() if "worker" in " ".join(each.cmdline())]


def test_workers_give_the_same_faces_as_the_calling_process(index, photos, hopper):
    before = workers()
    assert index.add(photos, workers=2).added == 2
    assert workers() == before
    expected = index.pipeline.describe_photo(photos / "hopper.jpg").faces[0]
    [face] = index.file_status(photos / "hopper.jpg").faces
    assert face.box == expected.box
    assert index.get_vectors([face.face])[0] == pytest.approx(expected.vector, abs=1e-3)


def test_a_crash_or_hang_costs_that_file_only(index, troubled, monkeypatch):
    monkeypatch.setattr(worker_pool, "PAGE_SECONDS", 1.5)
    report = index.add(troubled("a", "crash", "hang", "once", "pages", "z"), workers=2)
    reasons = {os.path.basename(failure.path): failure.reason for failure in report.failed}
    assert list(reasons) == ["crash.jpg", "hang.jpg"]
    assert "crashed" in reasons["crash.jpg"]
    assert "seconds" in reasons["hang.jpg"]
    assert report.added == 4


def test_a_very_large_photo_is_read_alone(index, troubled):
    folder = troubled("a", "b", "large1", "large2", "m", "n", "o")
    assert index.add(folder, workers=3).added == 7
    spans = {path.name: [*map(float, path.read_text().split())] for path in folder.glob("*.span")}
    for name in ("large1.jpg.span", "large2.jpg.span"):
        start, end = spans.pop(name)
        assert all(other[1] <= start or end <= other[0] for other in spans.values())


def test_kills_at_random_moments_lose_nothing(tmp_path):
    assert kill_synthetic_builds(tmp_path, kills=5, files=400) >= 1


@posix_only
def test_ctrl_c_keeps_finished_work_and_leaves_no_process(index, tmp_path, orl_faces):
    for person, paths in orl_faces.items():
        shutil.copytree(paths[0].parent, tmp_path / "many" / person)
    script = (
        "from asc_index.collection.indexing import intake; intake.COMMIT_SECONDS = 0.05;"
        "from asc_index.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "build", tmp_path / "many", "--index", index.folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        while not len(index):
            assert build.poll() is None
            time.sleep(0.02)
        with pytest.raises(IndexLockedError):
            index.add(tmp_path / "many")
        children, committed = psutil.Process(build.pid).children(), len(index)
        build.send_signal(signal.SIGTERM)
        assert "Traceback" not in build.stderr.read()
    assert build.returncode != 0
    assert children
    assert not any(child.is_running() for child in children)
    assert committed <= len(index) < 390


@pytest.fixture
def synthetic(index, hopper, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "COMMIT_FILES", 25)
    write_files(tmp_path / "many", 400)
    return tmp_path / "many", SyntheticRunner(index.pipeline.describe_photo(hopper))


@posix_only
def test_a_full_disk_is_one_line_and_the_next_build_finishes(index, synthetic, tmp_path):
    folder, runner = synthetic
    (tmp_path / "runner").write_bytes(pickle.dumps(runner))
    limit = index.disk_size() + 1_000_000
    script = f"""
import pickle, resource, sys
from asc_index import Index, StoreError
from asc_index.collection.indexing import intake
intake.COMMIT_FILES = 25
runner = pickle.load(open({str(tmp_path / "runner")!r}, "rb"))
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    Index.open({str(index.folder)!r}).add({str(folder)!r}, runner=runner)
except StoreError as error:
    print(error)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert "full" in output
    assert 0 < len(index) < 400
    index.add(folder, runner=runner)
    assert len(index) == 400


def test_searches_and_backups_go_on_during_a_build(index, synthetic, tmp_path):
    folder, runner = synthetic
    index.add(folder / "0000" / "0000000.jpg", runner=runner)
    face = index.search(prefer={"bald": 1})[0].face
    searched, errors, stop = [], [], threading.Event()

    def search():
        try:
            while not stop.is_set():
                searched.append(face in [hit.face for hit in index.search(face=face)])
        except Exception as error:
            errors.append(error)

    def meddle(done, total):
        if done == 200 and not (tmp_path / "backup").exists():
            index.backup(tmp_path / "backup")
            index.forget(photo=folder / "0000" / "0000050.jpg")
            with pytest.raises(IndexLockedError):
                index.add(folder)

    searcher = threading.Thread(target=search)
    searcher.start()
    try:
        index.add(folder, runner=runner, progress=meddle)
    finally:
        stop.set()
        searcher.join()
    assert (errors, set(searched), len(index)) == ([], {True}, 399)
    with Index.open(tmp_path / "backup") as backup:
        assert backup.check() == []
        assert 100 < len(backup) < 400


def test_check_finds_a_broken_cross_reference(photos, new_runner, tmp_path):
    with Index.create(tmp_path / "broken.asc", "lop") as index:
        index.add(photos, runner=new_runner())
        face = index.search(prefer={"bald": 1})[0].face
        index.engine.write(lambda writer: writer.remove([face]))
        assert index.check() == [f"face {face} has lost its description"]


def test_a_network_file_system_is_refused(tmp_path, monkeypatch):
    mount = psutil.disk_partitions(all=True)[0]
    mounts = [
        mount._replace(mountpoint=str(tmp_path.resolve() / "share"), fstype="nfs4"),
        mount._replace(mountpoint=tmp_path.anchor, fstype="ext4"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(StoreError, match="network file system"):
        Index.create(tmp_path / "share" / "faces.asc", "lop")
    assert not (tmp_path / "share").exists()
    assert not location.is_on_network(tmp_path / "share2" / "faces.asc")
