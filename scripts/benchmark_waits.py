"""The waits that users meet most, each search by another face, so that no hit is cached.

    python scripts/benchmark_waits.py WORK --models DIR [--faces 1000 100000 1000000]

WORK is that of benchmark_interfaces.py. Making a million faces takes a quarter of an hour and 9 GB.
"""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from benchmark_interfaces import prepared, run
from serving import Client, serving

import asc_index
from asc_index import Index, samples

SEARCHES, COMMANDS, WARM_UP = 200, 15, 3
HITS_ON_A_SCREEN = 60  # that the page asks for at once


def median_ms(job, faces):
    times = []
    for face in faces:
        started = time.perf_counter()
        job(face)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[WARM_UP:])


def first_screen(client, face):
    held = json.loads(client.ask("searches", "POST", {"face": [face]}))
    client.ask(f"searches/{held['search']}?top={HITS_ON_A_SCREEN}")


def bare_imports(_):
    subprocess.run([sys.executable, "-c", "import numpy, click, lmdb"], check=True)


def waits(folder):
    with Index.open(folder) as index:
        with index.engine.read() as reader:
            faces = np.random.default_rng(0).choice(reader.ids(), SEARCHES, False).tolist()
        yield "`search(face=)` in Python", median_ms(lambda face: index.search(face=face), faces)
    with serving(folder, "--no-watch") as server:
        client = Client(server)
        yield "The page's first screen", median_ms(lambda face: first_screen(client, face), faces)
    jobs = {
        "Python importing numpy, click and lmdb": bare_imports,
        "A command by face": lambda face: run("search", "--face", face, "--index", folder),
        "A command by photo": lambda _: run("search", samples.hopper(), "--index", folder),
    }
    for label, job in jobs.items():
        yield label, median_ms(job, faces[:COMMANDS])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--faces", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    compileall.compile_dir(Path(asc_index.__file__).parent, quiet=1)  # as an installation does
    for size in options.faces:
        for label, ms in waits(prepared(options.work, size, "sface", options.models)):
            print(f"{size:,} faces: {label}: {ms:.1f} ms", flush=True)


if __name__ == "__main__":
    main()
