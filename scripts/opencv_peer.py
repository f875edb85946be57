"""OpenCV's usual steps: FaceDetectorYN on the whole photo, then FaceRecognizerSF on each face.

    python scripts/opencv_peer.py MODELS OUT.npz WORKERS [--padded | --reduced] < list-of-photos

The benchmarks run this as their peer, with YuNet and SFace. With `--padded`, a photo is first
shrunk to 192 pixels and padded, which tight crops need. With `--reduced`, a small photo is searched
at the same scale as by `sface`, and one of 12 megapixels is decoded and searched at a quarter.
"""

import math
import multiprocessing
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

LEAST_SCORE = 0.7
SMALLEST_FACE = 24  # pixels high
SEARCHED_PIXELS, LARGEST_SCALE = 790_000, 11 / 18
REDUCTIONS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


@cache
def load_models(folder):
    cv2.setNumThreads(1)  # a process a core is the peer's fastest way
    detector = folder / "face_detection_yunet_2023mar.onnx"  # OpenCV cannot load the larger one
    recognizer = folder / "face_recognition_sface_2021dec_int8bq.onnx"
    return (
        cv2.FaceDetectorYN.create(str(detector), "", (320, 320), LEAST_SCORE),
        cv2.FaceRecognizerSF.create(str(recognizer), ""),
    )


def reduction_for(scale):
    return max((each for each in REDUCTIONS if each * scale <= 1.07), default=1)


def describe(models, path, mode):
    """A row a face: left, top, width, height and the 128 numbers."""
    detector, recognizer = load_models(models)
    with Image.open(path) as header:
        size = header.size
    scale, margin = (192 / max(size), 48) if mode == "--padded" else (1, 0)
    if mode == "--reduced":
        scale = min(math.sqrt(SEARCHED_PIXELS / math.prod(size)), LARGEST_SCALE)
    reduction = reduction_for(scale) if mode == "--reduced" else 1
    scale = min(scale, 1 / reduction)
    pixels = cv2.imread(path, REDUCTIONS[reduction])
    zoom, method = scale * reduction, cv2.INTER_AREA if margin else cv2.INTER_LINEAR
    seen = pixels if zoom == 1 else cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)
    seen = cv2.copyMakeBorder(seen, *[margin] * 4, cv2.BORDER_CONSTANT)
    detector.setInputSize(seen.shape[1::-1])
    if (faces := detector.detect(seen)[1]) is None:
        return []
    faces[:, [0, 1, *range(4, 14)]] -= margin
    faces[:, :14] /= scale
    faces = faces[faces[:, 3] >= SMALLEST_FACE]
    chips = (recognizer.alignCrop(pixels, face / reduction) for face in faces)
    return [[*f[:4], *recognizer.feature(chip)[0]] for f, chip in zip(faces, chips, strict=True)]


def main(models, out, workers, mode=""):
    tasks = [(Path(models), path, mode) for path in sys.stdin.read().splitlines()]
    if int(workers) == 1:
        photos = [describe(*task) for task in tasks]
    else:
        with multiprocessing.get_context("spawn").Pool(int(workers)) as pool:
            photos = pool.starmap(describe, tasks, 2)
    rows = np.array([face for faces in photos for face in faces], np.float32).reshape(-1, 132)
    owners = [place for place, faces in enumerate(photos) for _ in faces]
    np.savez(out, photos=np.array(owners, int), boxes=rows[:, :4], vectors=rows[:, 4:])


if __name__ == "__main__":
    main(*sys.argv[1:])
