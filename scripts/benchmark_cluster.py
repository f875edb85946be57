"""Builds and searches on a real Dask scheduler and workers on loopback, against local ones.

    python scripts/benchmark_cluster.py speed PHOTOS [--photos 1000] [--rounds 3]
    python scripts/benchmark_cluster.py kills PHOTOS [--photos 300]
    python scripts/benchmark_cluster.py shards PHOTOS [--photos 1000] [--queries 200]
    python scripts/benchmark_cluster.py writer PHOTOS [--photos 20000]

Each takes a seeded sample of the JPEGs under PHOTOS, and fails if a result differs.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from kill_builds import contents
from loopback_cluster import (
    TROUBLED_READERS,
    LoopbackCluster,
    UnsharedRunner,
    family,
    kill,
    wait_until,
)
from synthetic_photos import SyntheticRunner, write_files

from asc_index import Index
from asc_index.cluster import DaskRunner, ShardedIndex
from asc_index.machine import usable_cores

SHARDS = 4
RANKINGS_COMPARED = 50
IMPATIENT = "worker_pool.PAGE_SECONDS, worker_pool.SECONDS_PER_MEGABYTE = 3, 0\n"


class Bench:
    def __init__(self, options, top):
        self.options, self.top = options, top
        self.photos = top / "photos"
        self._indexes = 0

    def sample_photos(self, count):
        everything = sorted(Path(self.options.folder).rglob("*.jpg"))
        sample = random.Random(0).sample(everything, min(count, len(everything)))
        self.photos.mkdir()
        return [shutil.copy2(path, self.photos / f"{n:05}.jpg") for n, path in enumerate(sample)]

    def new_index(self, shard=None):
        self._indexes += 1
        folder = self.top / f"{self._indexes}.asc"
        Index.create(folder, self.options.preset, models=self.options.models, shard=shard).close()
        return folder

    def command(self, index, *options):
        build = [sys.executable, "-m", "asc_index", "build", self.photos, "--json"]
        return [*build, "--index", index, *options]

    def build(self, index, *options):
        return json.loads(subprocess.check_output(self.command(index, *options)))

    @contextmanager
    def cluster(self, workers, settings=None, **options):
        with LoopbackCluster(tempfile.mkdtemp(dir=self.top), environment=settings) as cluster:
            cluster.start_scheduler()
            cluster.workers = [cluster.start_worker(**options) for _ in range(workers)]
            cluster.await_workers(*cluster.workers)
            yield cluster


def require_same(folder, reference):
    """The same faces, boxes, vectors and attributes, and the same top 100 for some of them."""
    faces = contents(reference)
    assert contents(folder) == faces, "the faces differ from a local build's"
    with Index.open(folder) as one, Index.open(reference) as other:
        assert len(one) == len(faces) and one.check() == []
        for face in sorted(faces)[:RANKINGS_COMPARED]:
            assert one.search(face=face, top=100) == other.search(face=face, top=100)
    return len(faces)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def speed(bench):
    """Whole commands, start-up included. Each has a fresh cluster; a local one has none."""
    count, cores = len(bench.sample_photos(bench.options.photos or 1000)), usable_cores()
    reference = bench.new_index()
    bench.build(reference)  # and this fills the caches of kernels and files

    def timed(index, command, **options):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        seconds = time.perf_counter() - started
        require_same(index, reference)
        return seconds

    def locally(index):
        return timed(index, bench.command(index))

    def on_cluster(index, workers, shared=True):
        with bench.cluster(workers, threads=cores // workers, nanny=True) as cluster:
            command = bench.command(index, "--scheduler", cluster.address)
            if not shared:
                command = [sys.executable, __file__, "--unshared", cluster.address, index]
            before = cpu_seconds(family(cluster.scheduler))
            seconds = timed(index, command, cwd=None if shared else bench.photos)
            scheduling.append((cpu_seconds(family(cluster.scheduler)) - before) / count)
            return seconds

    ways = {
        "local": locally,
        f"1 worker of {cores} threads": lambda index: on_cluster(index, 1),
        f"{cores} workers of 1 thread": lambda index: on_cluster(index, cores),
        f"{cores} workers, no shared files": lambda index: on_cluster(index, cores, shared=False),
    }
    times, scheduling = {name: [] for name in ways}, []
    for _ in range(bench.options.rounds):
        for name, way in ways.items():
            times[name].append(way(bench.new_index()))
    print(f"{count} photos, {len(contents(reference))} faces; all builds gave the same results")
    for name, seconds in times.items():
        median = statistics.median(seconds)
        share = statistics.median(times["local"]) / median
        each = " ".join(f"{value:.1f}" for value in seconds)
        print(f"{name:30} {count / median:6.1f} photos/s  {share:4.0%} of local  (s: {each})")
    print(f"scheduler: {1e3 * min(scheduling):.2f} to {1e3 * max(scheduling):.2f} CPU ms a photo")


def build_unshared(address, folder):
    with Index.open(folder) as index:
        index.add(".", runner=UnsharedRunner(DaskRunner(address)))


def kills(bench):
    paths = bench.sample_photos(bench.options.photos or 300)
    reference = bench.new_index()
    bench.build(reference)

    def interrupted(cluster, strike):
        """Build, and call `strike` after the first commit. Returns the index and the ending."""
        index = bench.new_index()
        command = bench.command(index, "--scheduler", cluster.address)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as build, Index.open(index) as opened:
            wait_until(lambda: len(opened) or build.poll() is not None, "the first commit")
            committed, started = len(opened), time.monotonic()
            strike(build)
            said = build.communicate()[1].splitlines()
        assert committed < len(contents(reference)), "struck too late: use more photos"
        seconds = time.monotonic() - started
        print(f"  struck at {committed} faces; exit {build.returncode} after {seconds:.1f} s")
        print("".join(f"  said: {line}\n" for line in said), end="")
        return index, build.returncode

    strikes = {
        "is killed": kill,
        "is told to stop": subprocess.Popen.terminate,
        "freezes (with Dask's worker-ttl cut to 10 s)": lambda worker: family(worker)[0].suspend(),
    }
    with bench.cluster(1, {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "10s"}) as cluster:
        for fate, strike in strikes.items():
            print(f"A worker {fate}")
            cluster.await_workers(victim := cluster.start_worker())
            index, status = interrupted(cluster, lambda build, s=strike, v=victim: s(v))
            assert status == 0
            print(f"  no rerun: the same {require_same(index, reference)} faces")

        print("The writer is killed")
        index, status = interrupted(cluster, kill)
        bench.build(index, "--scheduler", cluster.address)
        print(f"  one rerun: the same {require_same(index, reference)} faces")

        print("The scheduler is killed and restarted")
        index, status = interrupted(cluster, lambda build: kill(cluster.scheduler))
        assert status == 1
        cluster.start_scheduler().start_worker(threads=2)
        report = bench.build(index, "--scheduler", cluster.address)
        print(
            f"  one rerun added {report['added']}: the same {require_same(index, reference)} faces"
        )

    print("One file crashes its reader, and one hangs it (with the limit cut to 3 s)")
    for name in ("crash.jpg", "hang.jpg"):
        (bench.photos / name).write_bytes(Path(paths[0]).read_bytes() + name.encode())
    with bench.cluster(2, preload=TROUBLED_READERS + IMPATIENT) as cluster:
        index = bench.new_index()
        failed = bench.build(index, "--scheduler", cluster.address)["failed"]
        assert all(worker.poll() is None for worker in cluster.workers)
    assert sorted(Path(each["path"]).name for each in failed) == ["crash.jpg", "hang.jpg"]
    for each in failed:
        print(f"  {Path(each['path']).name}: {each['reason']}")
    print(f"  no worker lost: the same {require_same(index, reference)} faces")


def shards(bench):
    """Each of four workers holds one shard. Queries are photos, expanded as by default."""
    paths = bench.sample_photos(bench.options.photos or 1000)
    whole = bench.new_index()
    bench.build(whole)
    folders = [bench.new_index((number, SHARDS)) for number in range(SHARDS)]
    print("photos in each shard:", [bench.build(folder)["added"] for folder in folders])
    rules = [{}, {"require": {"smiling": True}}, {"prefer": {"eyeglasses": 1}}, {"expand": False}]
    with bench.cluster(0) as cluster, Index.open(whole) as index:
        index.search(face=min(contents(whole)))  # or four workers would compile the same kernels
        shards = [{"ASC_INDEX": str(each)} for each in folders]
        workers = [cluster.start_worker(nanny=True, environment=each) for each in shards]
        cluster.await_workers(*workers)
        paths = [path for path in paths if index.file_status(path).faces][: bench.options.queries]
        with ShardedIndex(cluster.address, models=bench.options.models) as sharded:
            same, gap = 0, 0.0
            for number, path in enumerate(paths):
                options = {"exact": True, "top": 10, **rules[number % len(rules)]}
                hits, expected = sharded.search(path, **options).hits, index.search(path, **options)
                same += [hit.face for hit in hits] == [hit.face for hit in expected]
                for one, other in zip(hits, expected, strict=True):
                    gap = max(gap, abs(one.score - other.score), abs(one.chance - other.chance))
            print(
                f"the same top 10 for {same} of {len(paths)}; scores and chances within {gap:.0e}"
            )
            faces = [index.file_status(path).faces[0].face for path in paths[:50]]
            for name, search in (("one index", index.search), ("four shards", sharded.search)):
                seconds = []
                for face in faces:
                    started = time.perf_counter()
                    search(face=face, top=10)
                    seconds.append(time.perf_counter() - started)
                print(f"{name}: {1e3 * statistics.median(seconds):.1f} ms a search by face")
    assert same == len(paths)


def writer(bench):
    """What one writer can commit, when describing costs nothing."""
    count = bench.options.photos or 20_000
    [template] = bench.sample_photos(1)
    write_files(bench.top / "synthetic", count)
    with Index.open(bench.new_index()) as index:
        runner, empty = SyntheticRunner(index.pipeline.describe_photo(template)), index.disk_size()
        started = time.perf_counter()
        index.add(bench.top / "synthetic", runner=runner)
        rate = count / (time.perf_counter() - started)
        size = (index.disk_size() - empty) / len(index)
    print(f"{count} photos of one face: {rate:.0f} a second, {size:.0f} bytes each on disk")


def main():
    if sys.argv[1:2] == ["--unshared"]:
        return build_unshared(*sys.argv[2:])
    parts = {part.__name__: part for part in (speed, kills, shards, writer)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", metavar="PHOTOS")
    parser.add_argument("--photos", type=int, help="how many to use")
    parser.add_argument("--preset", default="lop", choices=["lop", "resnet", "sface"])
    parser.add_argument("--models", help="the folder of the networks' files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--queries", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        parts[options.part](Bench(options, Path(top).resolve()))


if __name__ == "__main__":
    main()
