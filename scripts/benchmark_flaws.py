"""`eyes_open` and `blurry` on synthetic cases, and what they add to the time of a face.

    python scripts/benchmark_flaws.py DATA/lfw/dev [--preset NAME] [--models DIR]

Everyday faces, which count for more, are in benchmark_attributes.py.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from asc_index import Settings, describe
from asc_index.evaluation.datasets import spread_sample
from asc_index.geometry import central_face
from asc_index.pipeline import Pipeline, gather_models
from asc_index.training.flawed_crops import lids_lowered, lids_painted
from asc_index.training.sampling import list_photos

PHOTOS = 200
SIDE = 750


def main_face(picture, preset, models):
    faces = describe(picture, preset, models=models)
    place = central_face([face.box for face in faces], picture.size)
    return None if place is None else faces[place]


def cases(picture, models, rng):
    large = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    yield "as it is", picture
    yield f"{SIDE} pixels", large
    for radius in (2, 4, 7):
        yield f"{SIDE} pixels, blurred by {radius}", large.filter(ImageFilter.GaussianBlur(radius))
    if face := main_face(picture, "lop", models):
        grey, eyes = np.asarray(picture.convert("L")), face.landmarks[36:48].reshape(2, 6, 2)
        yield "lids lowered", Image.fromarray(lids_lowered(grey, eyes, rng))
        yield "lids painted", Image.fromarray(lids_painted(grey, eyes, rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--preset", default="sface")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    seen, rng = defaultdict(list), np.random.default_rng(0)
    for path in spread_sample(list_photos(options.photos), PHOTOS):
        for case, picture in cases(Image.open(path), options.models, rng):
            if face := main_face(picture, options.preset, options.models):
                seen[case].append(face)
    print(f"{'':28} faces  shut blurry")
    for case, faces in seen.items():
        told = np.array([[x.attributes["eyes_open"], x.attributes["blurry"]] for x in faces], float)
        print(f"{case:28} {len(faces):5} {(told[:, 0] < 0.5).sum():5} {(told[:, 1] > 0.5).sum():6}")

    settings = Settings(options.preset)
    pipeline = Pipeline(settings, gather_models(settings, options.models), options.models)
    face, start = pipeline.describe_query(path), time.process_time()
    for _ in range(1000):
        pipeline.flaw_model.revised(
            pipeline.attribute_names, face.attributes, face.crop, face.appearance
        )
    print(f"{time.process_time() - start:.2f} ms a face")


if __name__ == "__main__":
    main()
