"""Measure grouping: its quality beside dlib's Chinese whispers, and its cost in a large index.

    python scripts/benchmark_people.py quality LABELLED_PHOTOS [--index INDEX_OF_THEM]
    python scripts/benchmark_people.py scale LABELLED_PHOTOS [--index INDEX_OF_THEM]

Both work on a copy of the index, which is built if none is given. `scale` fills a new one with
synthetic people, whose vectors vary as those of the real ones do.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from vector_gallery import Population

from asc_index import Index
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FaceEntry, PhotoEntry
from asc_index.collection.people.cluster.groups import join_new_faces
from asc_index.evaluation import read_dataset
from asc_index.evaluation.retrieval import IndexedDataset
from asc_index.geometry import Box, Locator

FACES_A_PHOTO = 2
NEW_FACES = 1000
_BATCH = 100_000
_SPOT = Locator(0, Box(0, 0, 9, 9))


def pairwise(truth, groups):
    """Precision, recall and F over all pairs. A face in no group has a negative one."""

    def pairs(*labels):
        counts = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
        return (counts * (counts - 1) // 2).sum()

    has_one = groups >= 0
    right = pairs(truth[has_one], groups[has_one])
    precision, recall = right / max(pairs(groups[has_one]), 1), right / pairs(truth)
    return precision, recall, 2 * precision * recall / max(precision + recall, 1e-12)


def show(label, scores):
    print("{:<46} precision {:.4f}  recall {:.4f}  F {:.4f}".format(label, *scores), flush=True)


def labelled_faces(index, photos):
    """Each photo's person, and its central face or -1."""
    dataset = read_dataset(photos)
    central = map(IndexedDataset(index, dataset).central_face, range(len(dataset.paths)))
    faces = np.array([-1 if face is None else face for face in central])
    return np.unique(dataset.people, return_inverse=True)[1], faces


def people_of(index, faces):
    with index.catalog() as catalog:
        people = {face: tag.person for face, tag in catalog.tags.items()}
    return np.array([people.get(face) or -1 for face in faces.tolist()])


def quality(source, photos, folder):
    import dlib

    source.backup(folder)
    truth, faces = labelled_faces(source, photos)
    print(f"{source.settings.preset}: {len(source):,} faces in {len(truth):,} photos")
    with Index.open(folder) as index:
        for strictness in (0, -1, -0.5, 0.5, 1):
            index.people.group(strictness=strictness)
            show(f"asc-index, strictness {strictness}", pairwise(truth, people_of(index, faces)))
    with source.engine.read() as reader:
        ids = reader.ids()
        vectors = [dlib.vector(row) for row in reader.vectors(ids).tolist()]
        found = np.flatnonzero(faces >= 0)
        labelled = reader.vectors(faces[found])
    # Its thresholds are those that pass from 3 in 1,000 to 1 in 100,000 pairs of strangers.
    strangers = (labelled @ labelled.T)[truth[found, None] != truth[found]]
    results = {}
    for cosine in np.quantile(strangers, 1 - np.geomspace(3e-3, 1e-5, 12)):
        labels = np.array(dlib.chinese_whispers_clustering(vectors, np.sqrt(2 - 2 * cosine)))
        results[cosine] = pairwise(truth, np.where(faces < 0, -1, labels[ids.searchsorted(faces)]))
        show(f"Chinese whispers, cosine {cosine:.3f}", results[cosine])
    best = max(results, key=lambda cosine: results[cosine][2])
    show("Chinese whispers, at its best", results[best])


def add_faces(index, ids, vectors, is_new):
    """Store only what grouping reads: no files and no crops."""

    def add(writer):
        catalog = Catalog(writer)
        writer.add(ids, vectors=vectors)
        for faces in ids.reshape(-1, FACES_A_PHOTO).tolist():
            photo = faces[0].to_bytes(8, "little") * 2
            catalog.photos[photo] = PhotoEntry(((100, 100),), tuple(faces), 1)
            for face in faces:
                catalog.faces[face] = FaceEntry(photo, _SPOT, False, np.empty(0))
                if is_new:
                    catalog.unsorted[face] = b""

    index.engine.write(add)


def watch_grouping(index, vectors):
    """Run the command in a process of its own, and search meanwhile, ten times a second."""
    command = [sys.executable, "-m", "asc_index", "people", "group", "--index", index.folder]
    index.engine.search(vectors[0])
    started, memory, searches = time.perf_counter(), 0, []
    with subprocess.Popen(command) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            usage = process.memory_info()
            memory = max(memory, usage.rss - getattr(usage, "shared", 0))  # less the mapped index
            cpu = sum(process.cpu_times()[:2])
            searches.append(seconds_of(index.engine.search, vectors[len(searches) % len(vectors)]))
            time.sleep(0.1)
    if child.returncode:
        sys.exit("grouping failed")
    print(f"{time.perf_counter() - started:.1f} s, {cpu:.1f} s of CPU, {memory / 1e6:.0f} MB")
    print(f"{len(searches)} searches meanwhile, p95 {np.quantile(searches, 0.95) * 1e3:.1f} ms")


def seconds_of(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def time_pages_and_edits(people):
    total = people.list(0, 0).total
    largest, usual = people.list(0, 1).people[0], people.list(total // 10, 20).people
    calls = {
        f"the first 60 of {total:,} people": lambda n: people.list(0, 60),
        "the last 60": lambda n: people.list(total - 60, 60),
        f"60 of a person's {largest.faces:,} faces": lambda n: people.faces(largest.person, 0, 60),
        "naming a group": lambda n: people.name(usual[n].person, f"Person {n}"),
        "merging two": lambda n: people.merge([usual[n].person, usual[n + 10].person]),
        "undoing an edit": lambda n: people.undo(),
        "60 ungrouped faces": lambda n: people.ungrouped(0, 60),
        "a person's likely faces": lambda n: people.likely(usual[n].person),
        "20 questions": lambda n: people.questions(),
    }
    for label, call in calls.items():
        print(f"{label}: {statistics.median(seconds_of(call, n) for n in range(5)) * 1e3:.0f} ms")


def fill(source, photos, work, size):
    """Make `work/faces.asc`, and `work/faces.npz` with the labels and some faces to add later."""
    truth, faces = labelled_faces(source, photos)
    found = faces >= 0
    real = source.get_vectors(faces[found]), np.unique(truth[found], return_inverse=True)[1]
    rng = np.random.default_rng(0)
    # As in an archive, a few people are in thousands of photos and many are in one or two.
    shares = 1 / np.arange(5, size // 7 + 5) ** 0.75
    truth = rng.choice(len(shares), size + NEW_FACES, p=shares / shares.sum())
    vectors = Population.fit(*real).faces_of(truth, rng)
    ids = rng.choice(2**53, len(truth), replace=False)
    models = source.profile.models_folder
    with Index.create(work / "faces.asc", settings=source.settings, models=models) as index:
        for start in range(0, size, _BATCH):
            part = slice(start, min(start + _BATCH, size))
            add_faces(index, ids[part], vectors[part], is_new=False)
        index.engine.maintain()
    np.savez(work / "faces.npz", truth=truth[:size], ids=ids, new=vectors[size:])


def scale(work, folder):
    with np.load(work / "faces.npz") as arrays:
        truth, ids, new = arrays["truth"], arrays["ids"], arrays["new"]
    size = len(truth)
    print(f"{size:,} faces of {len(np.unique(truth)):,} people, {new.shape[1]} dimensions")
    with Index.open(shutil.copytree(work / "faces.asc", folder)) as index:
        watch_grouping(index, new)
        show("the synthetic people", pairwise(truth, people_of(index, ids[:size])))
        time_pages_and_edits(index.people)
        add_faces(index, ids[size:], new, is_new=True)
        seconds = seconds_of(join_new_faces, index.engine, index.profile)
        print(f"sorting {len(new):,} new faces: {seconds:.1f} s")


def indexed(arguments, folder):
    if arguments.index:
        return Index.open(arguments.index, models=arguments.models)
    index = Index.create(folder, models=arguments.models)
    index.add(arguments.photos)
    return index


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["quality", "scale"])
    parser.add_argument("photos", type=Path, help="a folder a person")
    parser.add_argument("--index", type=Path, help="an index of those photos")
    parser.add_argument("--models", type=Path, help="a folder with the model files")
    parser.add_argument("--faces", type=int, default=100_000, help="for scale; an even number")
    parser.add_argument("--work", type=Path, help="keep the synthetic index here, to use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        copy, work = Path(scratch, "copy.asc"), arguments.work or Path(scratch)
        if arguments.part == "quality" or not (work / "faces.npz").exists():
            with indexed(arguments, Path(scratch, "source.asc")) as source:
                if arguments.part == "quality":
                    return quality(source, arguments.photos, copy)
                fill(source, arguments.photos, work, arguments.faces)
        scale(work, copy)


if __name__ == "__main__":
    main()
