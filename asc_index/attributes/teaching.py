"""Learn a new attribute from a few marked faces.

Ten faces a side cannot fix hundreds of weights: by chance, they differ a little everywhere. But an
attribute shows in one part of the face, and in few of that part's independent components, so the
difference of the means is kept only where it stands out from chance. With many marks, ridge
regression does better, and takes over when cross-validation says so.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from asc_index.attributes.classifiers import REGION_LENGTH
from asc_index.attributes.logistic import fit_logistic, sigmoid
from asc_index.errors import InputError
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.modelstore.arrays import numbers

FEWEST_EXAMPLES = 3  # on each side
_MANY_EXAMPLES = 30
_FOLDS = 10
_DOUBT = 10  # a squared t statistic of this size keeps half of a feature's weight
_RIDGE = 500  # in examples
_BOLDNESS = 2  # from ten marks a side, Platt's slope is about half of the true one
_WORDS_RIDGE = 0.003  # a variance, of vectors of length 1
_PRIOR_FACES = 50  # the features' known mean and variance count as this many background faces

_Learner = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class TaughtClassifier:
    weights: np.ndarray
    bias: float
    accuracy: float  # cross-validated on the marked faces: the mean of the two sides' shares

    def probabilities(self, appearance: ArrayLike) -> np.ndarray:
        """(n,) float32 for (n, features)."""
        features = np.asarray(appearance, np.float32)
        if features.size == 0:
            return np.empty(0, np.float32)
        if features.shape[-1] != len(self.weights):
            raise InputError("this attribute was taught with another preset: teach it again")
        return sigmoid(features @ self.weights + self.bias).astype(np.float32)

    def to_bytes(self) -> bytes:
        return pack_arrays({"weights": self.weights, "bias_accuracy": [self.bias, self.accuracy]})

    @classmethod
    def from_bytes(cls, data: bytes) -> "TaughtClassifier":
        arrays = unpack_arrays(data, "a taught attribute's classifier")
        return cls(numbers(arrays, "weights", None), *numbers(arrays, "bias_accuracy", 2).tolist())


def teach(
    appearance: ArrayLike, labels: ArrayLike, background: ArrayLike | None = None
) -> TaughtClassifier:
    """Fit a classifier to the (n, features) `appearance` of faces with true or false `labels`.

    `background` is a fair sample of the collection's faces. It says how much each feature varies
    there, and how common the attribute is, which marks picked by hand cannot.
    """
    examples, has_it = _checked(appearance, labels)
    others = np.asarray([] if background is None else background, np.float64)
    others = others.reshape(-1, examples.shape[1])
    centre = others.sum(axis=0) / (len(others) + _PRIOR_FACES)
    spread = np.sqrt(
        (((others - centre) ** 2).sum(axis=0) + _PRIOR_FACES) / (len(others) + _PRIOR_FACES)
    )
    examples, others = (examples - centre) / spread, (others - centre) / spread

    learners: list[_Learner] = [_salient_difference]
    if min(has_it.sum(), (~has_it).sum()) >= _MANY_EXAMPLES:
        learners += [_ridge_regression, _both]
    weights, bias, accuracy = _best_of(learners, examples, has_it, others)
    weights /= spread
    return TaughtClassifier(weights.astype(np.float32), float(bias - centre @ weights), accuracy)


def teach_words(vectors: np.ndarray, labels: ArrayLike, background: np.ndarray) -> TaughtClassifier:
    """As `teach`, from SigLIP's vectors. What varies in the whole collection counts for less."""
    centre = background.mean(axis=0)
    others = background - centre
    scatter = others.T @ others + _WORDS_RIDGE * len(others) * np.eye(len(centre))
    whitened = np.linalg.inv(scatter)

    def learner(examples: np.ndarray, has_it: np.ndarray) -> np.ndarray:
        return whitened @ (examples[has_it].mean(axis=0) - examples[~has_it].mean(axis=0))

    has_it = np.asarray(labels, bool)
    weights, bias, accuracy = _best_of([learner], vectors - centre, has_it, others)
    return TaughtClassifier(weights.astype(np.float32), float(bias - centre @ weights), accuracy)


def is_enough(labels: np.ndarray) -> bool:
    """Whether there are enough true and false labels to learn from."""
    return bool(min(labels.sum(), (~labels).sum()) >= FEWEST_EXAMPLES)


def _best_of(
    learners: list[_Learner], examples: np.ndarray, has_it: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """The calibrated weights and bias of the learner that cross-validates best; its accuracy."""
    trials = [(learner, _held_out_scores(learner, examples, has_it)) for learner in learners]
    learner, scores = max(trials, key=lambda trial: _separation(trial[1], has_it))
    direction, shift = _decision(learner, examples, has_it)
    slope = _slope(scores, has_it)
    weights, bias = slope * direction, slope * shift
    accuracy = ((scores[has_it] > 0).mean() + (scores[~has_it] <= 0).mean()) / 2
    return weights, bias + _prior_logit(others @ weights + bias), float(accuracy)


def _checked(appearance: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    examples, has_it = np.asarray(appearance, np.float64), np.asarray(labels, bool)
    if (
        examples.ndim != 2
        or has_it.shape != examples.shape[:1]
        or examples.shape[1] % REGION_LENGTH
        or not np.isfinite(examples).all()
    ):
        raise InputError("teaching takes one row of appearance features and one label a face")
    if not is_enough(has_it):
        raise InputError(
            f"teaching needs at least {FEWEST_EXAMPLES} faces that have the attribute "
            f"and {FEWEST_EXAMPLES} that don't"
        )
    return examples, has_it


def _salient_difference(examples: np.ndarray, has_it: np.ndarray) -> np.ndarray:
    difference = examples[has_it].mean(axis=0) - examples[~has_it].mean(axis=0)
    surprise = difference**2 / (1 / has_it.sum() + 1 / (~has_it).sum())  # about 1 by chance
    of_region = surprise.reshape(-1, REGION_LENGTH).mean(axis=1).repeat(REGION_LENGTH)
    return difference * surprise / (surprise + _DOUBT) * ((of_region - 1).clip(min=0) + 1e-3)


def _ridge_regression(examples: np.ndarray, has_it: np.ndarray) -> np.ndarray:
    centred = examples - examples.mean(axis=0)
    scatter = centred.T @ centred + _RIDGE * np.eye(centred.shape[1])
    return np.linalg.solve(scatter, centred.T @ has_it)


def _both(examples: np.ndarray, has_it: np.ndarray) -> np.ndarray:
    first, second = (
        _decision(each, examples, has_it)[0] for each in (_salient_difference, _ridge_regression)
    )
    return first + second


def _decision(
    learner: _Learner, examples: np.ndarray, has_it: np.ndarray
) -> tuple[np.ndarray, float]:
    """Weights and a bias that score the two sides' means at 1 and -1."""
    direction = learner(examples, has_it)
    high, low = (examples[side].mean(axis=0) @ direction for side in (has_it, ~has_it))
    scale = 2 / max(high - low, 1e-12)
    return direction * scale, -(high + low) / 2 * scale


def _held_out_scores(learner: _Learner, examples: np.ndarray, has_it: np.ndarray) -> np.ndarray:
    folds = np.where(has_it, has_it.cumsum(), (~has_it).cumsum()) % _FOLDS
    scores = np.empty(len(examples))
    for fold in np.unique(folds):
        held = folds == fold
        weights, bias = _decision(learner, examples[~held], has_it[~held])
        scores[held] = examples[held] @ weights + bias
    return scores


def _separation(scores: np.ndarray, has_it: np.ndarray) -> float:
    """The area under the ROC curve."""
    return float(np.searchsorted(np.sort(scores[~has_it]), scores[has_it]).mean() / (~has_it).sum())


def _slope(scores: np.ndarray, has_it: np.ndarray) -> float:
    """Platt's scaling, whose softened targets keep a perfect split from claiming certainty."""
    positives, negatives = has_it.sum(), (~has_it).sum()
    targets = np.where(has_it, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    slope = fit_logistic(scores[:, np.newaxis], targets, offsets=np.log(positives / negatives))[0]
    return max(_BOLDNESS * float(slope), 0.5)  # even an unsure classifier must still rank


def _prior_logit(logits: np.ndarray) -> float:
    """The log odds of the attribute among faces with these even-odds logits, by EM.

    Ten imagined faces on each side keep a small or unlucky sample from deciding much.
    """
    prior = 0.0
    for _ in range(5):
        having = sigmoid(logits + prior).sum()
        prior = float(np.log((having + 10) / (len(logits) - having + 10)))
    return prior
