from concurrent.futures import Future

import pytest
from PIL import Image

from asc_index import Index
from asc_index.collection.describing.task import run_task
from scripts.loopback_cluster import TROUBLED_READERS, LoopbackCluster

NOTING_MODELS = """
from functools import partial
from asc_index.cluster import remote_tasks

def noting(set_up, build, threads, settings, models, device, files):
    print("set up with", len(files), "fetched files", flush=True)
    set_up(build, threads, settings, models, device, files)

def dask_setup(worker):
    remote_tasks.set_up = partial(noting, remote_tasks.set_up)
"""


@pytest.fixture(scope="package")
def photos(tmp_path_factory, astronaut, hopper, orl_faces):
    """Three photos each of five ORL people, two portraits, copies, a blank and a cut file."""
    folder = tmp_path_factory.mktemp("photos").resolve()
    people = [paths for paths in orl_faces.values() if len(paths) >= 3][:5]
    for person, paths in zip("abcde", people, strict=True):
        for number in range(3):
            Image.open(paths[number]).save(folder / f"{person}{number}.png")
    Image.open(astronaut).crop((100, 0, 356, 300)).save(folder / "collins.png")
    Image.open(hopper).resize((256, 300)).save(folder / "hopper.jpg")
    Image.new("RGB", (120, 90), "teal").save(folder / "blank.png")
    (folder / "copy.jpg").write_bytes((folder / "hopper.jpg").read_bytes())
    for number in range(5):  # other bytes for the same picture, so their scores tie
        (folder / f"twin{number}.jpg").write_bytes(
            (folder / "hopper.jpg").read_bytes() + b"x" * (number + 1)
        )
    (folder / "cut.jpg").write_bytes((folder / "hopper.jpg").read_bytes()[:2000])
    return folder


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers, each with its own working folder, so that a relative path differs by worker."""
    with LoopbackCluster(tmp_path_factory.mktemp("cluster")) as running:
        running.start_scheduler()
        running.homes = [running.folder / name for name in ("first", "second")]
        running.workers = []
        for home in running.homes:
            home.mkdir()
            own = {"ASC_INDEX": "own.asc", "ASC_INDEX_CACHE": str(home / "cache")}
            preload = TROUBLED_READERS + NOTING_MODELS
            running.workers.append(running.start_worker(preload=preload, cwd=home, environment=own))
        running.await_workers(*running.workers)
        yield running


@pytest.fixture(scope="package")
def remembered():
    """Describes each photo once, in this process, for all the indexes that need it."""
    outcomes = {}

    class RememberingRunner:
        def start(self, pipeline):
            self.pipeline = pipeline
            return 1

        def submit(self, task):
            if task.photo not in outcomes:
                outcomes[task.photo] = Future()
                outcomes[task.photo].set_result(run_task(self.pipeline, task))
            return outcomes[task.photo]

        def close(self):
            pass

    return RememberingRunner()


@pytest.fixture(scope="package")
def whole(tmp_path_factory, photos, remembered):
    """The photos as a local build indexes them."""
    with Index.create(tmp_path_factory.mktemp("whole") / "faces.asc", "lop") as index:
        index.report = index.add(photos, runner=remembered)
        yield index
