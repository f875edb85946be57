import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

from asc_index import ClusterError, Index
from asc_index.cluster import DaskRunner
from asc_index.cluster.connection import Connection
from asc_index.collection.describing.task import Task, run_task
from asc_index.collection.media.files import content_of
from asc_index.machine import usable_cores
from scripts.loopback_cluster import LoopbackCluster, UnsharedRunner, family, kill, wait_until
from tests.films import write_story


@pytest.fixture
def index(tmp_path):
    with Index.create(tmp_path / "faces.asc", "lop") as created:
        yield created
        assert created.check() == []


def assert_same_faces(one, other):
    ranked, scores = one.rank(prefer={"smiling": 1})
    assert ranked.size > 15
    np.testing.assert_array_equal((ranked, scores), other.rank(prefer={"smiling": 1}))
    np.testing.assert_array_equal(one.get_vectors(ranked), other.get_vectors(ranked))
    assert all(one.face(face) == other.face(face) for face in ranked.tolist())


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_video_is_read_on_a_worker(cluster, index, tmp_path, is_shared):
    (folder := tmp_path / "films").mkdir()
    write_story(folder / "story.mp4")
    runner = DaskRunner(cluster.address)
    assert index.add(folder, runner=runner if is_shared else UnsharedRunner(runner)).faces == 4
    assert sorted(face.start for face in index.faces()) == [0, 2.5, 8.5, 8.5]


def setups(cluster):
    logs = (worker.log.read_text().splitlines() for worker in cluster.workers)
    return [[line for line in log if line.startswith("set up")] for log in logs]


def test_a_build_equals_a_local_one_and_leaves_nothing_running(cluster, index, whole, photos):
    before = [len(lines) for lines in setups(cluster)]
    assert index.add(photos, runner=DaskRunner(cluster.address)) == whole.report
    assert [Path(failure.path).name for failure in whole.report.failed] == ["cut.jpg"]
    assert_same_faces(index, whole)
    assert [len(lines) for lines in setups(cluster)] == [count + 1 for count in before]
    wait_until(lambda: all(len(family(each)) == 1 for each in cluster.workers), "readers to end")


def test_the_scheduler_needs_none_of_this_package(cluster):
    connection = Connection(cluster.address, 30, None)
    try:
        assert connection.wait(connection.compute(usable_cores))[1] == usable_cores()
    finally:
        connection.close()
    with Client(cluster.address, set_as_default=False) as client:
        modules = client.run_on_scheduler(lambda: list(sys.modules))
    assert "distributed" in modules and "asc_index" not in modules


def test_a_worker_is_sent_what_it_cannot_see_or_sees_differently(
    cluster, index, whole, photos, monkeypatch
):
    for home in cluster.homes:
        shutil.copy(photos / "collins.png", home / "a0.png")
    monkeypatch.chdir(photos)
    runner = UnsharedRunner(DaskRunner(cluster.address, bytes_in_flight=30_000))
    assert index.add(photos, runner=runner) == whole.report
    assert_same_faces(index, whole)


def test_a_file_that_crashes_its_reader_costs_only_itself(cluster, index, photos, tmp_path):
    names = {"a0.png": "a.png", "b0.png": "crash.png", "c0.png": "d.png"}
    paths = [shutil.copy(photos / old, tmp_path.resolve() / new) for old, new in names.items()]
    report = index.add(paths, runner=DaskRunner(cluster.address))
    assert report.added == 2
    assert [(Path(each.path).name, "crashed" in each.reason) for each in report.failed] == [
        ("crash.png", True)
    ]
    assert all(worker.poll() is None for worker in cluster.workers)


def test_a_worker_that_lacks_the_device_is_named(cluster, index, photos):
    with pytest.raises(ClusterError, match=r"the worker tcp.* no device 'abacus'"):
        index.add(photos, runner=DaskRunner(cluster.address), device="abacus")


def test_the_network_is_sent_to_workers_that_lack_it(cluster, photos, dlib_models, tmp_path):
    with Index.create(tmp_path / "faces.asc", "resnet", models=dlib_models) as index:
        pipeline = index.pipeline
    path = str(photos / "hopper.jpg")
    task = Task(path, content_of(path, 0).photo)
    runner = DaskRunner(cluster.address)
    try:
        runner.start(pipeline)
        [remote] = runner.submit(task).result().record.faces
        runner.close()
        runner.start(pipeline)
    finally:
        runner.close()
    [local] = run_task(pipeline, task).record.faces
    np.testing.assert_array_equal(remote.vector, local.vector)
    for *_, first, second in setups(cluster):
        assert " 0 " not in first and " 0 " in second


def test_a_build_outlives_its_workers_and_a_rerun_outlives_the_scheduler(
    index, whole, photos, tmp_path
):
    with LoopbackCluster(tmp_path / "cluster") as cluster:
        cluster.start_scheduler()
        with pytest.raises(ClusterError, match=r"no worker for 0\.5 seconds.*dask worker"):
            index.add(photos, runner=DaskRunner(cluster.address, timeout=0.5))

        notes = []

        def start_a_worker_when_none_is_left(line):
            notes.append(line)
            if line.startswith("Waiting"):
                cluster.start_worker()

        def kill_the_first_worker_as_it_reads():
            wait_until(lambda: len(cluster.processes) > 1, "the first worker")
            wait_until(lambda: len(family(cluster.processes[1])) > 1, "its reader")
            kill(cluster.processes[1])

        def kill_the_scheduler_at_the_first_photo(done, total):
            if done:
                kill(cluster.scheduler)

        killer = threading.Thread(target=kill_the_first_worker_as_it_reads)
        killer.start()
        runner = DaskRunner(cluster.address, notify=start_a_worker_when_none_is_left)
        with pytest.raises(ClusterError, match=r"scheduler .* stopped answering.*build again"):
            index.add(photos, runner=runner, progress=kill_the_scheduler_at_the_first_photo)
        killer.join()
        assert [line.split()[0] for line in notes] == ["Waiting", "The", "Waiting"]
        assert 0 < len(index) < len(whole)

        cluster.start_scheduler()
        report = index.add(photos, runner=runner)
    assert report.failed == whole.report.failed
    assert_same_faces(index, whole)
