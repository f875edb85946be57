"""What `asc-index evaluate families/dev` cannot measure: ages by folds, dates, and album pages.

    python scripts/benchmark_families.py DATA WORK --models DIR [--preset NAME] [--part NAME]...

WORK keeps the training faces, the folds' models and the indexes between runs. DIR holds the
fetched networks.
"""

import argparse
import csv
import pickle
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from asc_index import Index, Settings, evaluate
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.evaluation import read_dataset
from asc_index.evaluation.families import read_albums
from asc_index.evaluation.intervals import Ratio
from asc_index.evaluation.matches import TITLES
from asc_index.pipeline import Pipeline, gather_models
from asc_index.training.kinship import learn_kinship, measure_kinship_faces, write_kinship

FOLDS = 3
PRINTS = 6  # on an album's page


def fold_models(options):
    """For each fold, a folder of models that have not seen its people of `ages`."""
    data, settings = options.data, Settings(options.preset)
    pipeline = Pipeline(settings, gather_models(settings, options.models), options.models)
    if not (saved := options.work / f"training-{options.preset}.pickle").exists():
        named = [data / "lfw" / "train", data / "cfp" / "train"]
        sets = data / "families" / "train", data / "ages", data / "wider" / "heads"
        saved.write_bytes(pickle.dumps(measure_kinship_faces(pipeline, named, *sets, None)))
    faces = pickle.loads(saved.read_bytes())
    for fold in range(FOLDS):
        if not (folder := options.work / f"models-{options.preset}-{fold}").exists():
            lives = faces.lives[faces.lives.people % FOLDS != fold]
            kinship = learn_kinship(replace(faces, lives=lives), pipeline.ranker.calibration)
            write_kinship(pipeline, kinship, folder)
            for file in pipeline.fetched_files:
                shutil.copy(file.locate(options.models), folder)
        yield folder


def of_fold(ratio, fold):
    is_own = np.unique(ratio.people, return_inverse=True)[1] % FOLDS == fold
    return Ratio(*(column[is_own] for column in ratio))


def by_folds(options, photos):
    """Everyone is in each index, and is scored by the model that has not seen them."""
    parts = []
    for fold, models in enumerate(fold_models(options)):
        result = evaluate(photos, preset=options.preset, models=models, min_photos=4)
        parts.append({key: of_fold(ratio, fold) for key, ratio in result.ratios.items()})
    for key, title in ({"map": "mAP"} | TITLES).items():
        print(f"{title}: {Ratio.joined(part[key] for part in parts).estimate().percent()}")


def ages(options):
    by_folds(options, options.data / "ages")


def dates(options):
    """The same with made-up birth years: first true dates, then a scanner's on a fifth."""
    for wrong in (0, 0.2):
        rng, top = np.random.default_rng(0), options.work / f"dated-{wrong}"
        for person in sorted((options.data / "ages").iterdir()):
            born, paths = rng.integers(1930, 1956), sorted(person.iterdir())
            (top / person.name).mkdir(parents=True, exist_ok=True)
            for path in paths:
                year = 2025 if rng.random() < wrong else born + int(path.stem[4:6])
                shutil.copy(path, top / person.name / f"{year}-06-01 {path.name}")
        print(f"{wrong:.0%} of the dates are wrong")
        by_folds(options, top)


def names(options):
    """Each family's names, imported from a table that has a row a face and no boxes."""
    albums, counts = read_albums(options.data / "families" / "dev"), Counter()
    paths = albums.dataset.paths
    for photos in albums.by_folder():
        with tempfile.TemporaryDirectory() as scratch, new_index(options, scratch) as index:
            index.add([paths[photo] for photo in photos], workers=1)
            with (table := Path(scratch, "names.csv")).open("w", newline="") as file:
                rows = ((paths[p], each.person) for p in photos for each in albums.labels[p])
                csv.writer(file).writerows([("photo", "person"), *rows])
            index.people.import_table(table)
            for photo in photos:
                labels, faces = albums.labels[photo], index.file_status(paths[photo]).faces
                counts["faces"] += len(labels)
                for n, row in pair_boxes([e.box for e in labels], [f.box for f in faces]).items():
                    if faces[row].person:
                        how = "confirmed" if index.face(faces[row].face).confirmed else "suggested"
                        verdict = "named" if faces[row].person == labels[n].person else "misnamed"
                        counts.update([verdict, f"{verdict} and {how}"])
    faces = counts.pop("faces")
    print(*(f"{name}: {count / faces:.1%}" for name, count in sorted(counts.items())), sep="\n")


def pages(options):
    """Twelve prints each of five people, by person and shuffled; and one sitting's portraits."""
    dataset, rng = read_dataset(options.data / "lfw" / "dev"), np.random.default_rng(0)
    everyone = np.array(dataset.people)
    people, counts = np.unique(everyone, return_counts=True)
    for album in range(6):
        chosen = rng.choice(people[counts >= 2 * PRINTS], 5, replace=False)
        prints = np.concatenate([np.flatnonzero(everyone == p)[: 2 * PRINTS] for p in chosen])
        prints = rng.permutation(prints) if album % 2 else prints
        with tempfile.TemporaryDirectory() as scratch, new_index(options, scratch) as index:
            (folder := Path(scratch, "pages")).mkdir()
            for number, some in enumerate(prints.reshape(-1, PRINTS)):
                page = Image.new("RGB", (600, 440), "ivory")
                for place, photo in enumerate(some):
                    cut = Image.open(dataset.paths[photo]).crop((55, 35, 195, 215))
                    page.paste(cut, (30 + place % 3 * 200, 20 + place // 3 * 220))
                page.save(folder / f"{number}.jpg", quality=92)
            index.add(folder, workers=1)
            index.people.group()
            sizes = [each.faces for each in index.people.list()]
        print("shuffled:" if album % 2 else "by person:", "groups of", sizes)
    figures = evaluate(options.data / "orl", preset=options.preset, models=options.models).ratios
    for key in ("group_purity", "group_wholeness"):
        print(f"ORL, {TITLES[key]}: {figures[key].estimate().percent()}")


def new_index(options, scratch):
    return Index.create(Path(scratch, "index"), options.preset, models=options.models)


def main():
    parts = {part.__name__: part for part in (ages, dates, names, pages)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--preset", default="sface")
    parser.add_argument("--part", action="append", choices=parts)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.part or parts:
        print(f"\n{options.preset}: {name}", flush=True)
        parts[name](options)


if __name__ == "__main__":
    main()
