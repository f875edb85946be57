"""The speed of a whole `asc-index build`, beside OpenCV's vectors alone on the same cores.

    python scripts/benchmark_indexing.py DATA WORK --models DIR

DATA holds wider/dev, lfw/dev and groups; WORK keeps the photos that are composed from them. DIR
holds the fetched networks. Both sides read every photo, and both times include start-up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from benchmark_faces import composed

from asc_index import Index

WORKERS = "2"
COMPOSED = {"large": (100, 4), "faceless": (60, 0)}  # photos of 12 megapixels, and faces in each
SETS = ("wider", *COMPOSED)
SCENES = 20


def photo_folder(name, data, work):
    if name not in COMPOSED:
        return data / name / "dev"
    (folder := work / name).mkdir(parents=True, exist_ok=True)
    count, faces = COMPOSED[name]
    for scene in range(SCENES):
        paths = [folder / f"{number:04}.jpg" for number in range(scene, count, SCENES)]
        if not paths[-1].exists():
            jpeg = composed(data, faces, 0.04, scene)[0]
            for path in paths:  # a build would describe only one of several equal files
                path.write_bytes(jpeg + path.name.encode())
    return folder


def run(command, listing=""):
    """A command's seconds, its CPU seconds, and the peak megabytes of all its processes."""
    with tempfile.TemporaryFile("w+") as given:
        given.write(listing)
        given.seek(0)
        started, cpu, peak = time.perf_counter(), children_cpu(), 0
        process = psutil.Popen(command, stdin=given, stdout=subprocess.DEVNULL)
        while True:
            try:
                if process.wait(0.25):
                    sys.exit(f"failed: {command}")
                return time.perf_counter() - started, children_cpu() - cpu, peak / 1e6
            except psutil.TimeoutExpired:
                peak = max(peak, resident(process))


def children_cpu():
    return os.times().children_user + os.times().children_system


def resident(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


def build(photos, preset, models):
    """What `run` measures, and the faces found."""
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        options = ["--index", index, "--preset", preset, "--workers", WORKERS, "--models", models]
        measured = run([sys.executable, "-m", "asc_index", "build", photos, *options])
        with Index.open(index) as built:
            return *measured, built.status().faces


def peer(paths, models):
    """As `build`."""
    script = Path(__file__).with_name("opencv_peer.py")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "faces.npz")
        command = [sys.executable, script, models, out, WORKERS, "--reduced"]
        measured = run(command, "\n".join(map(str, paths)))
        with np.load(out) as arrays:
            return *measured, len(arrays["boxes"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--preset", action="append")
    options = parser.parse_args()
    presets = options.preset or ["sface"]
    for preset in presets:  # compiles the kernels and caches the graph, as a first run does once
        build(options.data / "groups", preset, options.models)

    for name in options.set or SETS:
        folder = photo_folder(name, options.data, options.work)
        paths = sorted(folder.glob("*.jpg"))
        results = {"OpenCV": peer(paths, options.models)}
        results |= {preset: build(folder, preset, options.models) for preset in presets}
        for side, (seconds, cpu, peak, faces) in results.items():
            print(
                f"{name}: {side}, {faces} faces in {len(paths)} photos;",
                f"{len(paths) / seconds:.1f} a second,",
                f"{results['OpenCV'][0] / seconds:.2f} times OpenCV;",
                f"{1000 * cpu / len(paths):.0f} ms of CPU a photo; peak {peak:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
