"""Train nonhuman-PRESET.npz from photos of people, and a table of those that show none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.attributes.nonhuman import features_id
from asc_index.errors import InputError
from asc_index.geometry import Box
from asc_index.modelstore.archive import pack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.progress import Progress
from asc_index.tables import read_attribute_table
from asc_index.training.nonhuman_examples import Examples, measure_examples
from asc_index.training.sampling import list_photos, photo_folds, write_model
from asc_index.training.teacher import describe_heads, fit_teacher
from asc_index.words.model import WordModel

FALSE_SHARE = 0.003  # of held-out people's faces that each attribute may claim
FOLDS = 5
_FEWEST_PHOTOS = 2 * FOLDS  # with a face, of each kind
_LOOSENESS = 0.01  # scikit-learn's C
_OWN_SHARE = 0.25  # of the classifier's logit, beside SigLIP's, which sees paintings far better


@dataclass(frozen=True)
class NonhumanScore:
    """The share of held-out faces that were found, where `FALSE_SHARE` of people's are claimed."""

    name: str
    faces: int
    recall: float
    recall_with_words: float | None = None


def train_nonhuman(
    table: Path,
    folders: Sequence[Path],
    out: Path,
    settings: Settings,
    *,
    words: bool = False,
    models: ModelsDir = None,
    progress: Progress | None = None,
) -> tuple[Path, list[NonhumanScore]]:
    """Write a preset's classifiers of `animal` and `artwork` into `out`.

    With `words`, it also learns what a face's SigLIP vector adds to them.
    """
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    if not (name := pipeline.preset.nonhuman):
        raise InputError(f"the {settings.preset} preset has no classifiers of animals and artworks")
    paths, labels = read_labels(table, folders)
    siglip = WordModel(pipeline.setup.folder) if words else None
    examples = measure_examples(pipeline, paths, labels, progress)
    folds = folds_for(paths, labels)
    arrays, logits = learn_nonhuman(pipeline, examples, labels, folds)

    plain = examples.photos[examples.is_plain]
    both = [logits[examples.is_plain]]
    if siglip:
        boxes = (Box(*box) for box in examples.boxes[examples.is_plain].tolist())
        vectors = describe_heads(
            siglip, [paths[n] for n in plain], dict(enumerate(boxes)), progress
        )
        more, with_words = learn_with_words(siglip, vectors, both[0], labels[plain], folds[plain])
        arrays, both = arrays | more, [*both, with_words]
    scores = [
        NonhumanScore(each, int(has.sum()), *(float((x[has, column] > 0).mean()) for x in both))
        for column, (each, has) in enumerate(
            zip(NONHUMAN_ATTRIBUTES, labels[plain].T == 1, strict=True)
        )
    ]
    return write_model(out, name, pack_arrays(arrays)), scores


def read_labels(table: Path, folders: Sequence[Path]) -> tuple[list[Path], np.ndarray]:
    """A photo with no row shows a person. One whose cells are all empty is left out."""
    paths = [path for folder in folders for path in list_photos(folder)]
    rows = read_attribute_table(table)
    labels = rows.labels_for(paths, NONHUMAN_ATTRIBUTES)
    listed = [place for place in rows.rows.locate(paths) if place is not None]
    labels[np.setdiff1d(np.arange(len(paths)), listed)] = 0
    kept = np.flatnonzero(~np.isnan(labels).all(axis=1))
    return [paths[place] for place in kept], labels[kept]


def folds_for(paths: Sequence[Path], labels: np.ndarray) -> np.ndarray:
    """A person's photos stay together. The others' folders are kinds, which each fold needs."""
    is_person, folds = (labels == 0).all(axis=1), photo_folds(paths, FOLDS)
    return np.where(is_person, folds, np.cumsum(~is_person) % FOLDS)


def learn_nonhuman(
    pipeline: Pipeline, examples: Examples, labels: np.ndarray, folds: np.ndarray
) -> tuple[dict[str, ArrayLike], np.ndarray]:
    """The model's arrays, and each example's held-out logits. `labels` and `folds` are by photo."""
    seen = labels[examples.photos[examples.is_plain]]
    counts = dict(zip(NONHUMAN_ATTRIBUTES, (seen == 1).sum(axis=0), strict=True))
    for kind, count in (counts | {"neither": (seen == 0).all(axis=1).sum()}).items():
        if count < _FEWEST_PHOTOS:
            raise InputError(
                f"a face was found in {count} of the photos that are {kind}; "
                f"training needs {_FEWEST_PHOTOS}"
            )
    features = examples.appearance.astype(np.float32)
    labels, folds = labels[examples.photos], folds[examples.photos]

    def fit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted = [
            LogisticRegression(C=_LOOSENESS, max_iter=1000).fit(features[known], column[known])
            for column in labels.T
            for known in [rows & np.isfinite(column)]
        ]
        return np.vstack([x.coef_ for x in fitted]).T, np.hstack([x.intercept_ for x in fitted])

    logits = np.empty(labels.shape)
    for fold in np.unique(folds):
        weights, biases = fit(folds != fold)
        logits[folds == fold] = features[folds == fold] @ weights + biases
    (weights, biases), cuts = fit(np.ones(len(folds), bool)), _cuts(logits, labels)
    arrays: dict[str, ArrayLike] = {
        "features": [features_id(pipeline.setup.model_bytes(str(pipeline.preset.attributes)))],
        "weights": weights.astype(np.float32),
        "biases": (biases - cuts).astype(np.float32),
    }
    return arrays, logits - cuts


def learn_with_words(
    siglip: WordModel, vectors: np.ndarray, own: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> tuple[dict[str, ArrayLike], np.ndarray]:
    """The same for SigLIP's vectors of faces whose `own` held-out logits are given."""
    logits = _OWN_SHARE * own
    for fold in np.unique(folds):
        rest = folds != fold
        teacher = fit_teacher(siglip, vectors[rest], NONHUMAN_ATTRIBUTES, labels[rest])
        logits[~rest] += vectors[~rest] @ teacher.weights.T + teacher.biases
    teacher, cuts = fit_teacher(siglip, vectors, NONHUMAN_ATTRIBUTES, labels), _cuts(logits, labels)
    arrays: dict[str, ArrayLike] = {
        "words_weights": teacher.weights.astype(np.float32),
        "words_terms": np.array([(bias, _OWN_SHARE) for bias in teacher.biases - cuts], np.float32),
    }
    return arrays, logits - cuts


def _cuts(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray(np.quantile(logits[(labels == 0).all(axis=1)], 1 - FALSE_SHARE, axis=0))
