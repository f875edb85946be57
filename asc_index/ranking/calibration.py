"""The chance that a hit shows the query's person.

Each chance is a logistic function of some evidence, fitted on held-out people, with the prior odds
of one face among all those of the index: ten times the faces need ten times the evidence.
An index whose strangers are more alike than those of training needs more evidence too.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import misfit, numbers

MATCH = 0.5  # a hit with this chance or more is called a match
PAIR_TERMS = 4  # see `pair_evidence`
GROUP_TERMS = 10  # see `expansion.Evidence.of`
GROUP_COSINES = slice(0, 4)
SAMPLE = 128  # faces that stand for an index in `Calibration.sameness`
FAR_SHARE = 0.8  # of the cosines between strangers lie below `Calibration.far`
_FEWEST_PEOPLE = 50  # even a tiny index is asked about strangers
_CROWD = 3  # the nearest faces of the cohort that measure crowding
_PRIOR_FACES = 16  # training's level of strangers counts as this many faces of a sample
# A sample in which this share of the pairs match shows many people; in which that share, a few.
_MANY_PEOPLE, _FEW_PEOPLE = 0.1, 0.2


def size_logit(size: int) -> float:
    """What the size of an index adds to every logit."""
    return -math.log(size + _FEWEST_PEOPLE)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What training learned of one projection's cosines."""

    cohort: np.ndarray  # (n, dim): typical faces, each a blend of several people
    usual_crowding: float
    far: float  # below this cosine, a face is too unlike the query to be worth a closer look
    copy: float  # above this cosine, two faces are copies of one picture
    pair: np.ndarray  # the weights of `pair_evidence`
    group: np.ndarray  # the weights of `expansion.Evidence.of`
    # For a plain and for an expanded search: what is taken off each logit to keep strangers'
    # matches rare, and the score of a hit whose logit is 0 before the index's size counts.
    cautions: np.ndarray
    anchors: np.ndarray
    sameness_gain: float = 1.0

    def crowding(self, vectors: np.ndarray) -> np.ndarray:
        """How like other people each face is. A common face needs a closer match to convince."""
        cosines = _on_grid(vectors) @ self._gridded_cohort.T
        crowd = min(_CROWD, len(self.cohort))
        return np.partition(cosines, -crowd, axis=-1)[..., -crowd:].mean(axis=-1, dtype=float)

    @cached_property
    def _gridded_cohort(self) -> np.ndarray:
        return _on_grid(self.cohort)

    def pair_logits(
        self, cosines: np.ndarray, crowding: ArrayLike, examples: float = 1
    ) -> np.ndarray:
        """`pair_evidence` weighed, with no array of the terms."""
        slope, by_crowding, by_examples, constant = self.pair.tolist()
        return (
            slope * cosines
            + by_crowding * np.asarray(crowding)
            + (by_examples / examples + constant)
        )

    def sameness(self, sample: np.ndarray, query: np.ndarray | None = None) -> float:
        """What every logit loses in an index of which `sample` holds up to SAMPLE random faces.

        One studio, scanner or school brings strangers closer together. That is measured on the
        sample's pairs, and taken to shrink all distances by one factor. A `query` from elsewhere
        shares none of it. Nor does an album of a few people, whose pairs are rightly close.
        """
        if len(sample) < 2:
            return 0.0
        even = -self.pair_logits(np.zeros(()), 2 * self.usual_crowding) - size_logit(SAMPLE)
        match = float(even / self.pair[0])
        pairs = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
        trust = np.interp(np.mean(pairs > match), (_MANY_PEOPLE, _FEW_PEOPLE), (1, 0))
        if not trust:
            return 0.0
        level = np.quantile(pairs[pairs <= match], FAR_SHARE)
        if query is not None:
            level = min(level, np.quantile(sample @ query, FAR_SHARE))
        shrinkage = max(level - self.far, 0) / (1 - self.far)
        trust *= len(sample) / (len(sample) + _PRIOR_FACES)
        return float(self.sameness_gain * trust * self.pair[0] * shrinkage * (1 - match))

    def cosine_at(self, chance: float, size: int) -> float:
        """The plain cosine at which two ordinary faces have this chance, in an index of `size`."""
        at_zero = self.pair_logits(np.zeros(()), 2 * self.usual_crowding)
        wanted = math.log(chance / (1 - chance)) + self.cautions[0] - size_logit(size)
        return float((wanted - at_zero) / self.pair[0])

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, sameness_gain: float = 1.0) -> "Calibration":
        usual_crowding, far, copy = numbers(arrays, "levels", 3).tolist()
        calibration = cls(
            numbers(arrays, "cohort", None, len(numbers(arrays, "offset", None))),
            usual_crowding,
            far,
            copy,
            numbers(arrays, "pair", PAIR_TERMS),
            numbers(arrays, "group", GROUP_TERMS),
            numbers(arrays, "cautions", 2),
            numbers(arrays, "anchors", 2),
            sameness_gain,
        )
        if min(calibration.pair[0], calibration.group[GROUP_COSINES].sum()) < 1e-3:
            raise misfit(arrays, "pair")
        return calibration

    def to_arrays(self) -> dict[str, ArrayLike]:
        return {
            "cohort": self.cohort.astype(np.float16),
            "levels": [self.usual_crowding, self.far, self.copy],
            "pair": self.pair,
            "group": self.group,
            "cautions": self.cautions,
            "anchors": self.anchors,
        }


def _on_grid(vectors: np.ndarray) -> np.ndarray:
    """Round so that float32 holds every partial sum of a cosine exactly, in whatever order."""
    return np.rint(vectors * 2048).astype(np.float32) / 2048


def pair_evidence(cosines: np.ndarray, crowding: np.ndarray, examples: float) -> np.ndarray:
    """(n, PAIR_TERMS), given the sum of the two faces' crowding and the number of examples."""
    ones = np.ones(len(cosines))
    return np.column_stack([cosines, crowding, ones / examples, ones])
