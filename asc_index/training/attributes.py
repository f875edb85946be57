"""Train attributes-PRESET.npz: the classifiers, and the appearance features for teaching."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

from asc_index.attributes.classifiers import REGION_LENGTH
from asc_index.attributes.logistic import fit_logistic
from asc_index.attributes.names import (
    COLOUR_ATTRIBUTES,
    CORE_ATTRIBUTES,
    OPPOSITES,
    OPTIONAL_ATTRIBUTES,
    resolve,
)
from asc_index.descriptors.subspaces import principal_axes
from asc_index.errors import InputError
from asc_index.modelstore.archive import pack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.face_views import without_colour
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.tables import read_attribute_table
from asc_index.training.landmarks_labels import write_model
from asc_index.training.sampling import (
    Progress,
    folds_of,
    list_photos,
    measure_photos,
    spread_sample,
)

LEAST_AUC = 0.85  # of an optional attribute
FEWEST_MARKED = 10  # faces on each side of an attribute
MOST_PHOTOS = 20_000  # more would cost memory and add little; a larger table is sampled evenly
_FEWEST_FACES = 50
_KEPT_OF_REGION = 96
_RIDGES = (1, 2.5, 6, 15)  # each face's features have a mean squared length of 1
_FOLDS = 5


@dataclass(frozen=True)
class AttributeScore:
    """How well an attribute was told on held-out people."""

    name: str
    auc: float
    monochrome_auc: float | None
    is_kept: bool


class _Head(NamedTuple):
    weights: np.ndarray  # (features, attributes), float16
    biases: np.ndarray
    aucs: np.ndarray


def train_attributes(
    photos: str | os.PathLike[str],
    table: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    columns: Sequence[str] = (),
    marked_share: float = 1.0,
    models_dir: ModelsDir = None,
    progress: Progress | None = None,
) -> tuple[Path, list[AttributeScore]]:
    """Write a preset's attribute model into `out`, from photos and a table with a row for each.

    It learns the usual attributes that the table has, or else exactly `columns`. `marked_share` is
    the share of the true positives that the table marks, if it marks only the clearest.
    """
    if not 0.1 <= marked_share <= 1:
        raise InputError(f"the marked share must lie from 0.1 to 1, not {marked_share}")
    settings = settings or Settings()
    paths, rows = list_photos(photos), read_attribute_table(table)
    usual = [name for name in CORE_ATTRIBUTES + OPTIONAL_ATTRIBUTES if name in rows.names]
    names = list(dict.fromkeys(resolve(name, rows.names) for name in columns)) or usual
    if not names:
        raise InputError(
            f"{table} has none of the usual attributes: name its columns with --column"
        )
    labels = rows.labels_for(paths, names)
    opposites = np.full_like(labels, np.nan)
    for column, name in enumerate(names):
        if marked_share < 1 and OPPOSITES.get(name) in rows.names:
            opposites[:, column] = rows.labels_for(paths, [OPPOSITES[name]])[:, 0]
    listed = np.flatnonzero(~np.isnan(labels).all(axis=1))
    listed = listed[spread_sample(len(listed), MOST_PHOTOS)]

    pipeline = Pipeline(settings, gather_models(settings, models_dir, missing_ok=True), models_dir)

    def measure(face: FoundFace) -> list[np.ndarray]:
        grey = replace(face, pixels=without_colour(face.pixels))
        both = (pipeline.regions(each) for each in (face, grey))
        return [np.array(pair, np.float16) for pair in zip(*both, strict=True)]

    places, faces = measure_photos(pipeline, [paths[row] for row in listed], measure, progress)
    if len(faces) < _FEWEST_FACES:
        raise InputError(
            f"{photos} shows {len(faces)} listed faces; training needs {_FEWEST_FACES}"
        )
    listed = listed[places]
    regions = [np.stack(region, axis=1) for region in zip(*faces, strict=True)]
    # A folder usually holds one person, who must not be on both sides of a split.
    folders = np.array([str(paths[row].parent) for row in listed])
    groups = folders if len(set(folders)) >= 4 * _FOLDS else listed
    marks = Marks(tuple(names), labels[listed], opposites[listed], marked_share)
    arrays, scores = learn_attributes(
        regions, marks, folds_of(groups, _FOLDS), keep_all=bool(columns)
    )
    return write_model(Path(out), str(pipeline.preset.attributes), pack_arrays(arrays)), scores


@dataclass(frozen=True, eq=False)
class Marks:
    """(faces, attributes) of 1, 0 or NaN, for each attribute and for its opposite."""

    names: tuple[str, ...]
    labels: np.ndarray
    opposites: np.ndarray
    share: float

    def judged(self, column: int) -> np.ndarray:
        """The faces that surely have the attribute or surely lack it."""
        label, opposite = self.labels[:, column], self.opposites[:, column]
        return (label == 1) | ((label == 0) & (opposite != 0))


def learn_attributes(
    regions: Sequence[np.ndarray], marks: Marks, folds: np.ndarray, keep_all: bool = False
) -> tuple[dict[str, ArrayLike], list[AttributeScore]]:
    """Each region is (2, faces, features): of the photos as they are, then made grey."""
    for column, name in enumerate(marks.names):
        sure = marks.labels[marks.judged(column), column]
        if min(sure.sum(), (1 - sure).sum()) < FEWEST_MARKED:
            raise InputError(
                f"{name} needs {FEWEST_MARKED} faces that have it and {FEWEST_MARKED} that don't: "
                "add photos, or choose other columns with --column"
            )
    colour, grey = (_learn_head([each[head] for each in regions], marks, folds) for head in (0, 1))
    scores = [
        AttributeScore(
            name,
            float(auc),
            None if name in COLOUR_ATTRIBUTES else float(grey_auc),
            bool(keep_all or name in CORE_ATTRIBUTES or auc >= LEAST_AUC),
        )
        for name, auc, grey_auc in zip(marks.names, colour.aucs, grey.aucs, strict=True)
    ]
    kept = np.array([score.is_kept for score in scores])
    if not kept.any():
        raise InputError(f"no attribute reached an AUC of {LEAST_AUC}: add photos")
    axes, offsets = zip(
        *(_independent_axes(each[0].astype(np.float32)) for each in regions), strict=True
    )
    arrays: dict[str, ArrayLike] = {
        "names": np.array(marks.names)[kept],
        "weights": [head.weights[:, kept] for head in (colour, grey)],
        "biases": np.array([head.biases[kept] for head in (colour, grey)], np.float32),
        "axes": np.concatenate(axes),
        "offsets": np.array(offsets),
    }
    return arrays, scores


def _learn_head(regions: Sequence[np.ndarray], marks: Marks, folds: np.ndarray) -> _Head:
    """Ridge regression on each region's principal components, folded back onto its features."""
    means, bases, reduced = [], [], []
    for region in regions:
        means.append(region.mean(axis=0, dtype=np.float64).astype(np.float32))
        axes, variances = principal_axes(region - means[-1], _KEPT_OF_REGION)
        bases.append(axes / np.sqrt(variances.sum() * len(regions) + 1e-12))
        reduced.append((region - means[-1]) @ bases[-1])
    targets = marks.labels - np.nan_to_num(marks.opposites)
    # An empty cell pulls towards neither side.
    targets = np.nan_to_num(targets - np.nanmean(targets, axis=0))
    weights, scores, aucs = _best_ridges(np.hstack(reduced), targets, marks, folds)

    slopes, biases = np.transpose([_scaling(s, marks, column) for column, s in enumerate(scores.T)])
    pieces = np.split(weights * slopes, np.cumsum([axes.shape[1] for axes in bases])[:-1])
    unfolded = np.concatenate([a @ w for a, w in zip(bases, pieces, strict=True)]).astype(
        np.float16
    )
    return _Head(unfolded, biases - np.concatenate(means) @ unfolded.astype(np.float32), aucs)


def _best_ridges(
    features: np.ndarray, targets: np.ndarray, marks: Marks, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each attribute's weights, held-out scores and AUC, at the ridge that suits it best."""
    scatter, moments = features.T @ features, features.T @ targets

    def solve(scatter: np.ndarray, moments: np.ndarray) -> np.ndarray:
        ridged = (scatter + ridge * np.eye(len(scatter), dtype=np.float32) for ridge in _RIDGES)
        return np.array([linalg.cho_solve(linalg.cho_factor(each), moments) for each in ridged])

    scores = np.empty((len(_RIDGES), *targets.shape), np.float32)
    for fold in np.unique(folds):
        held, held_targets = features[folds == fold], targets[folds == fold]
        rest = solve(scatter - held.T @ held, moments - held.T @ held_targets)
        scores[:, folds == fold] = held @ rest
    columns = np.arange(targets.shape[1])
    aucs = np.array(
        [
            [roc_auc_score(marks.labels[rows, column], each[rows, column]) for each in scores]
            for column, rows in enumerate(map(marks.judged, columns.tolist()))
        ]
    )
    best = aucs.argmax(axis=1)
    return solve(scatter, moments)[best, :, columns].T, scores[best, :, columns].T, aucs.max(axis=1)


def _scaling(scores: np.ndarray, marks: Marks, column: int) -> tuple[float, float]:
    """The slope and bias that make held-out scores into logits."""
    known = ~np.isnan(marks.labels[:, column])
    scores, label, opposite = (
        scores[known],
        marks.labels[known, column],
        marks.opposites[known, column],
    )
    # The attribute and the lack of its opposite are two cuts of one scale, so they share a slope.
    cuts = [label] if np.isnan(opposite).any() else [label, 1 - opposite]
    constants = np.eye(len(cuts)).repeat(len(scores), axis=0)
    terms = np.column_stack([np.tile(scores, len(cuts)), constants])
    slope, bias = fit_logistic(terms, np.concatenate(cuts), ridge=1e-2)[:2]
    slope = max(slope, 1e-3)
    if marks.share < 1:
        true_share = min(label.mean() / marks.share, 0.98)
        bias = -slope * np.quantile(scores, 1 - true_share)
    return slope, bias


def _independent_axes(region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes and offsets to a region's leading components, turned to be independent.

    Something that a few faces have, such as glasses, then lies along few axes. No label is used.
    """
    mean = region.mean(axis=0)
    axes, variances = principal_axes(region - mean, REGION_LENGTH)
    axes = axes / np.sqrt(variances + 1e-4 * variances[0] + 1e-6)
    with warnings.catch_warnings():
        # Gaussian components have no best turn, so they never settle.
        warnings.simplefilter("ignore", ConvergenceWarning)
        turn = FastICA(whiten=False, random_state=0).fit((region - mean) @ axes).components_
    axes = (axes @ turn.T).astype(np.float16)
    return axes, -mean @ axes.astype(np.float32)
