"""Time each feature through Python, the command line and HTTP, on a small and a large index.

    python scripts/benchmark_interfaces.py WORK [--faces 1000 100000] [--upkeep]

WORK keeps the made-up collections between runs. Making 100,000 faces takes a minute or two.
"""

import argparse
import compileall
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import urlencode

import numpy as np
from serving import Client, serving
from synthetic_photos import SyntheticRunner, file_path, write_files

import asc_index
from asc_index import Box, Index, samples
from asc_index.collection.describing.task import Described
from asc_index.imaging.metadata import Metadata

NAME = "Grace Hopper"
_ROUNDS = 3
_ENOUGH_SECONDS = 1.0  # a slow feature is not repeated past this
_TOWNS = [(38.72, -9.14), (40.71, -74.0), (48.86, 2.35), (35.68, 139.69)]


class Feature(NamedTuple):
    label: str
    python: Callable[[], object]
    command: Callable[[], list] | None = None
    http: Callable[[Client], object] | None = None


class PairRunner(SyntheticRunner):
    """Two faces a photo. Each person is in 50 photos, always beside the same other."""

    def submit(self, task):
        number, [face] = int(Path(task.path).stem), self.photo.faces
        own, size = np.random.default_rng([0, number]), face.vector.size
        people = np.random.default_rng([1, number // 50]).normal(size=(2, size))
        vectors = people + own.normal(0, 0.6, people.shape)
        vectors[:, -1] = 0  # where `sface` keeps a face's lack of quality
        faces = (
            replace(
                face,
                box=Box(200 * place, 0, 150, 150),
                vector=(vector / np.linalg.norm(vector)).astype(np.float32),
                attributes=own.beta(0.3, 0.7, face.attributes.size).astype(np.float32),
            )
            for place, vector in enumerate(vectors)
        )
        future = Future()
        future.set_result(Described(replace(self.photo, faces=tuple(faces))))
        return future


def made_up_metadata(path, *_):
    number = int(Path(path).stem)
    return Metadata(datetime(1980, 1, 1) + timedelta(number * 293 % 14_600), _TOWNS[number % 4])


def prepare(folder, photos, size, preset, models):
    write_files(photos, size // 2)
    with Index.create(folder, preset, models=models) as index:
        with patch("asc_index.imaging.metadata.read_metadata", made_up_metadata):
            index.add(photos, runner=PairRunner(index.pipeline.describe_photo(samples.hopper())))
        hits = index.search(face=index.file_status(file_path(photos, 0)).faces[0].face, top=10)
        index.people.name_faces([hit.face for hit in hits], NAME)
        index.people.group()


def prepared(work, size, preset, models):
    if not (folder := work / f"{preset}-{size}.asc").exists():
        prepare(folder, work / str(size), size, preset, models)
    return folder


def milliseconds(job, clock):
    """The median of a few runs, after one that warms the caches unless it is slow."""
    times = []
    while len(times) <= _ROUNDS and sum(times[1:] or np.divide(times, 2)) < _ENOUGH_SECONDS:
        started = clock()
        job()
        times.append(clock() - started)
    return 1000 * statistics.median(times[1:] or times)


def processor_time():
    """Of this process and its ended children, which leaves out the server."""
    return time.process_time() + sum(os.times()[2:4])


def run(*words):
    command = [Path(sys.executable).with_name("asc-index"), *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)


def searches(index, photos, scratch):
    def search(label, query, options=None, image=None):
        """`query` has the names of the command line, and `options` those that differ in Python."""
        flags = [f"--{name}" + f"={value}" * (value is not True) for name, value in query.items()]
        shared = {name: query[name] for name in query.keys() - {"with", "prefer", "from", "all"}}
        method, body = ("POST", image.read_bytes()) if image else ("GET", None)
        return Feature(
            label,
            lambda: index.search(image, **shared | (options or {})),
            lambda: ["search", *filter(None, [image]), *flags],
            lambda client: client.ask(f"search?{urlencode(query)}", method, body),
        )

    face, other = (each.face for each in index.file_status(file_path(photos, 0)).faces)
    example, name = {"face": face}, {"person": NAME}
    rules = {"with": "eyeglasses", "prefer": "smiling"}
    keywords = {"require": {"eyeglasses": True}, "prefer": {"smiling": 1}}
    yield search("Search by a photo", {}, image=samples.hopper())
    yield search("by an indexed face", example)
    yield search("and attributes", example | rules, keywords)
    yield search("and dates", example | {"from": 1984, "to": 1999}, {"from_": 1984})
    yield search("and a place", example | {"place": "Lisbon"})
    yield search("and a folder", example | {"under": str(file_path(photos, 0).parent)})
    together = {"face": face, "together": json.dumps({"face": [other]})}
    yield Feature(
        "and another person",
        lambda: index.search(face=face, together={"face": other}),
        lambda: ["search", "--face", face, "--and", "--face", other],
        lambda client: client.ask(f"search?{urlencode(together)}"),
    )
    yield search("exactly", example | {"exact": True})
    yield search("by name", name)
    yield search("by attributes alone", rules, keywords)
    yield search("sorted by date", rules | {"sort": "date"}, keywords)
    surest = {"require": {"eyeglasses": 0.99}, "top": "all"}
    yield search("all of 3% of the photos", {"with": "eyeglasses=0.99", "all": True}, surest)
    albums = (scratch / f"album{number}" for number in itertools.count())
    yield Feature(
        "Copy a person's photos",
        lambda: asc_index.copy_photos(index.search(**name, top="all"), next(albums)),
        lambda: ["search", "--person", NAME, "--copy-to", next(albums)],
        lambda client: client.ask("search", "POST", name | {"copy_to": str(next(albums))}),
    )
    yield Feature(
        "Identify a photo",
        lambda: index.identify(samples.hopper()),
        lambda: ["identify", samples.hopper()],
        lambda client: client.ask("identify", "POST", samples.hopper().read_bytes()),
    )


def edits(index):
    faces = [hit.face for hit in index.search(prefer={"smiling": 1}, top=60)]
    unnamed = iter(faces[20:])
    yield Feature("Status", index.status, lambda: ["status"], lambda client: client.ask("status"))
    yield Feature(
        "Name a face",
        lambda: index.people.name_faces([next(unnamed)], NAME),
        lambda: ["people", "name", "--face", next(unnamed), NAME],
        lambda client: client.ask("people/name", "POST", {"faces": [next(unnamed)], "name": NAME}),
    )
    yield Feature(
        "Undo that",
        index.people.undo,
        lambda: ["people", "undo"],
        lambda client: client.ask("people/undo", "POST", {}),
    )
    # The sides take turns, since a lesson that changes nothing is not learned again.
    sides = itertools.cycle([(faces[:10], faces[10:20]), (faces[10:20], faces[:10])])

    def lesson():
        return {"name": "cap"} | dict(zip(("positives", "negatives"), next(sides), strict=True))

    def teaching_command():
        yes, no = (",".join(map(str, side)) for side in next(sides))
        return ["attributes", "teach", "cap", "--yes", yes, "--no", no]

    yield Feature(
        "Teach an attribute",
        lambda: index.teach(**lesson()),
        teaching_command,
        lambda client: client.ask("attributes", "POST", lesson()),
    )


def upkeep(index, scratch):
    """These pass over the whole index, beside which the interface counts for nothing."""
    faces = iter(index.search(prefer={"smiling": -1}))
    copies = (scratch / str(number) for number in itertools.count())
    yield Feature("Build with nothing new", index.add)
    yield Feature("Forget a face", lambda: index.forget(face=next(faces).face))
    yield Feature("Check", index.check)
    yield Feature("Compact", index.compact)
    yield Feature("Back up", lambda: index.backup(next(copies)))


def time_features(work, size, options):
    """Yield each feature's label and times."""
    source, photos = prepared(work, size, options.preset, options.models), work / str(size)
    with tempfile.TemporaryDirectory(dir=work) as temporary:
        scratch = Path(temporary)
        folder = shutil.copytree(source, scratch / "faces.asc")
        with Index.open(folder) as index, serving(folder, "--no-watch") as server:
            Client(server).ask("search?with=bald")  # answered once the server is warm
            features = itertools.chain(searches(index, photos, scratch), edits(index))
            for feature in upkeep(index, scratch) if options.upkeep else features:
                if not options.only or any(word in feature.label for word in options.only):
                    yield feature.label, times_of(feature, folder, server, options.clock)


def times_of(feature, folder, server, clock):
    times = [milliseconds(feature.python, clock)]
    if feature.command:
        times.append(milliseconds(lambda: run(*feature.command(), "--index", folder), clock))
        client = Client(server)  # only now, as the server closes an idle connection
        times.append(milliseconds(lambda: feature.http(client), time.perf_counter))
    return [f"{each:,.{int(each < 10)}f}" for each in times]


def time_without_index(models, clock):
    photos, folder = (samples.hopper(), samples.astronaut()), ["--models", models] * bool(models)
    jobs = {
        "--help": lambda: run("--help"),
        "compare, in Python": lambda: asc_index.compare(*photos, models=models),
        "compare, the command": lambda: run("compare", *photos, *folder),
    }
    for label, job in jobs.items():
        print(f"{label}: {milliseconds(job, clock):.0f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--faces", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--preset", default="lop")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--upkeep", action="store_true", help="time the whole-index jobs instead")
    parser.add_argument("--only", nargs="+", help="the features whose labels hold these words")
    cpu = {"dest": "clock", "action": "store_const", "const": processor_time}
    parser.add_argument("--cpu", **cpu, default=time.perf_counter, help="for a busy machine")
    options = parser.parse_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(asc_index.__file__).parent, quiet=1)  # as an installation does
    if not (options.only or options.upkeep):
        time_without_index(options.models, options.clock)
    rows = defaultdict(list)
    for size in options.faces:
        for label, cells in time_features(work, size, options):
            rows[label] += cells
    for label, cells in rows.items():
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
