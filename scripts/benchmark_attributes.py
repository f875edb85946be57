"""Precision and recall of `--with` and `--without` on everyday photos, through a real index.

    python scripts/benchmark_attributes.py DATA/wider WORK [--preset NAME]... [--words]

The labels are model-labelled from contact sheets, and played no part in training. Indexes are kept
in WORK, and upgraded if the models have changed. Only the first run takes long.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from asc_index import Index
from asc_index.collection.words.describe import describe_missing
from asc_index.geometry import Box

LABELS = Path(__file__).parent / "labels" / "everyday-attributes.csv"
SEVEN = ("wearing_hat", "sunglasses", "eyeglasses", "child", "bald", "mustache", "senior")
SAME_FACE = 0.3  # intersection over union


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def labelled_photos(wider):
    """For each photo, its labelled boxes with their labels."""
    boxes, photos = read_rows(wider / "boxes.csv"), defaultdict(list)
    for labels in read_rows(LABELS):
        row = boxes[int(labels.pop("row")) - 1]
        photos[wider / row["path"]].append((Box(*(int(row[k]) for k in Box._fields)), labels))
    return photos


def matched(index, photos):
    """Each labelled face's id in the index, or None, with its labels."""
    for path, labelled in photos.items():
        free = {face.face: face.box for face in index.file_status(path).faces}
        for box, labels in labelled:
            face = max(free, key=lambda each: box.overlap(free[each]), default=None)
            is_found = face is not None and box.overlap(free[face]) > SAME_FACE
            yield (face if is_found and free.pop(face) else None), labels


def measure(index, faces, wanted):
    """For each attribute: the right hits, the wrong hits, and all faces that should be hits."""
    counts, (right, wrong) = {}, "10" if wanted else "01"
    for name in (name for name in index.attribute_names if name in faces[0][1]):
        hits = {hit.face for hit in index.search(require={name: wanted}, each_face=True, top=10**6)}
        told = [labels[name] for face, labels in faces if face in hits]
        counts[name] = told.count(right), told.count(wrong), sum(x[name] == right for _, x in faces)
    return counts


def report(title, index, faces):
    for flag, wanted in (("--with", True), ("--without", False)):
        print_table(f"{title}, {flag}", measure(index, faces, wanted))


def print_table(title, counts):
    print(f"\n{title}\n{'':18} right wrong  have  precision recall    F1")
    scores = {}
    for name, (right, wrong, have) in counts.items():
        wholes = right + wrong, have, (right + wrong + have) / 2
        precision, recall, f1 = (right / whole if whole else np.nan for whole in wholes)
        print(f"{name:18} {right:5} {wrong:5} {have:5} {precision:10.2f} {recall:6.2f} {f1:5.2f}")
        scores[name] = f1
    print(f"mean F1 of the seven: {np.mean([scores[name] for name in SEVEN]):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wider", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--preset", action="append")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--words", action="store_true", help="also with SigLIP's vectors")
    options = parser.parse_args()
    photos = labelled_photos(options.wider.resolve())
    for preset in options.preset or ["sface"]:
        folder, with_words = (options.work / f"{preset}{end}.asc" for end in ("", "-words"))
        if not folder.exists():
            Index.create(folder, preset, models=options.models).close()
        with Index.open(folder, models=options.models) as index:
            index.add(list(photos), upgrade=True)
            faces = list(matched(index, photos))
            found = np.array([face for face, _ in faces if face is not None])
            report(f"{preset}: {len(found)} of {len(faces)} faces found", index, faces)
            if options.words and not with_words.exists():
                index.backup(with_words)
        if options.words:
            with Index.open(with_words, models=options.models) as index:
                index.add(upgrade=True)
                describe_missing(index.engine, index.profile, found)  # `--words`, for these alone
                report(f"{preset} with words", index, list(matched(index, photos)))


if __name__ == "__main__":
    main()
