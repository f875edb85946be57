"""The speed of a whole `asc-index build`, beside OpenCV's vectors alone on the same cores.

    python scripts/benchmark_indexing.py DATA WORK --models DIR

DATA holds wider/dev, lfw/dev and groups; WORK keeps the photos that are composed from them. DIR
holds the fetched networks. Both sides read every photo, and both times include start-up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from benchmark_faces import composed

WORKERS = "2"
SETS = ("wider", "lfw", "large")
LARGE_PHOTOS = 40
LFW_PEOPLE = 250


def photo_folders(name, data, work):
    if name == "wider":
        return [data / "wider" / "dev"]
    if name == "lfw":
        return sorted((data / "lfw" / "dev").iterdir())[:LFW_PEOPLE]
    (folder := work / name).mkdir(parents=True, exist_ok=True)
    for number in range(LARGE_PHOTOS):
        if not (path := folder / f"{number:04}.jpg").exists():
            path.write_bytes(composed(data, 4, 0.04, number)[0])
    return [folder]


def run(command, listing=""):
    """A command's seconds, and the peak megabytes resident in all of its processes together."""
    with tempfile.TemporaryFile("w+") as given:
        given.write(listing)
        given.seek(0)
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdin=given, stdout=subprocess.DEVNULL)
        while True:
            try:
                if process.wait(0.25):
                    sys.exit(f"failed: {command}")
                return time.perf_counter() - started, peak / 1e6
            except psutil.TimeoutExpired:
                peak = max(peak, resident(process))


def resident(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


def build(photos, preset, models):
    with tempfile.TemporaryDirectory() as folder:
        options = ["--preset", preset, "--workers", WORKERS, "--models", models]
        index = Path(folder, "index")
        return run(
            [sys.executable, "-m", "asc_index", "build", *photos, "--index", index, *options]
        )


def peer_seconds(paths, models):
    script = Path(__file__).with_name("opencv_peer.py")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, script, models, Path(folder, "faces.npz"), WORKERS]
        return run(command, "\n".join(map(str, paths)))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--preset", action="append")
    options = parser.parse_args()
    presets = options.preset or ["sface", "resnet", "lop"]
    for preset in presets:  # compiles the kernels and caches the graph, as a first run does once
        build([options.data / "groups"], preset, options.models)

    for name in options.set or SETS:
        folders = photo_folders(name, options.data, options.work)
        paths = sorted(path for folder in folders for path in folder.glob("*.jpg"))
        peer = peer_seconds(paths, options.models)
        print(f"{name}: OpenCV, {len(paths)} photos, {len(paths) / peer:.1f} a second")
        for preset in presets:
            seconds, peak = build(folders, preset, options.models)
            rate = f"{len(paths) / seconds:.1f} a second, {peer / seconds:.2f} times OpenCV"
            print(f"{name}: {preset}, {rate}; peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
