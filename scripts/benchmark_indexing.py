"""The speed of a whole `asc-index build`, beside OpenCV's vectors alone, each on one core.

    python scripts/benchmark_indexing.py DATA WORK --models DIR [--set NAME]... [--runs N]

DATA holds wider and groups; WORK keeps the phone library that is made from them. DIR holds the
fetched networks. Both sides read every photo. Times are the CPU seconds of all of a side's
processes, start-up included. The sides take turns, and each one's best run counts.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import psutil
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from asc_index import Box, Index
from asc_index.imaging import read_picture

SETS = {"phone": "phone", "faces": "phone/faces", "faceless": "phone/faceless", "wider": None}
PHONE_PHOTOS = 100  # with faces, and as many without
SENSOR = (4032, 3024)
GRAIN = 4.0  # levels; it makes files of 3 to 5 MB
# For a photo in each format, the orientations in turn, with the quarter turns that undo them.
HOLDS = {"landscape": [(1, 0), (1, 0), (1, 0), (3, 2)], "portrait": [(6, 1), (6, 1), (8, 3)]}


def marked_faces(data):
    boxes = defaultdict(list)
    with (data / "wider" / "boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            boxes[data / "wider" / row["path"]].append(Box(*(int(row[k]) for k in Box._fields)))
    return dict(sorted(boxes.items()))


def faceless_part(pixels, boxes):
    """A part in the sensor's shape, half as wide as the photo, that touches no face; or None."""
    height, width = pixels.shape[:2]
    across, down = width // 2, width * 3 // 8
    for top in range(height - down, -1, -32):
        for left in range(0, width - across + 1, 32):
            if not any(box.intersection(Box(left, top, across, down)).area for box in boxes):
                return cv2.resize(pixels[top : top + down, left : left + across], (512, 384))
    return None


def phone_tags(orientation=1, day="2023:06:01"):
    exif = Image.Exif()
    exif.update({Tag.Make: "Phone", Tag.Model: "Phone 12", Tag.Orientation: orientation})
    exif[IFD.Exif] = {Tag.DateTimeOriginal: f"{day} 12:00:00", Tag.ExposureTime: 0.01}
    return exif


def write_phone_photo(path, pixels, hold, rng):
    """Enlarge a picture to 12 megapixels, and store it as a phone would: unturned, with tags."""
    orientation, quarters = hold
    pixels = np.rot90(pixels, quarters)
    height, width = pixels.shape[:2]
    across, down = min(width, height * 4 // 3), min(height, width * 3 // 4)
    middle = pixels[(height - down) // 2 :, (width - across) // 2 :][:down, :across]
    large = cv2.resize(np.ascontiguousarray(middle), SENSOR, interpolation=cv2.INTER_CUBIC)
    grain = cv2.merge([GRAIN * rng.standard_normal(SENSOR[::-1], np.float32)] * 3)
    exif = phone_tags(orientation, f"2023:{rng.integers(1, 13):02}:{rng.integers(1, 29):02}")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(cv2.add(large, grain, dtype=cv2.CV_8U)).save(path, quality=94, exif=exif)


def write_phone_library(data, folder):
    """Everyday photos; and as many without a face, each made of four faceless parts of them."""
    rng, marked = np.random.default_rng(0), marked_faces(data)
    holds = {shape: cycle(each) for shape, each in HOLDS.items()}
    parts = [faceless_part(read_picture(path), boxes) for path, boxes in marked.items()]
    parts = [part for part in parts if part is not None]
    for number, chosen in enumerate(rng.permutation(len(marked))[:PHONE_PHOTOS]):
        photo = read_picture(list(marked)[chosen])
        a, b, c, d = (parts[each] for each in rng.choice(len(parts), 4, replace=False))
        patchwork = np.vstack([np.hstack([a, b]), np.hstack([c, d])])
        for kind, pixels in (("faces", photo), ("faceless", patchwork)):
            hold = next(holds["portrait" if pixels.shape[0] > pixels.shape[1] else "landscape"])
            write_phone_photo(folder / kind / f"{number:04}.jpg", pixels, hold, rng)


def photo_folder(name, data, work):
    if SETS[name] is None:
        return data / name / "dev"
    if not (work / "phone" / "faceless" / f"{PHONE_PHOTOS - 1:04}.jpg").exists():
        write_phone_library(data, work / "phone")
    return work / SETS[name]


def run(command, listing=""):
    """A command's CPU seconds, and the peak megabytes of all its processes."""
    with tempfile.TemporaryFile("w+") as given:
        given.write(listing)
        given.seek(0)
        cpu, peak = children_cpu(), 0
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        process = psutil.Popen(command, stdin=given, stdout=subprocess.DEVNULL, env=environment)
        while True:
            try:
                if process.wait(0.25):
                    sys.exit(f"failed: {command}")
                return children_cpu() - cpu, peak / 1e6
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
        options = ["--index", index, "--preset", preset, "--workers", "1", "--models", models]
        measured = run([sys.executable, "-m", "asc_index", "build", photos, *options])
        with Index.open(index) as built:
            return *measured, built.status().faces


def peer(paths, models):
    """As `build`."""
    script = Path(__file__).with_name("opencv_peer.py")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "faces.npz")
        command = [sys.executable, script, models, out, "1", "--reduced"]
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
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    presets = options.preset or ["sface"]
    for preset in presets:  # compiles the kernels and caches the graph, as a first run does once
        build(options.data / "groups", preset, options.models)

    for name in options.set or SETS:
        folder = photo_folder(name, options.data, options.work)
        paths, runs = sorted(folder.rglob("*.jpg")), defaultdict(list)
        for _ in range(options.runs):
            runs["OpenCV"].append(peer(paths, options.models))
            for preset in presets:
                runs[preset].append(build(folder, preset, options.models))
        for side, results in runs.items():
            seconds, peak, faces = min(results)
            print(
                f"{name}: {side}, {faces} faces in {len(paths)} photos;",
                f"{1000 * seconds / len(paths):.0f} ms of CPU a photo,",
                f"{min(runs['OpenCV'])[0] / seconds:.2f} times OpenCV's speed; peak {peak:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
