"""Search in words: its precision, and its speed beside transformers and over HTTP.

python scripts/benchmark_words.py precision|speed|server DATA/wider --work DIR [--peer PYTHON]
"""

import argparse
import csv
import itertools
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import transformers_peer
from serving import Client, grace_hopper, serving
from synthetic_photos import fill_index
from transformers_peer import timed_rounds

from asc_index import Index
from asc_index.collection.words.stored import WordVector, origin_of, store
from asc_index.geometry import Box
from asc_index.imaging import open_pages
from asc_index.machine import usable_cores
from asc_index.words.files import DIM, WEIGHTS
from asc_index.words.heads import cut_head
from asc_index.words.model import WordModel

LABELS = Path(__file__).parent / "labels"
BUNDLED = {
    "a hat": "wearing_hat",
    "sunglasses": "sunglasses",
    "eyeglasses": "eyeglasses",
    "a child": "child",
    "bald": "bald",
    "a mustache": "mustache",
    "an elderly person": "senior",
    "a beard": "beard",
    "blond hair": "blond_hair",
    "smiling": "smiling",
}
TIMED_HEADS, ROUNDS = 16, 3
FACES = 100_000


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_labels():
    """The rows of boxes.csv, from 1, and for each phrase their labels: NaN where in doubt."""
    own = {row.pop("row"): row for row in read_rows(LABELS / "words.csv")}
    bundled = {row["row"]: row for row in read_rows(LABELS / "everyday-attributes.csv")}
    labels = {p: [bundled.get(row, {}).get(name) for row in own] for p, name in BUNDLED.items()}
    labels |= {p: [row[p] for row in own.values()] for p in next(iter(own.values()))}
    numbers = {p: np.array([float(v or "nan") for v in values]) for p, values in labels.items()}
    return list(map(int, own)), numbers


def labelled_heads(wider):
    boxes = read_rows(wider / "boxes.csv")
    faces = (boxes[row - 1] for row in read_labels()[0])
    for path, group in itertools.groupby(faces, lambda face: face["path"]):
        page = next(open_pages(wider / path))
        yield from (cut_head(page, Box(*(int(face[k]) for k in Box._fields))) for face in group)


def by_transformers(options, heads, **settings):
    """The heads' vectors, and the seconds of each round."""
    np.save(array := options.work / "heads.npy", heads)
    command = [
        options.peer,
        transformers_peer.__file__,
        WEIGHTS.locate(options.models).parent,
        array,
    ]
    command += [f"--{name}={value}" for name, value in settings.items()]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return np.load(array), list(map(float, printed.split()))


def average_precision(scores, labels):
    known = ~np.isnan(labels)
    ranked = labels[known][np.argsort(-scores[known])]
    return (np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked == 1].mean()


def precision(options):
    model, heads = WordModel(options.models), list(labelled_heads(options.wider))
    names, sides = ["ours"], [timed_rounds(model.describe, heads, 1, usable_cores())[0]]
    if options.peer:
        names.append("transformers")
        sides.append(by_transformers(options, heads, workers=usable_cores())[0])
    print(f"{'phrase':34}faces", *names, "precision and recall at 0.5", sep="  ")
    table = []
    for text, labels in read_labels()[1].items():
        scores = [model.classifier([text]).probabilities(vectors) for vectors in sides]
        fits = labels[scores[0] >= 0.5]
        at_half = np.nansum(fits) / np.array([max(np.isfinite(fits).sum(), 1), np.nansum(labels)])
        table.append([*(average_precision(each, labels) for each in scores), *at_half])
        print(f"{text:34}{np.nansum(labels):5.0f}", *(f"{value:.3f}" for value in table[-1]))
    for name, rows in (("bundled", table[:10]), ("others", table[10:]), ("mean", table)):
        print(f"{name:39}", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))
    for peer in sides[1:]:
        print(f"mean cosine of the two sides' vectors: {(sides[0] * peer).sum(axis=1).mean():.4f}")


def speed(options):
    heads = list(itertools.islice(labelled_heads(options.wider), TIMED_HEADS))
    cores = usable_cores()
    seconds = {"ours": timed_rounds(WordModel(options.models).describe, heads, ROUNDS, cores)[1]}
    ways = {
        "transformers, a head on each core": {"workers": cores},
        "transformers, batches of 8 on all cores": {"threads": cores, "batch": 8},
    }
    for name, way in ways.items() if options.peer else ():
        seconds[name] = by_transformers(options, heads, rounds=ROUNDS, **way)[1]
    for name, times in seconds.items():
        ratio = np.median(times) / np.median(seconds["ours"])
        print(f"{name}: {len(heads) / np.median(times):.1f} faces/s; {ratio:.2f} of our time")


def describe_at_random(index, ids):
    """Give faces or photos' rows random vectors, which cost a scan what real ones do."""
    random = np.random.default_rng(0)
    for part in np.array_split(ids, len(ids) // 10_000 + 1):
        with index.catalog() as catalog:
            places = [origin_of(catalog, each) for each in part.tolist()]
        vectors = random.standard_normal((len(part), DIM), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        store(index.engine, list(map(WordVector, part.tolist(), places, vectors)))


def described_index(work):
    if not (folder := work / "faces.asc").exists():
        with Index.create(folder, preset="lop") as index:
            fill_index(index, work / "synthetic", FACES, np.asarray(grace_hopper()))
            with index.engine.read() as reader:
                ids = reader.ids()
            describe_at_random(index, ids)
    return folder


def server(options):
    arguments = [f"--models={options.models}"] if options.models else []
    with serving(described_index(options.work), *arguments) as address:
        client, phrases = Client(address), list(read_labels()[1])
        client.get("search?text=a+warm+up")
        for name, queries in {
            "a new phrase": [{"text": text} for text in phrases],
            "the same again": [{"text": text, "top": 21} for text in phrases],
            "two new phrases": [{"text": f"{t} too", "not_text": f"no {t}"} for t in phrases],
        }.items():
            times = []
            for query in queries:
                start = time.perf_counter()
                assert client.get(f"search?{urlencode(query)}")["coverage"] == 1
                times.append(1000 * (time.perf_counter() - start))
            print(f"{name}: median {np.median(times):.0f} ms, most {max(times):.0f} ms")


def main():
    parts = {part.__name__: part for part in (precision, speed, server)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("wider", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps the index")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--peer", help="a Python that has torch and transformers")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    parts[options.part](options)


if __name__ == "__main__":
    main()
