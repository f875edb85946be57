"""How well `animal` and `artwork` are told, and whether statues and animals become people.

    python scripts/benchmark_nonhuman.py DATA WORK [--preset NAME] [--models DIR]

The bundled classifiers learned from `not-people`, so that folder is measured with classifiers that
are trained again without the photos in question. WORK keeps the features and indexes for next time.
"""

import argparse
import shutil
import tempfile
from operator import methodcaller
from pathlib import Path

import numpy as np

from asc_index import Index, InputError, Settings
from asc_index.attributes.logistic import sigmoid
from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.collection.catalog.columns import Columns
from asc_index.pipeline import Pipeline, gather_models
from asc_index.training.nonhuman import folds_for, learn_nonhuman, read_labels
from asc_index.training.nonhuman_examples import Examples, measure_examples

LABELS = Path(__file__).parent / "labels" / "nonhuman.csv"
TRAINED_ON = ("not-people", "wider/heads", "ages")
NEVER_TRAINED_ON = ("wider/dev", "families/dev", "orl")


def built(folder, photos, options):
    if not folder.exists():
        Index.create(folder, options.preset, models=options.models).close()
    index = Index.open(folder, models=options.models)
    index.add(photos, upgrade=True, workers=1)
    return index


def report_folds(examples, logits, labels, kinds):
    """By kind: the plain faces, and how many get their own attribute, or either."""
    print(f"{'held out by folds':24} faces   own  either")
    for kind in sorted(set(kinds)):
        rows = examples.is_plain & (kinds == kind)[examples.photos]
        claimed = logits[rows] > 0
        own = (claimed & (labels[examples.photos[rows]] == 1)).any(axis=1)
        print(f"{kind:24} {rows.sum():5} {own.sum():5} {claimed.any(axis=1).sum():7}")
    worn = ~examples.is_plain & (labels == 0).all(axis=1)[examples.photos]
    print(f"{'people, worn':24} {worn.sum():5} {0:5} {(logits[worn] > 0).any(axis=1).sum():7}")


def report_kinds_left_out(pipeline, examples, labels, folds, kinds):
    """Few plain faces of a kind are found, so its posed and worn ones are counted too."""
    print(f"\n{'whole kind left out':24} faces either  varied either")
    for kind in sorted(set(kinds[(labels == 1).any(axis=1)])):
        is_out = (kinds == kind)[examples.photos]
        rest = Examples(*(each[~is_out] for each in examples))
        try:
            arrays, _ = learn_nonhuman(pipeline, rest, labels, folds)
        except InputError:
            print(f"{kind:24} too few others to train on")
            continue
        logits = examples.appearance[is_out] @ arrays["weights"] + arrays["biases"]
        claimed, plain = (logits > 0).any(axis=1), examples.is_plain[is_out]
        counts = plain.sum(), claimed[plain].sum(), (~plain).sum(), claimed[~plain].sum()
        print(f"{kind:24} {counts[0]:5} {counts[1]:6} {counts[2]:7} {counts[3]:6}")


def report_groups(options, pipeline, examples, paths, labels, folds):
    """Group `not-people`, and hide its groups by classifiers that never saw the face's photo."""
    with built(
        options.work / f"{options.preset}.asc", options.data / "not-people", options
    ) as index:
        index.people.group()
        listed, hidden = (index.people.list(hidden=each) for each in (False, True))
        print(f"\nnot-people, bundled: {listed.total} groups listed, {hidden.total} hidden")
        models = {
            fold: learn_nonhuman(pipeline, rest, labels, folds)[0]
            for fold in np.unique(folds)
            for rest in [Examples(*(each[folds[examples.photos] != fold] for each in examples))]
        }
        fold_of, faces = dict(zip(map(str, paths), folds, strict=True)), list(index.faces())
        with index.catalog() as catalog:
            looks = Columns(catalog).evidence([each.face for each in faces]).appearance
        ids, chances = [each.face for each in faces], []
        for face, look in zip(faces, looks, strict=True):
            model = models[fold_of[face.path]]
            chances.append(sigmoid(look @ model["weights"] + model["biases"]))
        index.backup(copy := Path(tempfile.mkdtemp(dir=options.work)) / "held-out.asc")
    with Index.open(copy, models=options.models) as index:
        for name, column in zip(NONHUMAN_ATTRIBUTES, np.transpose(chances), strict=True):
            index.engine.write(methodcaller("set_attribute", name, ids, column))
        listed, hidden = (index.people.list(hidden=each) for each in (False, True))
        sizes = [[each.faces for each in page] for page in (listed, hidden)]
        print(f"not-people, held out: listed groups of {sizes[0]} faces, hidden of {sizes[1]}")
    shutil.rmtree(copy.parent)


def report_people(options):
    print(f"\n{'bundled classifiers':24} faces animal artwork either hidden groups")
    for name in NEVER_TRAINED_ON:
        folder = options.work / f"{options.preset}-{name.replace('/', '-')}.asc"
        with built(folder, options.data / name, options) as index:
            hits = [
                {hit.face for hit in index.search(require={each: True}, each_face=True, top="all")}
                for each in NONHUMAN_ATTRIBUTES
            ]
            groups = index.people.group().people
            counts = f"{len(index):5} {len(hits[0]):6} {len(hits[1]):7} {len(hits[0] | hits[1]):6}"
            print(f"{name:24} {counts} {index.people.list(hidden=True).total:6} {groups:6}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=Path)
    parser.add_argument("--preset", default="sface")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    settings = Settings(options.preset)
    pipeline = Pipeline(settings, gather_models(settings, options.models), options.models)
    paths, labels = read_labels(LABELS, [options.data / name for name in TRAINED_ON])
    if not (kept := options.work / f"{options.preset}-examples.npz").exists():
        np.savez(kept, *measure_examples(pipeline, paths, labels))
    examples, folds = Examples(*np.load(kept).values()), folds_for(paths, labels)
    kinds = np.array(
        [
            path.parent.name
            if "not-people" in path.parts
            else "paintings"
            if own.any()
            else "people"
            for path, own in zip(paths, labels, strict=True)
        ]
    )
    report_folds(examples, learn_nonhuman(pipeline, examples, labels, folds)[1], labels, kinds)
    report_kinds_left_out(pipeline, examples, labels, folds, kinds)
    report_groups(options, pipeline, examples, paths, labels, folds)
    report_people(options)


if __name__ == "__main__":
    main()
