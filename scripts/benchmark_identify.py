"""Measure `identify` as an archivist uses it: one named grey portrait of each known person.

python scripts/benchmark_identify.py LABELLED_PHOTOS [--models DIR] [--preset NAME]
"""

import argparse
import math
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from PIL import Image

from asc_index import Index

KNOWN, PHOTOS_EACH, STRANGERS = 80, 2, 80


def timed(label, call, photos):
    started, before = time.perf_counter(), sum(os.times()[:4])
    result = call(photos)
    seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - before
    print(f"{label}: {len(photos)} photos in {seconds:.1f} s, {cpu:.1f} s of CPU")
    return result


def central(faces, path):
    with Image.open(path) as picture:
        middle = picture.width / 2, picture.height / 2
    return min(faces, key=lambda face: math.dist(face.box.centre, middle), default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="a folder a person")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--html", type=Path, help="write the faces beside their candidates here")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    people = [sorted(each.iterdir()) for each in sorted(arguments.photos.resolve().glob("*/"))]
    known = rng.sample([each for each in people if len(each) > PHOTOS_EACH], KNOWN)
    strangers = rng.sample([each for each in people if each not in known], STRANGERS)
    picks = [rng.sample(each, 1 + PHOTOS_EACH) for each in known]
    truth = {path: path.parent.name for _, *others in picks for path in others}
    truth |= {rng.choice(each): None for each in strangers}

    with tempfile.TemporaryDirectory() as scratch:

        def new_index(name):
            return Index.create(Path(scratch, name), arguments.preset, models=arguments.models)

        (portraits := Path(scratch, "portraits")).mkdir()
        for portrait, *_ in picks:
            Image.open(portrait).convert("L").save(portraits / f"{portrait.parent.name}.jpg")
        with new_index("known.asc") as index:
            index.add(portraits)
            for path in portraits.iterdir():
                if face := central(index.file_status(path).faces, path):
                    index.people.name_faces(face.face, path.stem)
            result = timed(f"identify, {index.settings.preset}", index.identify, list(truth))
        with new_index("others.asc") as index:
            timed("build", index.add, list(truth))

    counts = Counter()
    for path, name in truth.items():
        face = central([each for each in result if each.path == str(path)], path)
        if face and face.person:
            counts["right" if face.person == name else "wrong"] += 1
    print(f"named rightly: {counts['right']} of {KNOWN * PHOTOS_EACH}")
    print(f"named wrongly: {counts['wrong']} of {len(truth)}")
    print(
        f"others in the background who got a name: "
        f"{sum(each.person is not None for each in result) - counts.total()}"
    )
    if arguments.html:
        arguments.html.write_text(f'<meta charset="utf-8">{result.to_html()}', "utf-8")


if __name__ == "__main__":
    main()
