"""How well the vector presets find people, and turn strangers away.

    python scripts/benchmark_recognition.py DATA WORK --models DIR [--preset NAME] [--part NAME]...

DATA holds lfw/dev, cfp/dev, wider, orl and yaleb. WORK keeps the indexes and the peer's vectors
between runs. DIR holds the fetched networks.
"""

import argparse
import csv
import subprocess
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from asc_index import Box, Index, evaluate
from asc_index.evaluation import Rankings, order_by_score, read_dataset
from asc_index.geometry import central_face
from asc_index.imaging import encode_jpeg, read_picture
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.gallery import ArrayGallery, Facts, unit
from asc_index.ranking.refined import refine_query

STRANGERS = 300  # in each altered set
BURST = 100
GROUPS = ("Male", "Female", "White", "Black", "Asian", "Indian")
LABELS = Path(__file__).parent / "labels" / "everyday-attributes.csv"


class Faces:
    """A folder of named people, indexed: every face's vector, and each photo's central face."""

    def __init__(self, bench, folder):
        self.dataset = read_dataset(folder)
        with bench.index_of(folder) as index:
            files = index.file_statuses(self.dataset.paths)
            self.ranker = index.pipeline.ranker
            self.vectors = index.get_vectors([face.face for file in files for face in file.faces])
        self.photos = np.repeat(np.arange(len(files)), [len(file.faces) for file in files])
        self.people = np.unique(self.dataset.people, return_inverse=True)[1][self.photos]
        self.central = np.array(
            [
                self.photos.searchsorted(photo)
                + central_face([f.box for f in file.faces], file.sizes[0])
                for photo, file in enumerate(files)
                if file.faces
            ]
        )

    def matches(self, query, rows, vectors=None):
        """Which of `rows` the default search calls matches."""
        facts = Facts.of(self.vectors if vectors is None else vectors)
        facts = replace(facts, pictures=self.photos) if vectors is None else facts
        gallery, example = ArrayGallery(facts, rows), facts.vectors[[query]]
        calibration, kinship = self.ranker.calibration, self.ranker.kinship
        refined = refine_query(gallery, example, example[:0], calibration, kinship=kinship)
        nearest = gallery.nearest(refined.vector, 200).ids
        chances = refined.judge(facts.vectors[nearest], facts[nearest].__getitem__)[1]
        return nearest[chances >= MATCH]

    def fooled(self, queries, extra=None):
        """The share of queries that get a match once their person's photos are taken out.

        Only a face with a label counts: LFW's people often stand behind each other.
        """
        vectors = None if extra is None else np.vstack([self.vectors, extra])
        people = np.pad(self.people, (0, 0 if extra is None else len(extra)), constant_values=-1)
        others = (np.flatnonzero(people != people[query]) for query in queries)
        found = (self.matches(q, rows, vectors) for q, rows in zip(queries, others, strict=True))
        labelled = np.r_[self.central, len(self.people) : len(people)]
        return np.mean([np.isin(each, labelled).any() for each in found])

    def kept(self, queries, among=None):
        """The share of the queries' other photos, of those with a face, that are matches."""
        found = total = 0
        for query in queries:
            is_other = self.photos != self.photos[query]
            own = set(self.photos[is_other & (self.people == self.people[query])])
            rows = np.flatnonzero(is_other if among is None else is_other & among)
            found, total = (
                found + len(own & set(self.photos[self.matches(query, rows)])),
                total + len(own),
            )
        return found / total

    @property
    def firsts(self):
        return self.central[np.unique(self.people[self.central], return_index=True)[1]]


class Bench:
    def __init__(self, options, preset):
        self.data, self.work, self.models, self.preset = (
            options.data,
            options.work,
            options.models,
            preset,
        )

    def index_of(self, photos):
        folder = self.work / f"{photos.parent.name}-{photos.name}-{self.preset}.asc"
        if not folder.exists():
            Index.create(folder, self.preset, models=self.models).close()
        index = Index.open(folder, models=self.models)
        index.add(photos, upgrade=True)
        return index

    @cached_property
    def lfw(self):
        return Faces(self, self.data / "lfw" / "dev")

    def altered(self, name, change):
        """One photo each of some LFW people, changed in one way."""
        folder, dataset = self.work / "altered" / name, self.lfw.dataset
        for photo in np.unique(dataset.people, return_index=True)[1][:STRANGERS]:
            path = folder / dataset.names[photo]
            if not path.exists():
                path.parent.mkdir(parents=True)
                path.write_bytes(encode_jpeg(change(read_picture(dataset.paths[photo])), 95))
        return Faces(self, folder)


def accuracy(bench):
    for name, protocol in (("lfw", {"min_photos": 10, "queries_per_person": 10}), ("cfp", {})):
        with bench.index_of(bench.data / name / "dev") as index:
            for expand in (True, False):
                result = evaluate(
                    bench.data / name / "dev", index=index.folder, expand=expand, **protocol
                )
                figures = (figure for key, figure in result.figures.items() if "map" in key)
                print(
                    name,
                    "expanded" if expand else "plain",
                    *(f"{t} {v.percent()};" for t, v in figures),
                )


def strangers(bench):
    lfw = bench.lfw
    many = lfw.central[np.isin(lfw.photos[lfw.central], lfw.dataset.queries(10, 10))]
    counts = np.bincount(lfw.people[lfw.central])[lfw.people[lfw.central]]
    few = lfw.central[np.isin(counts, (2, 3))][:300]
    print(f"LFW: strangers {lfw.fooled(lfw.firsts[::2]):.1%}; kept {lfw.kept(many):.1%}, ", end="")
    print(f"of people with 2 or 3 photos {lfw.kept(few):.1%}")
    for name, change in (
        ("blurred", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 5)),
        (
            "tiny",
            lambda pixels: cv2.resize(
                cv2.resize(pixels, (45, 45), None, 0, 0, cv2.INTER_AREA), (250, 250)
            ),
        ),
    ):
        faces = bench.altered(name, change)
        print(
            f"{name}, {len(faces.firsts)} people found: strangers {faces.fooled(faces.firsts):.1%}"
        )
    for name in ("yaleb", "orl"):
        faces = Faces(bench, bench.data / name)
        queries = faces.central[:: 1 + len(faces.central) // 400]
        print(
            f"{name}, {len(faces.central)} faces: strangers {faces.fooled(queries):.1%}; ", end=""
        )
        print(f"kept {faces.kept(queries):.1%}")
    print(f"orl with a burst: strangers {faces.fooled(queries, burst(bench)):.1%}")
    children(bench)
    rng, known = np.random.default_rng(0), np.unique(lfw.people[many])
    for count in (1, 3, 12):
        albums = (
            [one, *rng.choice(known[known != one], count - 1, replace=False)] for one in known
        )
        shares = [
            lfw.kept(many[lfw.people[many] == a[0]][:3], np.isin(lfw.people, a)) for a in albums
        ]
        print(f"albums of {count}: kept {np.mean(shares):.1%}")


def groups(bench):
    """By the model-labelled columns of LFW's table. A person has what half of their photos have."""
    lfw = bench.lfw
    with (bench.data / "lfw" / "attributes.csv").open() as table:
        rows = {row["path"]: row for row in csv.DictReader(table)}
    names = [f"dev/{lfw.dataset.names[photo]}" for photo in lfw.photos[lfw.central]]
    people = lfw.people[lfw.central]
    counts = np.bincount(people)
    for group in GROUPS:
        marks = np.bincount(people, [rows.get(name, {}).get(group) == "1" for name in names])
        firsts = lfw.firsts[(2 * marks >= counts)[lfw.people[lfw.firsts]]]
        # Each person counts once, or the few with many photos would decide the figure.
        kept = [lfw.kept([face]) for face in firsts[counts[lfw.people[firsts]] > 1]]
        print(f"{group}: strangers {lfw.fooled(firsts):.1%} of {len(firsts)} people; ", end="")
        print(f"kept {np.mean(kept):.1%} of {len(kept)} people's photos")


def burst(bench):
    """The vectors of many frames of one pose."""
    rng, first = np.random.default_rng(0), Image.open(bench.lfw.dataset.paths[0])
    shakes = ((rng.uniform(-4, 4), tuple(rng.integers(-5, 6, 2))) for _ in range(BURST))
    frames = (
        first.rotate(angle, Image.Resampling.BICUBIC, translate=shift) for angle, shift in shakes
    )
    with bench.index_of(bench.data / "orl") as index:
        return np.array([index.pipeline.describe_query(frame).vector for frame in frames])


def children(bench):
    """Each child of wider/dev, sought among the children of all photos but its own."""
    with (bench.data / "wider" / "boxes.csv").open() as boxes, LABELS.open() as labels:
        rows = list(csv.DictReader(boxes))
        chosen = [rows[int(row["row"])] for row in csv.DictReader(labels) if row["child"] == "1"]
    found = []
    with bench.index_of(bench.data / "wider" / "dev") as index:
        for row in chosen:
            box = Box(*(int(row[key]) for key in Box._fields))
            faces = index.file_status(bench.data / "wider" / row["path"]).faces
            found += [(f.face, row["path"]) for f in faces if f.box.overlap(box) > 0.3][:1]
        vectors = index.get_vectors([face for face, _ in found])
    photos = np.array([photo for _, photo in found])
    others = (np.flatnonzero(photos != photo) for photo in photos)
    wrong = [bench.lfw.matches(query, rows, vectors).size > 0 for query, rows in enumerate(others)]
    print(f"{len(found)} children: strangers {np.mean(wrong):.1%}")


def peer(options):
    for name, flags in (("lfw", []), ("cfp", []), ("cfp", ["--padded"])):
        dataset = read_dataset(options.data / name / "dev")
        saved = options.work / f"peer-{name}{''.join(flags)}.npz"
        if not saved.exists():
            command = [sys.executable, Path(__file__).with_name("opencv_peer.py"), options.models]
            listing = "\n".join(map(str, dataset.paths))
            subprocess.run([*command, saved, "2", *flags], input=listing, text=True, check=True)
        with np.load(saved) as arrays:
            print(name, *flags, "OpenCV's steps:", *peer_figures(dataset, name, **arrays))


def peer_figures(dataset, name, photos, boxes, vectors):
    vectors = unit(vectors)

    def order(query):
        own = np.flatnonzero(photos == query)
        face = central_face(
            [Box(*box) for box in boxes[own]], Image.open(dataset.paths[query]).size
        )
        if face is None:
            return np.empty(0, int)
        return order_by_score(vectors @ vectors[own[face]], np.random.default_rng(0), photos)

    stems = np.array([path.stem for path in dataset.paths])
    is_query = np.isin(stems, ("frontal-01", "frontal-02"))
    queries = dataset.queries(10, 10) if name == "lfw" else np.flatnonzero(is_query)
    yield f"mAP {Rankings.collect(dataset.people, queries, map(order, queries)).map().percent()}"
    if name == "cfp":
        is_profile = np.char.startswith(stems, "profile")
        orders = (each[is_profile[each]] for each in map(order, queries))
        profiles = Rankings.collect(dataset.people, queries, orders, eligible=is_profile)
        yield f"of profiles {profiles.map().percent()}"


def main():
    parts = {part.__name__: part for part in (accuracy, strangers, groups)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--preset", action="append")
    parser.add_argument("--part", action="append", choices=[*parts, "peer"])
    options = parser.parse_args()
    chosen = options.part or [*parts, "peer"]
    options.work.mkdir(parents=True, exist_ok=True)
    for preset in options.preset or ["sface", "resnet", "lop"]:
        bench = Bench(options, preset)
        for name in (name for name in chosen if name in parts):
            print(f"\n{preset}: {name}", flush=True)
            parts[name](bench)
    if "peer" in chosen:
        peer(options)


if __name__ == "__main__":
    main()
