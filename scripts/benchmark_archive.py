"""A large archive: memory while building and searching, and the cost of upkeep.

    python scripts/benchmark_archive.py [--files 100000] [--keep DIR] [--only PART...]

Memory is what the processes hold privately. Pages of the index's memory map are left out: they
are the system's file cache.
"""

import argparse
import io
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from PIL import Image
from PIL.ExifTags import IFD, Base
from synthetic_photos import fill_index, write_files

from asc_index import Index, samples
from asc_index.collection.describing.task import Task, run_task
from asc_index.collection.media.files import content_of, with_metadata

SEARCHES = 100_000
ONE_FACE_IN = 100


def private_megabytes(process):
    memory = process.memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6


class MemoryLog:
    """A progress callback that keeps the peak of each fifth of a job, workers included."""

    def __init__(self):
        self.peaks = [0.0] * 5
        self._process = psutil.Process()

    def __call__(self, done, total):
        if total and done % max(total // 200, 1) == 0:
            family = [self._process, *self._process.children(recursive=True)]
            fifth = min(5 * done // total, 4)
            self.peaks[fifth] = max(self.peaks[fifth], sum(map(private_megabytes, family)))

    def show(self, label, started):
        peaks = ", ".join(f"{peak:.0f}" for peak in self.peaks)
        print(f"{label}: {time.monotonic() - started:.0f} s; MB by fifth: {peaks}", flush=True)


def jpeg(picture, **options):
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", **options)
    return buffer.getvalue()


def build_with_workers(top, files):
    """Real workers and real decoding. The pictures are tiny, and few show a face."""
    face = jpeg(Image.open(samples.hopper()).resize((128, 150)))
    blank = jpeg(Image.new("RGB", (24, 24), "grey"))
    write_files(top / "tiny", files, lambda number: blank if number % ONE_FACE_IN else face)
    log, started = MemoryLog(), time.monotonic()
    with Index.create(top / "tiny.asc", "lop") as index:
        report = index.add(top / "tiny", progress=log)
    assert (report.added, report.faces) == (files, -(-files // ONE_FACE_IN))
    log.show(f"{files:,} small photos through the workers", started)


def build_with_faces(top, files):
    log, started = MemoryLog(), time.monotonic()
    with Index.create(top / "big.asc", "lop") as index:
        assert fill_index(index, top / "photos", files, samples.hopper(), log).faces == files
        log.show(f"{files:,} synthetic faces into the store", started)
        print(f"  {index.disk_size() / files:,.0f} bytes a face on disk")


def search_many_times(top, _):
    log, started = MemoryLog(), time.monotonic()
    with Index.open(top / "big.asc") as index:
        with index.engine.read() as reader:
            faces = reader.ids().tolist()
        for done, face in enumerate(random.Random(0).choices(faces, k=SEARCHES)):
            assert index.search(face=face, top=5, expand=done % 10 == 0)
            log(done, SEARCHES)
    log.show(f"{SEARCHES:,} searches", started)


def walk_and_stat(folder):
    with os.scandir(folder) as entries:
        for entry in entries:
            entry.stat()
            if entry.is_dir():
                walk_and_stat(entry.path)


def seconds(job, clock=time.perf_counter):
    started = clock()
    job()
    return clock() - started


def rescan(top, files):
    photos, folder = top / "photos", top / "big.asc"

    def build():
        with Index.open(folder) as index:
            assert index.add(photos).unchanged == files

    command = [sys.executable, "-m", "asc_index", "build", photos, "--index", folder]
    jobs = {
        "walk and stat": lambda: walk_and_stat(photos),
        "Index.open and add": build,
        "the whole command": lambda: subprocess.run(command, check=True, capture_output=True),
    }
    build()  # files that were hashed within moments of being written are hashed once more
    rounds = [[seconds(job) for job in jobs.values()] for _ in range(5)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for label, median in zip(jobs, medians, strict=True):
        print(f"{label}: {median:.2f} s, {median / medians[0]:.2f} times the walk")


def status(top, _):
    with Index.open(top / "big.asc") as index:
        first, *later = (seconds(index.status) for _ in range(21))
    print(f"status: {1000 * statistics.median(later):.1f} ms; {1000 * first:.0f} ms the first time")


def forget(top, _):
    with tempfile.TemporaryDirectory() as scratch:
        with Index.open(top / "big.asc") as index:
            index.backup(scratch)
        with Index.open(scratch) as index:
            with index.engine.read() as reader:
                faces = reader.ids().tolist()
            for chosen in (faces[:1], faces[1:1001]):
                taken = seconds(partial(index.forget, face=chosen))
                print(f"forget {len(chosen):,} faces: {taken:.1f} s")


def metadata(top, _):
    """Processor time for a small photo with one face, where the headers weigh most."""
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.DateTimeOriginal: "1984:06:01 12:30:05"}
    tags[IFD.GPSInfo] = {1: "N", 2: (38, 53, 0), 3: "W", 4: (77, 2, 0)}
    top.mkdir(parents=True, exist_ok=True)
    (top / "dated.jpg").write_bytes(jpeg(Image.open(samples.hopper()), exif=tags))
    content = content_of(path := str(top / "dated.jpg"), 0)
    with tempfile.TemporaryDirectory() as scratch, Index.create(scratch) as index:
        jobs = (
            partial(with_metadata, content, path, ()),
            partial(run_task, index.pipeline, Task(path, content.photo)),
        )
        rounds = [[seconds(job, time.process_time) for job in jobs] for _ in range(21)]
        reading, describing = (statistics.median(times) for times in zip(*rounds, strict=True))
        share = f"{reading / describing:.1%} of describing it with {index.settings.preset}"
    print(f"a photo's date and place: {1000 * reading:.2f} ms, {share}")


PARTS = {
    "workers": build_with_workers,
    "faces": build_with_faces,
    "rescan": rescan,
    "status": status,
    "forget": forget,
    "metadata": metadata,
    "searches": search_many_times,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the files there")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.only:
            PARTS[part](options.keep or Path(scratch), options.files)


if __name__ == "__main__":
    main()
