"""Ranking by shared codewords, and the chance that such a score means a match."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from asc_index.attributes.logistic import sigmoid
from asc_index.engine import CodewordQuery, Reader
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import misfit, numbers
from asc_index.ranking.calibration import size_logit
from asc_index.ranking.gallery import Gallery
from asc_index.ranking.ranker import Example, Ranking, Scores

_SHARED_WITH_NEGATIVE = 0.5  # the weight left to a codeword that a negative example has too
_PRIOR_SCORES = 10  # the usual level of codeword scores counts as this many of the index's own


# From the examples' codewords, their probabilities if any, and the preferences: what each codeword
# and each attribute is worth to a query.
Weigher = Callable[
    [Sequence[np.ndarray], np.ndarray | None, Mapping[str, float]],
    tuple[CodewordQuery, dict[str, float]],
]


class CodewordCalibration(NamedTuple):
    usual: np.ndarray  # the mean and deviation of strangers' scores in training
    weights: np.ndarray  # of `codeword_evidence`

    @classmethod
    def from_arrays(cls, arrays: ModelArrays) -> "CodewordCalibration":
        usual = numbers(arrays, "levels", 2)
        if usual[1] <= 0:
            raise misfit(arrays, "levels")
        return cls(usual, numbers(arrays, "weights", 2))

    def chances(self, scores: np.ndarray, ranking: np.ndarray, size: int) -> np.ndarray:
        """`ranking` holds the query's best scores, descending."""
        evidence = codeword_evidence(np.asarray(scores), ranking, size, self.usual)
        return sigmoid(evidence @ self.weights + size_logit(size))


@dataclass(frozen=True, eq=False)
class CodewordRanking(Ranking):
    words: CodewordQuery = field(kw_only=True)
    calibration: CodewordCalibration = field(kw_only=True)

    @property
    def asked(self) -> CodewordQuery:
        return self.words

    @property
    def late_chances(self) -> Callable[[np.ndarray, np.ndarray, int], np.ndarray]:
        return self.calibration.chances

    def candidates(
        self, reader: Reader, depth: int, rules: Mapping[str, Any], effort: Mapping[str, Any]
    ) -> Scores:
        return reader.search_codewords(self.words, depth, **rules)


class CodewordRanker:
    def __init__(self, weigh: Weigher, calibration: Callable[[], ModelArrays]) -> None:
        self.weigh = weigh
        self._read_calibration = calibration

    @cached_property
    def calibration(self) -> CodewordCalibration:
        return CodewordCalibration.from_arrays(self._read_calibration())

    def by_attributes(self, prefer: Mapping[str, float]) -> Ranking:
        return Ranking(self.weigh([np.empty(0, np.uint32)], None, prefer)[1])

    def compare(self, faces: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        scores = np.empty((len(faces), len(faces)))
        for row, face in zip(scores, faces, strict=True):
            asked, _ = self.weigh([face.description], face.probabilities, {})
            shared = (np.isin(asked.words, other.description, kind="table") for other in faces)
            row[:] = [asked.word_weights[each].sum() for each in shared]
        scores = (scores + scores.T) / 2
        chances = self.calibration.chances(scores.ravel(), np.empty(0), 1)
        return scores, chances.reshape(scores.shape)

    def by_examples(
        self,
        examples: Sequence[Example],
        negatives: Sequence[Example],
        prefer: Mapping[str, float],
        gallery: Gallery,
        expand: bool,
    ) -> CodewordRanking:
        """The published method expands no query, so the gallery plays no part."""
        return self.ranking(examples, negatives, prefer)

    def ranking(
        self, examples: Sequence[Example], negatives: Sequence[Example], prefer: Mapping[str, float]
    ) -> CodewordRanking:
        known = np.ma.masked_invalid([example.probabilities for example in examples])
        probabilities = np.asarray(known.mean(axis=0).filled(np.nan), np.float32)
        words, weights = self.weigh([each.description for each in examples], probabilities, prefer)
        if negatives:
            shared = np.isin(words.words, np.concatenate([each.description for each in negatives]))
            worth = np.where(shared, _SHARED_WITH_NEGATIVE, 1) * words.word_weights
            words = replace(words, word_weights=worth.astype(np.float32))
        return CodewordRanking(weights, words=words, calibration=self.calibration)


def codeword_evidence(
    scores: np.ndarray, ranking: np.ndarray, size: int, usual: np.ndarray
) -> np.ndarray:
    """(n, 2): how many deviations each score lies above the strangers' mean, and a constant.

    The scale of the scores changes with every setting of the coder, so it is read off the
    ranking. A short ranking leans on the `usual` mean and deviation.
    """
    own = stranger_levels(ranking, size)
    trust = 0 if own is None else len(ranking) ** 2 / (len(ranking) ** 2 + _PRIOR_SCORES**2)
    mean, deviation = usual if own is None else trust * own + (1 - trust) * usual
    return np.column_stack([(scores - mean) / deviation, np.ones(len(scores))])


def stranger_levels(ranking: np.ndarray, size: int) -> np.ndarray | None:
    """The mean and deviation of a normal curve whose top is the lower part of `ranking`."""
    ranks = np.arange(len(ranking) // 4, len(ranking))
    if len(ranks) < 4:
        return None
    count = max(size, len(ranking))
    quantiles = [NormalDist().inv_cdf(1 - (rank + 0.5) / count) for rank in ranks]
    deviation, mean = np.polyfit(quantiles, np.asarray(ranking, np.float64)[ranks], 1)
    return np.array([mean, deviation]) if deviation > 1e-9 else None
