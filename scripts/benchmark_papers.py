"""The papers' kernels beside their peers, and binning on darkened faces.

    python scripts/benchmark_papers.py DATA descriptors coder binning partition
    python scripts/benchmark_papers.py DATA query scale --index DIR

DATA holds lfw and yaleb. DIR is a `paper` index of lfw/dev. Whatever is timed has one thread.
"""

import argparse
import re
import tempfile
import time
import zlib
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from asc_index import Index
from asc_index.coding import Dictionary, atom_parts, attribute_penalties, learn_dictionary
from asc_index.descriptors import (
    DESCRIPTORS,
    code_images,
    histograms,
    nearest_neighbours,
)
from asc_index.descriptors.distance import fill_distances
from asc_index.engine import Engine
from asc_index.evaluation import read_dataset
from asc_index.evaluation.papers.mascdl_faces import Experiment, darken, read_faces
from asc_index.evaluation.papers.mascdl_trials import Trials
from asc_index.geometry import Box
from asc_index.imaging import read_picture, to_grey
from asc_index.imaging.binning import bin_face
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.settings import BINNINGS
from asc_index.presets.paper.learner import learn_reduction
from asc_index.presets.paper.patches import face_histograms, histograms_by_patch
from asc_index.ranking.ranker import Example


def seconds(calls, repeats=5):
    """Each call's least processor time. They take turns, so that a busy spell slows all alike."""
    times = np.empty((repeats + 1, len(calls)))
    for row in times:
        for place, call in enumerate(calls):
            start = time.process_time()
            call()
            row[place] = time.process_time() - start
    return times[1:].min(axis=0)  # the first turn compiles


def dev_photos(data, count):
    photos = sorted((data / "lfw" / "dev").glob("*/*.jpg"))
    return photos[:: len(photos) // count][:count]


def dev_faces(data, count):
    settings = Settings("paper")
    return read_faces(Pipeline(settings, gather_models(settings)), dev_photos(data, count))[0]


def descriptors(arguments):
    from skimage.feature import local_binary_pattern

    def their_codes(grey):
        return local_binary_pattern(grey, 8, 1)

    def their_histogram(grey):
        return np.bincount(their_codes(grey).astype(np.uint8).ravel(), minlength=256)

    photos = [to_grey(read_picture(path)) for path in dev_photos(arguments.data, 16)]
    sets = {
        "128 x 128": [photo[61:189, 61:189].copy() for photo in photos],
        "250 x 250": photos,
        "1000 x 1000": [np.block([photos[n : n + 4] for n in range(0, 16, 4)])],
    }
    calls = {"scikit-image LBP": (their_histogram, their_codes)} | {
        name: (partial(histograms, descriptor=name), partial(code_images, descriptor=name))
        for name in DESCRIPTORS
    }

    def describe_all(call, pictures):
        for picture in pictures:
            call(picture)

    for size, pictures in sets.items():
        runs = [partial(describe_all, call, pictures) for pair in calls.values() for call in pair]
        each = 1e6 * seconds(runs, 40).reshape(-1, 2) / len(pictures)
        times = dict(zip(calls, each, strict=True))
        print(f"\n{size}: microseconds for the histogram and for the code images; over our LBP's")
        for name, own in times.items():
            ratios = own / times["lbp"]
            print(f"  {name:17}{own[0]:9.0f}{own[1]:9.0f}{ratios[0]:9.1f}{ratios[1]:9.1f}")


def coder(arguments):
    faces = dev_faces(arguments.data, 600)
    counts = next(histograms_by_patch([face.aligned for face in faces], "lop", [17]))
    male = np.array([[2 * face.probabilities[0] - 1] for face in faces])
    print(f"\nThe left eye's patch of {len(faces)} faces; microseconds a vector")
    print("  dim     K  lambda  atoms used     ours    SPAMS  ratio | weighted, ratio | objective")
    for dimensions, size, lam in (
        *((32, 256, lam) for lam in (0.25, 0.1, 0.01, 1e-4)),
        *((32, size, 0.25) for size in (100, 800, 3200)),
        (0, 400, 0.1),
    ):
        vectors = learn_reduction(17, counts, dimensions, len(faces))[1]
        parts, weights = atom_parts(size), attribute_penalties(male, sigma=5)
        atoms = learn_dictionary(vectors, parts, lam, weights, rounds=0, blend=4)
        print(f"  {atoms.shape[1]:3}{size:6}{lam:8g}{race(vectors, atoms, parts, lam, weights)}")


def race(vectors, atoms, parts, lam, weights):
    """SPAMS is timed in single precision wherever that reaches the objective, else in double."""
    import spams

    options = {"lambda1": lam / 2, "pos": True, "numThreads": 1}

    def columns(precision):
        return [np.asfortranarray(a.T, precision) for a in (vectors, atoms, weights[:, parts])]

    def objective(codes):
        errors = vectors - codes.astype(float) @ atoms
        return (errors**2).sum(axis=1) + lam * (codes * weights[:, parts]).sum(axis=1)

    codes = Dictionary(atoms, parts).encode(vectors, lam, weights).dense(len(atoms))
    single_gap, gap = (
        np.abs(objective(codes) / objective(theirs.toarray().T) - 1).max()
        for theirs in (spams.lassoWeighted(*columns(p), **options) for p in (np.float32, float))
    )
    x, d, w = columns(np.float32 if single_gap <= 1e-4 else float)
    calls = (
        lambda: Dictionary(atoms).encode(vectors, lam),
        lambda: spams.lasso(x, d, **options),
        lambda: Dictionary(atoms, parts).encode(vectors, lam, weights),
        lambda: spams.lassoWeighted(x, d, w, **options),
    )
    ours, theirs, ours_weighted, theirs_weighted = 1e6 * seconds(calls, 3) / len(vectors)
    return (
        f"{(codes > 0).sum(axis=1).mean():12.1f}{ours:9.1f}{theirs:9.1f}{theirs / ours:7.1f} |"
        f"{theirs_weighted / ours_weighted:16.1f} | within {gap:.0e} | SPAMS timed in {x.dtype}"
    )


def yale_sets(data):
    """Gallery: lights within 12 degrees. Probes: the rest within 50 of azimuth, 45 of elevation."""
    gallery, probes = [], []
    for path in sorted((data / "yaleb").glob("*/*.png")):
        if light := re.search(r"A[+-](\d+)E[+-](\d+)", path.name):
            azimuth, elevation = map(int, light.groups())
            if azimuth <= 50 and elevation <= 45:
                (gallery if max(azimuth, elevation) <= 12 else probes).append(path)
    return gallery, probes


def binning(arguments):
    gallery, probes = yale_sets(arguments.data)
    truth, random = np.array([path.parent.name for path in probes]), np.random.default_rng(0)
    known, clean = ([to_grey(read_picture(path)) for path in paths] for paths in (gallery, probes))
    dark = [darken(grey, random) for grey in clean]

    def show(label, name_of):
        rates = [100 * np.mean(np.array(name_of(faces)) == truth) for faces in (clean, dark)]
        print(f"  {label:30}{rates[0]:7.1f}{rates[1]:7.1f}", flush=True)

    def by_histograms(mode, faces):
        whole = Box(0, 0, *known[0].shape[::-1])
        binned = ([bin_face(grey, whole, mode) for grey in each] for each in (faces, known))
        counts = (histograms(each, "lop", grid=(16, 14), radius=2) for each in binned)
        return [gallery[row].parent.name for row in nearest_neighbours(*counts)]

    def by_index(index, faces):
        return [Path(index.search(face, top=1, expand=False)[0].path).parent.name for face in faces]

    print(f"\nRank-1, %, of {len(probes)} probes in {len(gallery)} photos: clean, darkened")
    for mode in BINNINGS:
        show(f"LOP and chi-square, {mode}", partial(by_histograms, mode))
    for preset in ("paper", "lop"):
        for mode in ("off", "auto"):
            settings = Settings(preset, cropped=True, binning=mode)
            with (
                tempfile.TemporaryDirectory() as folder,
                Index.create(Path(folder, "yale.asc"), settings=settings) as index,
            ):
                index.add(gallery, workers=1)
                show(f"{preset} preset, {mode}", partial(by_index, index))


def indexed_examples(index):
    with index.engine.read() as reader:
        ids = reader.ids()
        return list(map(Example, reader.codewords(ids), reader.probabilities(ids)))


def query_seconds(ranker, engine, examples):
    """From an example's codewords to the ids and scores of the best 20; the mean of 100 queries."""
    asked = examples[:: max(len(examples) // 100, 1)]

    def rank_all():
        for example in asked:
            with engine.read() as reader:
                ranking = ranker.ranking([example], (), {})
                ranking.candidates(reader, 20, {"weights": ranking.weights}, {})

    return seconds([rank_all], 3)[0] / len(asked)


def query(arguments):
    """The scan has no branch on its values, so a sample's histograms, repeated, stand for all."""
    sample = [face_histograms(f.aligned, "lop").ravel() for f in dev_faces(arguments.data, 100)]
    with Index.open(arguments.index) as index:
        examples = indexed_examples(index)
        ours = query_seconds(index.pipeline.ranker, index.engine, examples)
    gallery = np.resize(sample, (len(examples), sample[0].size))
    [scan] = seconds([partial(fill_distances, gallery[:1], gallery, np.empty((1, len(gallery))))])
    size = np.mean([len(each.description) for each in examples])
    print(
        f"\n{len(examples):,} faces with {size:,.0f} codewords each:"
        f" a query takes {1e3 * ours:.2f} ms, a chi-square scan {1e3 * scan:.0f} ms:"
        f" {scan / ours:.0f} times as long"
    )


def scale(arguments):
    """Each made-up face has some patches of one indexed face, and the rest of another."""
    with Index.open(arguments.index) as index:
        examples, pipeline = indexed_examples(index), index.pipeline
    random = np.random.default_rng(0)

    def made_up():
        one, other = (examples[n] for n in random.integers(len(examples), size=2))
        cut = random.integers(pipeline.spec.codeword_count)
        first, second = one.description, other.description
        return np.concatenate([first[first < cut], second[second >= cut]]), one.probabilities

    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(Path(folder, "index"), pipeline.spec) as engine,
    ):
        for ids in np.array_split(np.arange(arguments.faces), 20):
            words, known = zip(*(made_up() for _ in ids), strict=True)
            engine.write(methodcaller("add", ids, None, words, known))
        engine.maintain()
        each = query_seconds(pipeline.ranker, engine, examples)
    print(f"\n{arguments.faces:,} made-up faces: a query takes {1e3 * each:.1f} ms")


def partition(arguments):
    """Half of the training people are searched, and the dictionaries are learned from the rest."""
    whole = read_dataset(arguments.data / "lfw" / "train")
    is_held = np.array([zlib.crc32(person.encode()) % 2 == 0 for person in whole.people])
    held, rest = whole.subset(np.flatnonzero(is_held)), whole.subset(np.flatnonzero(~is_held))
    settings = Settings("paper")
    pipeline = Pipeline(settings, gather_models(settings))
    faces, training = (read_faces(pipeline, paths)[0] for paths in (held.paths, rest.paths[::3]))
    queries, names = held.queries(5, 10), pipeline.attribute_names
    experiment = Experiment(pipeline, held.people, queries, faces, training, names)
    folder = tempfile.TemporaryDirectory()
    trials = Trials(experiment, "lop", 35, folder.name)

    def show(label, paper):
        run, control = trials.run(paper), trials.run(paper, divided=False)
        gain = run.estimate(run.average_precisions() - control.average_precisions())
        print(f"  {label:45}{100 * run.map().value:6.1f}  {gain.percent()}", flush=True)

    print(
        f"\n{len(queries)} queries in {len(held.names)} photos: mAP; gain over undivided segments"
    )
    soft = replace(settings.paper, coder="asc-w")
    for attributes in (soft.partition, ("male", "smiling")):
        for sigma in (0, 2, 5, 10):
            show(f"{attributes}, sigma {sigma}", replace(soft, partition=attributes, sigma=sigma))
    show("MASCDL, agreement of all attributes", replace(settings.paper, signature=names))
    show("MASCDL, agreement of the lasting ones", settings.paper)
    folder.cleanup()


def main():
    parts = {part.__name__: part for part in (descriptors, coder, binning, query, scale, partition)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--index", type=Path)
    parser.add_argument("--faces", type=int, default=100_000, help="for scale")
    arguments = parser.parse_args()
    if {"query", "scale"} & set(arguments.parts) and arguments.index is None:
        parser.error("query and scale need --index")
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments)


if __name__ == "__main__":
    main()
