"""Time a watching server on a large index: new photos, idling, and searches while photos come in.

    python scripts/benchmark_watching.py WORK DATA/lfw [--photos 100000] [--incoming 5000]

WORK keeps the made-up collection between runs. The photos that come in are real ones.
"""

import argparse
import itertools
import shutil
import statistics
import threading
import time
from pathlib import Path
from urllib.parse import quote

import psutil
from benchmark_interfaces import prepare
from serving import Client, serving
from synthetic_photos import file_path

from asc_index import Index
from asc_index.collection.indexing.watcher import KEEP_WORKERS

IDLE_SECONDS = 30
SEARCH_PAUSE = 0.1


def faces_in(client, path):
    return client.get(f"files?path={quote(str(path))}")["files"][0]["faces"]


def seconds_until_found(client, source, target):
    """From the end of the copy, until a search by one of its faces gives it."""
    shutil.copyfile(source, target)
    started = time.perf_counter()
    while not (faces := faces_in(client, target)):
        time.sleep(0.1)
    hits = client.get(f"search?face={faces[0]['face']}")["hits"]
    assert str(target) in [hit["path"] for hit in hits]
    return time.perf_counter() - started


def family_of(process):
    return [process, *process.children(recursive=True)]


def megabytes(process):
    """Without the pages of mapped files, which the system drops when it needs the room."""
    sizes = (each.memory_info() for each in family_of(process))
    return sum(size.rss - getattr(size, "shared", 0) for size in sizes) / 1e6


def await_rest(process):
    deadline = time.monotonic() + 10 * KEEP_WORKERS
    while process.children() and time.monotonic() < deadline:
        time.sleep(0.5)


def report_idle(label, process, seconds):
    await_rest(process)
    process.cpu_percent()
    time.sleep(seconds)
    workers = len(process.children())
    print(f"{label}: {process.cpu_percent():.2f}% of a core, {megabytes(process):.0f} MB, "
          f"{workers} workers")  # fmt: skip


def search_times(client, faces, go_on):
    """Each search is by another face, so that nothing is remembered."""
    times = []
    while go_on(times):
        started = time.perf_counter()
        client.ask(f"search?face={next(faces)}&top=50")
        times.append(1000 * (time.perf_counter() - started))
        time.sleep(SEARCH_PAUSE)
    return times


def report_searches(label, times):
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{label}: {len(times)} searches, median {median:.1f} ms, 95% within {slow:.1f} ms")


def flood(client, process, faces, sources, folder):
    def copy():
        for number, source in enumerate(sources):
            (path := file_path(folder, number)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)

    def go_on(times):
        if len(times) % 20:
            return True
        sizes.append(megabytes(process))
        return client.get("status")["paths"] < before + len(sources)

    report_searches("Usually", search_times(client, faces, lambda times: len(times) < 200))
    before, sizes, started = client.get("status")["paths"], [], time.perf_counter()
    threading.Thread(target=copy).start()
    report_searches("While photos come in", search_times(client, faces, go_on))
    seconds = time.perf_counter() - started
    print(f"{len(sources):,} photos took {seconds:.0f} s, and at most {max(sizes):.0f} MB")


def measure(work, real, options):
    photos, trial = work / "photos", work / "trial.asc"
    with Index.open(work / "faces.asc", models=options.models) as index:
        index.backup(trial)
        faces = [index.file_status(file_path(photos, n)).faces[0].face for n in range(0, 5000, 5)]
    with serving(trial, *[f"--models={options.models}"] * bool(options.models)) as server:
        client, [process] = Client(server), psutil.Process().children()
        client.get("people/questions")  # which waits until the server is warm
        time.sleep(15)  # for its first walk
        report_idle("Idle at first", process, IDLE_SECONDS)
        for label, rest in (("with no worker", await_rest), ("with one", lambda process: None)):
            times = []
            for _ in range(options.rounds):
                rest(process)
                source = real.pop()
                times.append(seconds_until_found(client, source, photos / f"new-{source.name}"))
            print(f"A new photo, {label}: {', '.join(f'{each:.1f}' for each in times)} s")
        flood(client, process, itertools.cycle(faces), real[: options.incoming], photos / "new-all")
        report_idle("Idle afterwards", process, IDLE_SECONDS)


def clear(work):
    for path in (work / "trial.asc", *(work / "photos").glob("new-*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("real", type=Path, help="a folder of photos with faces")
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--incoming", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--preset", default="sface")
    parser.add_argument("--models")
    options = parser.parse_args()
    work = options.work.resolve()
    if not (work / "faces.asc").exists():
        size = 2 * options.photos  # faces
        prepare(work / "faces.asc", work / "photos", size, options.preset, options.models)
    clear(work)
    try:
        measure(work, sorted(options.real.rglob("*.jpg")), options)
    finally:
        clear(work)


if __name__ == "__main__":
    main()
