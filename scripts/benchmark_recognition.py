"""How well `lop` and `resnet` find people, tell attributes, turn strangers away and learn.

    python scripts/benchmark_recognition.py DATA WORK --models DIR [--preset NAME] [--part NAME]...

DATA holds lfw/dev, lfw/attributes.csv, orl and yaleb. WORK keeps the indexes and the peer's vectors
between runs. DIR holds dlib's network and, for the part `peer`, its five-point predictor.
"""

import argparse
import contextlib
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.metrics import roc_auc_score

from asc_index import Index
from asc_index.attributes.names import COLOUR_ATTRIBUTES, CORE_ATTRIBUTES, OPPOSITES
from asc_index.attributes.teaching import teach
from asc_index.collection.catalog.columns import appearance_of
from asc_index.errors import NoFaceError
from asc_index.evaluation import Rankings, order_by_score, read_dataset
from asc_index.evaluation.retrieval import IndexedDataset, Protocol
from asc_index.evaluation.run import evaluate
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.expansion import refine_query
from asc_index.tables import read_attribute_table
from asc_index.training.calibration import ArrayGallery

TAUGHT = ("eyeglasses", "smiling", "mustache", "wearing_hat", "blond_hair")
DRAWS = 20
TONED_PHOTOS = 600


class Bench:
    """An index of lfw/dev, and each photo's central face."""

    def __init__(self, index, dataset, data):
        self.index, self.dataset, self.data = index, dataset, data
        self.table = data / "lfw" / "attributes.csv"
        self.indexed = IndexedDataset(index, dataset)
        central = [self.indexed.central_face(photo) for photo in range(len(dataset.paths))]
        self.photos = np.array([photo for photo, face in enumerate(central) if face is not None])
        self.faces = [central[photo] for photo in self.photos]
        self.people = np.unique(dataset.people, return_inverse=True)[1]
        self.counts = np.bincount(self.people)[self.people]
        self.columns = read_attribute_table(self.table)

    def labels(self, name, use_opposite=True):
        """For each central face: 1, 0, or NaN where the table does not settle it."""
        names = [name, OPPOSITES[name]] if use_opposite and name in OPPOSITES else [name]
        columns = self.columns.labels_for(self.dataset.paths, names)[self.photos]
        unsettled = (columns.sum(axis=1) != 1) if len(names) == 2 else False
        return np.where(unsettled, np.nan, columns[:, 0])


def auc(labels, scores):
    known = ~np.isnan(labels) & ~np.isnan(scores)
    return roc_auc_score(labels[known], scores[known])


def accuracy(bench):
    def run(**options):
        protocol = {"min_photos": 10, "queries_per_person": 10, **options}
        return evaluate(bench.dataset, index=bench.index.folder, **protocol)

    default, plain, probed = run(attributes=bench.table), run(expand=False), run(codewords=True)
    print(f"faces {default.faces}, photos with none {len(bench.people) - len(bench.photos)}")
    print("mAP", default.rankings.map().percent())
    print("mAP with --no-expand", plain.rankings.map().percent())
    print("attribute mAP", default.figures["attribute_map"][1].percent())
    exact, lists = (each.rankings.precision(10).percent() for each in (run(exact=True), probed))
    print(f"P@10 exact {exact}, through the codewords {lists}")


def drift(bench):
    """People with few photos, whom a query that drifts would lose first."""
    for photos in (2, 3):
        queries = np.flatnonzero(bench.counts == photos)[:300]
        expanded, plain = (
            bench.indexed.rankings(queries, Protocol(expand=expand, exact=True)).map().percent()
            for expand in (True, False)
        )
        print(f"people with {photos} photos: mAP {expanded}, with --no-expand {plain}")


def attributes(bench):
    names = bench.index.pipeline.attribute_names
    told = [bench.index.face(face).attributes for face in bench.faces]
    columns = {name: np.array([each[name] for each in told], float) for name in names}
    for name, column in columns.items():
        found, marked = np.mean(column > 0.5), np.nanmean(bench.labels(name, False))
        score = auc(bench.labels(name), column)
        print(f"{name:18} AUC {score:.3f}, told {found:.0%}, marked {marked:.0%}")
    for use_opposite, title in ((True, "opposite columns as negatives"), (False, "every 0 as one")):
        mean = np.mean([auc(bench.labels(n, use_opposite), columns[n]) for n in CORE_ATTRIBUTES])
        print(f"mean AUC of the 16, with {title}: {mean:.3f}")
    print(f"taken for monochrome: {np.isnan(columns['black_hair']).mean():.1%}")
    toned(bench, columns)


def toned(bench, columns):
    """The same photos as sepia JPEGs."""
    pipeline = bench.index.pipeline
    rows = np.arange(len(bench.photos))[:: len(bench.photos) // TONED_PHOTOS]
    told = np.full((len(rows), len(columns)), np.nan)
    for place, row in enumerate(rows):
        grey = Image.open(bench.dataset.paths[bench.photos[row]]).convert("L")
        file = io.BytesIO()
        ImageOps.colorize(grey, "#20100a", "#fff4dc", "#a07850").save(file, "JPEG")
        try:
            centre = grey.width / 2, grey.height / 2
            told[place] = pipeline.describe_query(file.getvalue(), at=centre).attributes
        except NoFaceError:
            continue
    sepia = dict(zip(columns, told.T, strict=True))
    plain = [name for name in CORE_ATTRIBUTES if name not in COLOUR_ATTRIBUTES]
    before = np.mean([auc(bench.labels(name)[rows], columns[name][rows]) for name in plain])
    after = np.mean([auc(bench.labels(name)[rows], sepia[name]) for name in plain])
    unknown = np.isnan(sepia["black_hair"][~np.isnan(sepia["male"])]).mean()
    print(f"{len(rows)} photos in sepia: colours unknown in {unknown:.1%}; ", end="")
    print(f"mean AUC of the other {len(plain)} {after:.3f}, in colour {before:.3f}")


def strangers(bench):
    """Each person once with all their photos taken out, and the dev queries with theirs left in."""
    pairs = [(f.face, photo) for photo, file in enumerate(bench.indexed.files) for f in file.faces]
    ids, photo_of = np.array(pairs).T
    vectors, owners = bench.index.get_vectors(ids), bench.people[photo_of]
    example_of = dict(zip(bench.photos, bench.index.get_vectors(bench.faces), strict=True))
    profile, rng = bench.index.profile, np.random.default_rng(0)

    def search(photo, is_stranger, share):
        """The best chance of each other photo, and whether it shows the query's person."""
        kept = (rng.random(owners.max() + 1) < share)[owners]
        kept[owners == bench.people[photo]], kept[photo_of == photo] = not is_stranger, False
        gallery = ArrayGallery(vectors, np.flatnonzero(kept))
        example = example_of[photo][np.newaxis]
        query = refine_query(gallery, example, example[:0], profile.pipeline.ranker.calibration)
        rows, _ = gallery.nearest(query.vector, 100)
        chances = np.zeros(len(bench.people))
        np.maximum.at(chances, photo_of[rows], query.judge(vectors[rows])[1])
        same = (bench.people == bench.people[photo]) & (np.arange(len(chances)) != photo)
        return chances, same & (not is_stranger)

    def kept_share(searches):
        return np.concatenate([chances[same] >= MATCH for chances, same in searches]).mean()

    firsts = bench.photos[np.unique(bench.people[bench.photos], return_index=True)[1]]
    many = np.intersect1d(bench.dataset.queries(10, 10), bench.photos)
    few = bench.photos[np.isin(bench.counts[bench.photos], (2, 3))][:400]
    for share in (1, 0.1, 0.01):
        absent = [search(photo, True, share) for photo in firsts]
        of_many, of_few = ([search(photo, False, share) for photo in each] for each in (many, few))
        wrong = np.mean([chances.max() >= MATCH for chances, _ in absent])
        print(
            f"about {share * len(ids):.0f} faces: {wrong:.1%} of {len(absent)} strangers get a "
            f"match; true matches kept: {kept_share(of_many):.1%} for the dev queries, "
            f"{kept_share(of_few):.1%} for people with 2 or 3 photos"
        )
        if share == 1:
            reliability(absent[: len(of_many) + len(of_few)] + of_many + of_few)


def reliability(searches):
    chances, same = (np.concatenate(part) for part in zip(*searches, strict=True))
    for low, high in ((0.01, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        inside = (chances > low) & (chances <= high)
        said, true = chances[inside].mean(), same[inside].mean()
        print(f"  {inside.sum()} hits from {low} to {high}: mean {said:.1%}, {true:.1%} true")


def collections(bench):
    """Indexes unlike LFW: portraits from one studio, and albums of a few people."""
    profile, rng = bench.index.profile, np.random.default_rng(0)

    def matches(vectors, query, rows):
        gallery, example = ArrayGallery(vectors, rows[rows != query]), vectors[[query]]
        refined = refine_query(gallery, example, example[:0], profile.pipeline.ranker.calibration)
        return gallery.rows[refined.judge(vectors[gallery.rows])[1] >= MATCH]

    def kept(vectors, people, query, rows):
        own = people == people[query]
        return own[matches(vectors, query, rows)].sum() / max(own.sum() - 1, 1)

    for name in ("orl", "yaleb"):
        studio, faces = read_dataset(bench.data / name), []
        for path, person in zip(studio.paths, studio.people, strict=True):
            with contextlib.suppress(NoFaceError):
                faces.append((bench.index.pipeline.describe_query(path).vector, person))
        vectors, people = map(np.array, zip(*faces, strict=True))
        rows = np.arange(len(people))
        wrong = np.mean([matches(vectors, q, rows[people != people[q]]).size > 0 for q in rows])
        right = np.mean([kept(vectors, people, query, rows) for query in rows])
        print(f"{name}, {len(rows)} faces: {wrong:.1%} of strangers get a match; kept {right:.1%}")

    vectors, people = bench.index.get_vectors(bench.faces), bench.people[bench.photos]
    many = np.flatnonzero(np.bincount(people) >= 10)
    for count in (1, 3, 12):
        shares = []
        for person in many:
            album = [person, *rng.choice(many[many != person], count - 1, replace=False)]
            rows = np.flatnonzero(np.isin(people, album))
            shares += [kept(vectors, people, q, rows) for q in np.flatnonzero(people == person)[:3]]
        print(f"albums of {count} dev people: kept {np.mean(shares):.1%}")


def teaching(bench):
    """Ten faces a side; the people who were marked are left out of the score."""
    with bench.index.catalog() as catalog:
        appearance = appearance_of(catalog, bench.faces)
    people, rng = bench.people[bench.photos], np.random.default_rng(0)
    background = rng.permutation(appearance)[:2000]
    for name in TAUGHT:
        means = []
        for labels in (bench.labels(name), bench.labels(name, use_opposite=False)):
            draws = []
            for _ in range(DRAWS):
                sides = (np.flatnonzero(labels == side) for side in (1, 0))
                marked = np.concatenate([rng.choice(side, 10, replace=False) for side in sides])
                classifier = teach(appearance[marked], labels[marked], background)
                others = ~np.isin(people, people[marked])
                draws.append(auc(labels[others], classifier.probabilities(appearance[others])))
            means.append(np.mean(draws))
        print(
            f"{name} taught from 10 + 10: AUC {means[0]:.3f}; every 0 as a negative: {means[1]:.3f}"
        )


def peer(dataset, work, models, python):
    """The dev protocol on face_recognition's steps, ranked by distance as it does."""
    saved = work / "peer-dev.npz"
    if not saved.exists():
        script = Path(__file__).with_name("face_recognition_peer.py")
        listing = "\n".join(map(str, dataset.paths))
        subprocess.run([python, script, models, saved, "2"], input=listing, text=True, check=True)
    with np.load(saved) as arrays:
        places = {str(path): place for place, path in enumerate(dataset.paths)}
        photos = np.array([places[path] for path in arrays["paths"]])
        boxes, vectors = arrays["boxes"], arrays["vectors"]

    def order(query):
        own = np.flatnonzero(photos == query)
        if not own.size:
            return []
        centre = np.divide(Image.open(dataset.paths[query]).size, 2)
        face = own[np.linalg.norm(boxes[own, :2] + boxes[own, 2:] / 2 - centre, axis=1).argmin()]
        distances = np.linalg.norm(vectors - vectors[face], axis=1)
        return order_by_score(-distances, np.random.default_rng(0), photos)

    queries = dataset.queries(10, 10)
    rankings = Rankings.collect(dataset.people, queries, map(order, queries))
    print(f"face_recognition's steps: {len(photos)} faces, mAP {rankings.map().percent()}")


PARTS = {
    part.__name__: part for part in (accuracy, drift, attributes, strangers, collections, teaching)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--preset", action="append", choices=["lop", "resnet"])
    parser.add_argument("--part", action="append", choices=[*PARTS, "peer"])
    parser.add_argument("--peer-python", default=sys.executable, help="one with a faster dlib")
    options = parser.parse_args()
    parts = options.part or [*PARTS, "peer"]
    dataset = read_dataset(options.data / "lfw" / "dev")
    options.work.mkdir(parents=True, exist_ok=True)
    if "peer" in parts:
        parts.remove("peer")
        peer(dataset, options.work, options.models, options.peer_python)
    for preset in (options.preset or ["lop", "resnet"]) if parts else []:
        folder = options.work / f"dev-{preset}.asc"
        if not folder.exists():
            Index.create(folder, preset, models=options.models).close()
        with Index.open(folder, models=options.models) as index:
            index.add(dataset.folder)
            bench = Bench(index, dataset, options.data)
            for part in parts:
                print(f"\n{preset}: {part}", flush=True)
                PARTS[part](bench)


if __name__ == "__main__":
    main()
