"""Learn attribute classifiers, and the appearance features for teaching, from measured faces."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

from asc_index.attributes.classifiers import REGION_LENGTH
from asc_index.attributes.hidden import hidden_arrays
from asc_index.attributes.logistic import fit_logistic
from asc_index.attributes.names import COLOUR_ATTRIBUTES, CORE_ATTRIBUTES
from asc_index.descriptors.subspaces import principal_axes
from asc_index.errors import InputError

FEWEST_MARKED = 10  # faces on each side of an attribute
LEAST_PRECISION, LEAST_RECALL = 0.6, 0.1  # of an optional attribute
_DOUBT = 0.16  # a label this near 0.5 teaches, but judges nothing
_KEPT_OF_REGION = 96
_RIDGES = (0.4, 1, 2.5, 6, 15)  # each face's features have a mean squared length of 1


@dataclass(frozen=True)
class AttributeScore:
    """How well an attribute was told on held-out people."""

    name: str
    auc: float
    monochrome_auc: float | None
    is_kept: bool
    precision: float
    recall: float


@dataclass(frozen=True, eq=False)
class Marks:
    """(faces, attributes) from 0 to 1, or NaN, for each attribute and for its opposite."""

    names: tuple[str, ...]
    labels: np.ndarray
    opposites: np.ndarray
    share: float  # of the true cases that are marked
    typical: np.ndarray | None = None  # which faces are like those that will be searched

    def select(self, faces: np.ndarray, keep_all: bool) -> "Marks":
        """These faces' marks, without the optional attributes that too few of them have."""
        typical = None if self.typical is None else self.typical[faces]
        marks = Marks(self.names, self.labels[faces], self.opposites[faces], self.share, typical)
        kept = [
            column
            for column, name in enumerate(self.names)
            if keep_all or name in CORE_ATTRIBUTES or marks.are_enough(marks.judged(column), column)
        ] or list(range(len(self.names)))
        names = tuple(self.names[column] for column in kept)
        return Marks(names, marks.labels[:, kept], marks.opposites[:, kept], self.share, typical)

    def judged(self, column: int) -> np.ndarray:
        """The typical faces that surely have the attribute or surely lack it."""
        label, opposite = self.labels[:, column], self.opposites[:, column]
        sure = (label > 0.5 + _DOUBT) | ((label < 0.5 - _DOUBT) & (opposite != 0))
        return self.among_typical(sure, column)

    def among_typical(self, faces: np.ndarray, column: int) -> np.ndarray:
        """Those of the faces that are typical, or all if that would leave too few."""
        fewer = faces if self.typical is None else faces & self.typical
        return fewer if self.are_enough(fewer, column) else faces

    def are_enough(self, faces: np.ndarray, column: int) -> bool:
        has_it = self.labels[faces, column] > 0.5
        return bool(min(has_it.sum(), (~has_it).sum()) >= FEWEST_MARKED)


class _Head(NamedTuple):
    weights: np.ndarray  # (features, attributes), float16
    biases: np.ndarray
    aucs: np.ndarray
    precisions: np.ndarray
    recalls: np.ndarray


def learn_attributes(
    regions: Sequence[np.ndarray],
    marks: Marks,
    folds: np.ndarray,
    keep_all: bool = False,
    precision: float = 0.0,
) -> tuple[dict[str, ArrayLike], list[AttributeScore]]:
    """Each region is (2, faces, features): of the photos as they are, then made grey.

    A threshold is raised, if need be, until that `precision` is reached on held-out faces.
    """
    for column, name in enumerate(marks.names):
        if not marks.are_enough(marks.judged(column), column):
            raise InputError(
                f"{name} needs {FEWEST_MARKED} faces that have it and {FEWEST_MARKED} that don't: "
                "add photos, or choose other columns with --column"
            )
    colour, grey = (
        _learn_head([each[head] for each in regions], marks, folds, precision) for head in (0, 1)
    )
    kept = (colour.precisions >= LEAST_PRECISION) & (colour.recalls >= LEAST_RECALL)
    kept |= keep_all | np.isin(marks.names, CORE_ATTRIBUTES)
    if not kept.any():
        raise InputError(f"no attribute reached a precision of {LEAST_PRECISION}: add photos")
    scores = [
        AttributeScore(
            name,
            float(colour.aucs[column]),
            None if name in COLOUR_ATTRIBUTES else float(grey.aucs[column]),
            bool(kept[column]),
            float(colour.precisions[column]),
            float(colour.recalls[column]),
        )
        for column, name in enumerate(marks.names)
    ]
    axes, offsets = zip(
        *(_independent_axes(each[0].astype(np.float32)) for each in regions), strict=True
    )
    arrays: dict[str, ArrayLike] = {
        "names": np.array(marks.names)[kept],
        "weights": [head.weights[:, kept] for head in (colour, grey)],
        "biases": np.array([head.biases[kept] for head in (colour, grey)], np.float32),
        "axes": np.concatenate(axes),
        "offsets": np.array(offsets),
        **hidden_arrays([score.name for score in scores if score.is_kept]),
    }
    return arrays, scores


def _learn_head(
    regions: Sequence[np.ndarray], marks: Marks, folds: np.ndarray, precision: float
) -> _Head:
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
    judged = map(marks.judged, range(len(marks.names)))
    logits, has_it = (scores * slopes + biases).T, marks.labels.T > 0.5
    raises, precisions, recalls = np.transpose(
        [_threshold(logits[c, rows], has_it[c, rows], precision) for c, rows in enumerate(judged)]
    )
    pieces = np.split(weights * slopes, np.cumsum([axes.shape[1] for axes in bases])[:-1])
    unfolded = np.concatenate([a @ w for a, w in zip(bases, pieces, strict=True)]).astype(
        np.float16
    )
    biases -= raises + np.concatenate(means) @ unfolded.astype(np.float32)
    return _Head(unfolded, biases, aucs, precisions, recalls)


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
            [roc_auc_score(marks.labels[rows, column] > 0.5, each[rows, column]) for each in scores]
            for column, rows in enumerate(map(marks.judged, columns.tolist()))
        ]
    )
    best = aucs.argmax(axis=1)
    return solve(scatter, moments)[best, :, columns].T, scores[best, :, columns].T, aucs.max(axis=1)


def _scaling(scores: np.ndarray, marks: Marks, column: int) -> tuple[float, float]:
    """The slope and bias that make held-out scores into logits."""
    known = marks.among_typical(np.abs(marks.labels[:, column] - 0.5) > _DOUBT, column)
    scores, label, opposite = (
        scores[known],
        marks.labels[known, column] > 0.5,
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


def _threshold(logits: np.ndarray, has_it: np.ndarray, least: float) -> tuple[float, float, float]:
    """The lowest cut, 0 or more, that is precise enough, or else comes nearest; how it does."""
    order = np.argsort(-logits)
    found = has_it[order].cumsum()
    precisions = found / np.arange(1, len(found) + 1)
    most = max((logits > 0).sum(), 1)
    counts = np.arange(min(FEWEST_MARKED, most), most + 1)
    reached = precisions[counts - 1].clip(max=least)
    count = counts[reached == reached.max()][-1]
    cut = logits[order[count]] if count < most else 0.0
    return cut, precisions[count - 1], found[count - 1] / found[-1]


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
