"""OpenCV's usual steps: FaceDetectorYN on the whole photo, then FaceRecognizerSF on each face.

    python scripts/opencv_peer.py MODELS OUT.npz WORKERS [--padded] < list-of-photos

The benchmarks run this as their peer, with YuNet and SFace. With `--padded`, a photo
is first shrunk to 192 pixels and padded, which tight crops need.
"""

import multiprocessing
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np

LEAST_SCORE = 0.7
SMALLEST_FACE = 24  # pixels high


@cache
def load_models(folder):
    cv2.setNumThreads(1)  # a process a core is the peer's fastest way
    detector = folder / "face_detection_yunet_2023mar.onnx"  # OpenCV cannot load the larger one
    recognizer = folder / "face_recognition_sface_2021dec_int8bq.onnx"
    return (
        cv2.FaceDetectorYN.create(str(detector), "", (320, 320), LEAST_SCORE),
        cv2.FaceRecognizerSF.create(str(recognizer), ""),
    )


def describe(models, path, padded):
    """A row a face: left, top, width, height and the 128 numbers."""
    detector, recognizer = load_models(models)
    pixels = seen = cv2.imread(path)
    scale, margin = (192 / max(pixels.shape), 48) if padded else (1, 0)
    if padded:
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        seen = cv2.copyMakeBorder(small, *[margin] * 4, cv2.BORDER_CONSTANT)
    detector.setInputSize(seen.shape[1::-1])
    faces = detector.detect(seen)[1]
    rows = []
    for face in () if faces is None else faces:
        face[[0, 1, *range(4, 14)]] -= margin
        face[:14] /= scale
        if face[3] >= SMALLEST_FACE:
            rows.append([*face[:4], *recognizer.feature(recognizer.alignCrop(pixels, face))[0]])
    return rows


def main(models, out, workers, padded=""):
    paths = sys.stdin.read().splitlines()
    with multiprocessing.get_context("spawn").Pool(int(workers)) as pool:
        photos = pool.starmap(describe, [(Path(models), path, padded) for path in paths], 4)
    rows = np.array([face for faces in photos for face in faces], np.float32).reshape(-1, 132)
    owners = [place for place, faces in enumerate(photos) for _ in faces]
    np.savez(out, photos=np.array(owners, int), boxes=rows[:, :4], vectors=rows[:, 4:])


if __name__ == "__main__":
    main(*sys.argv[1:])
