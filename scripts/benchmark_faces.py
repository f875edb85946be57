"""Face detection and landmarks, beside dlib's HOG detector with one upsampling.

    python scripts/benchmark_faces.py DATA --models DIR [landmarks] [sets] [hard] [large]

DATA holds lfw/dev, lfw/landmarks5.csv, groups, orl and yaleb. With no part named, all are run.
"""

import argparse
import csv
import io
import os
import time
from functools import cache
from pathlib import Path

import cv2
import dlib
import numpy as np
from benchmark_indexing import phone_tags
from PIL import Image

from asc_index.geometry import Box
from asc_index.imaging import encode_jpeg, open_pages, read_picture
from asc_index.pipeline import Settings, gather_models
from asc_index.pipeline.finding import make_finder

SAME_FACE = 0.3  # intersection over union; dlib's boxes come in steps of 20% of their size
HARD_PHOTOS = 100
LARGE = (4000, 3000)


@cache
def finder(preset):
    return make_finder(preset, gather_models(Settings(preset)))


def find(source, preset):
    return finder(preset).find(next(open_pages(source)))


def boxes_by(preset):
    return lambda source: [face.box for face in find(source, preset)]


@cache
def dlib_detector():
    return dlib.get_frontal_face_detector()


def peer(source):
    if not isinstance(source, np.ndarray):
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        source = np.array(Image.open(file).convert("RGB"))
    whole = Box(0, 0, source.shape[1], source.shape[0])
    boxes = (Box(b.left(), b.top(), b.width(), b.height()) for b in dlib_detector()(source, 1))
    return [box.intersection(whole) for box in boxes]


DETECTORS = {name: boxes_by(name) for name in ("sface", "lop", "paper")} | {"dlib": peer}


def matched(wanted, found):
    return sum(any(box.overlap(other) > SAME_FACE for other in found) for box in wanted)


def holds(boxes, x, y):
    return any(box.left <= x < box.right and box.top <= y < box.bottom for box in boxes)


def dev_photos(data, count=None):
    paths = sorted((data / "lfw" / "dev").glob("*/*.jpg"))
    return paths[:: len(paths) // count][:count] if count else paths


def landmarks(data):
    """Error as a share of the distance between the eyes, from detection onwards."""
    with (data / "lfw" / "landmarks5.csv").open(newline="") as file:
        rows = [row for row in csv.reader(file) if row[0].startswith("dev/")][::4]
    for preset in ("sface", "lop", "paper"):
        errors = []
        for path, *numbers in rows:
            truth = np.array(numbers, float).reshape(5, 2)
            for face in find(data / "lfw" / path, preset):
                if holds([face.box], *truth.mean(axis=0)):
                    points = face.five_points @ face.to_page[:, :2].T + face.to_page[:, 2]
                    gaps = np.linalg.norm(points - truth, axis=1)
                    errors.append(gaps.mean() / np.linalg.norm(truth[0] - truth[1]))
                    break
        print(
            f"{preset}: {len(errors)} of {len(rows)} faces found; mean error {np.mean(errors):.2%},"
            f" median {np.median(errors):.2%}, over 10% in {np.mean(np.array(errors) > 0.1):.1%}"
        )


def sets(data):
    truth = {}
    with (data / "groups" / "boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            box = Box(*(int(row[key]) for key in Box._fields))
            truth.setdefault(data / "groups" / row["path"], []).append(box)
    for name, detect in DETECTORS.items():
        for quarters in range(4 if name in ("sface", "lop") else 1):
            hits = false = 0
            for path, boxes in truth.items():
                pixels = read_picture(path)
                for _ in range(quarters):
                    boxes = [
                        Box(b.top, pixels.shape[1] - b.right, b.height, b.width) for b in boxes
                    ]
                    pixels = np.rot90(pixels)
                found = detect(np.ascontiguousarray(pixels))
                hits += matched(boxes, found)
                false += len(found) - matched(found, boxes)
            print(f"groups turned {90 * quarters}, {name}: {hits} found, {false} false")
        for folder in ("orl", "yaleb"):
            paths = sorted(path for path in (data / folder).glob("*/*") if path.is_file())
            print(f"{folder}, {name}: a face in {sum(bool(detect(p)) for p in paths)}/{len(paths)}")


def tilted(pixels, degrees):
    matrix = cv2.getRotationMatrix2D((125, 125), degrees, 1)
    return cv2.warpAffine(pixels, matrix, (250, 250), borderMode=cv2.BORDER_REPLICATE)


def darkened(pixels, divisor, rng):
    noisy = rng.poisson(pixels / divisor) + rng.normal(0, 2, pixels.shape)
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


def backlit(pixels):
    shade = np.ones((250, 250, 1))
    shade[50:200, 60:190] = 0.12
    return (pixels * cv2.blur(shade, (15, 15))[..., None]).astype(np.uint8)


def masked(pixels):
    """A paper mask over an LFW subject's nose, mouth and chin."""
    outline = np.array([(84, 135), (125, 124), (166, 135), (160, 172), (125, 192), (90, 172)])
    return cv2.fillPoly(pixels.copy(), [outline], (170, 205, 230), cv2.LINE_AA)


def by_phone(pixels):
    """A file whose tags say that it is upright."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, exif=phone_tags())
    return file.getvalue()


def hard(data):
    rng = np.random.default_rng(0)
    cases = {
        "as it is": lambda pixels: pixels,
        "fills the frame": lambda pixels: cv2.resize(pixels[85:175, 82:168], None, fx=3, fy=3),
        "about 36 pixels wide": lambda pixels: cv2.resize(
            pixels, (84, 84), None, 0, 0, cv2.INTER_AREA
        ),
        "on its side": lambda pixels: tilted(pixels, rng.choice((90, 270))),
        "upside down": lambda pixels: tilted(pixels, 180),
        "tilted 25 degrees": lambda pixels: tilted(pixels, rng.choice((25, -25))),
        "tilted 45 degrees": lambda pixels: tilted(pixels, rng.choice((45, -45))),
        "at any angle": lambda pixels: tilted(pixels, rng.uniform(0, 360)),
        "behind a mask": masked,
        "in shadow, background bright": backlit,
        "an eighth of the light, noisy": lambda pixels: darkened(pixels, 8, rng),
        "a sixteenth of the light, noisy": lambda pixels: darkened(pixels, 16, rng),
        "on its side, said to be upright": lambda pixels: by_phone(tilted(pixels, 90)),
        "upside down, said to be upright": lambda pixels: by_phone(tilted(pixels, 180)),
    }
    photos = [read_picture(path) for path in dev_photos(data, HARD_PHOTOS)]
    for case, change in cases.items():
        changed = [change(pixels) for pixels in photos]
        x, y = np.array(next(open_pages(changed[0])).size) / 2
        counts = {
            name: sum(holds(DETECTORS[name](photo), x, y) for photo in changed)
            for name in ("sface", "lop", "dlib")
        }
        print(f"{case}: {counts} of {len(photos)}")


def composed(data, faces, share, seed, size=LARGE):
    """A JPEG with faces of about this share of its long side, and their centres.

    The backdrop is a patchwork of the group photos' lowest 100 rows.
    """
    rng = np.random.default_rng(seed)
    width, height = size
    scraps = [read_picture(path)[-100:] for path in sorted((data / "groups").glob("*.jpg"))]
    rows = [np.hstack([scraps[i] for i in rng.integers(9, size=4)])[:, :1300] for _ in range(10)]
    pixels = cv2.resize(np.vstack(rows), size, interpolation=cv2.INTER_CUBIC)
    pixels = cv2.add(pixels, rng.integers(0, 8, pixels.shape, np.uint8))  # a sensor's grain
    side = round(250 * share * width / 105)  # LFW's subjects are about 105 of 250 pixels wide
    across = width // side
    places = rng.permutation(across * (height // side))[:faces]
    centres = []
    for place, path in zip(places, rng.choice(dev_photos(data), faces), strict=False):
        top, left = place // across * side, place % across * side
        pixels[top : top + side, left : left + side] = cv2.resize(read_picture(path), (side, side))
        centres.append((left + side / 2, top + side / 2))
    return encode_jpeg(pixels, 90), centres


def timed(function, argument):
    start = time.process_time()
    result = function(argument)
    return time.process_time() - start, result


def large(data):
    """Processor time from a 12-megapixel file's bytes to faces that are cut out."""
    for faces, share in ((0, 0.04), (1, 0.2), (5, 0.04), (40, 0.03), (40, 70 / 4000)):
        photos = [composed(data, faces, share, seed) for seed in range(3)]
        for name in ("sface", "lop"):
            runs = [timed(DETECTORS[name], file) for file, _ in photos]
            found = sum(
                holds(boxes, *centre)
                for (_, boxes), (_, centres) in zip(runs, photos, strict=True)
                for centre in centres
            )
            milliseconds = 1000 * np.median([seconds for seconds, _ in runs])
            wide = f"{faces} faces of {4000 * share:.0f} pixels"
            print(f"{name}, {wide}: {milliseconds:.0f} ms, {found} of {3 * faces}")


def main():
    parts = {part.__name__: part for part in (landmarks, sets, hard, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument("--models", required=True)
    arguments = parser.parse_args()
    os.environ["ASC_INDEX_MODELS"] = arguments.models
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    cv2.setNumThreads(1)
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
