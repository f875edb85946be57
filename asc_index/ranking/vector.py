"""Ranking by the cosine between vectors, with query expansion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from asc_index.attributes.logistic import sigmoid
from asc_index.engine import Reader
from asc_index.ranking.calibration import Calibration, size_logit
from asc_index.ranking.gallery import Gallery
from asc_index.ranking.kinship import Kinship
from asc_index.ranking.ranker import Example, FactsOf, Ranking, Scores
from asc_index.ranking.refined import RefinedQuery, refine_query

_FACES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class VectorRanking(Ranking):
    refined: RefinedQuery = field(kw_only=True)

    @property
    def asked(self) -> np.ndarray:
        return self.refined.vector

    def candidates(
        self, reader: Reader, depth: int, rules: Mapping[str, Any], effort: Mapping[str, Any]
    ) -> Scores:
        return reader.search(self.refined.vector, depth, **rules, **effort)

    def judge(
        self, reader: Reader, facts_of: FactsOf, ids: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        def judged(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.refined.judge(reader.vectors(some), lambda rows: facts_of(some[rows]))

        chances = np.empty_like(scores)
        for start in range(0, ids.size, _FACES_AT_ONCE):
            block = slice(start, start + _FACES_AT_ONCE)
            adjustments, chances[block] = judged(ids[block])
            scores[block] += adjustments
        return chances


class VectorRanker:
    """An example's own attributes count for nothing: without glasses, it must find her in them.

    `preference_step` is what a preference of weight 1 adds to the cosine of a face that surely has
    the attribute. It should reorder one person's photos, and seldom lift a stranger above them.
    """

    def __init__(
        self,
        calibration: Callable[[], Calibration],
        preference_step: float,
        kinship: Callable[[Calibration], Kinship | None] = lambda calibration: None,
    ) -> None:
        self._load_calibration, self._load_kinship = calibration, kinship
        self._step = preference_step

    @cached_property
    def calibration(self) -> Calibration:
        return self._load_calibration()

    @cached_property
    def kinship(self) -> Kinship | None:
        return self._load_kinship(self.calibration)

    def by_attributes(self, prefer: Mapping[str, float]) -> Ranking:
        return Ranking({name: self._step * weight for name, weight in prefer.items()})

    def compare(self, faces: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        calibration = self.calibration
        vectors = np.array([face.description for face in faces], np.float64)
        cosines, penalties = vectors @ vectors.T, calibration.penalties(vectors)
        logits = calibration.pair_logits(cosines, penalties[:, np.newaxis] + penalties)
        chances = sigmoid(logits + size_logit(1) - calibration.offsets[0])
        return cosines, np.where(cosines > calibration.copy, 1, chances)

    def by_examples(
        self,
        examples: Sequence[Example],
        negatives: Sequence[Example],
        prefer: Mapping[str, float],
        gallery: Gallery,
        expand: bool,
    ) -> VectorRanking:
        wanted = np.stack([each.description for each in examples])
        others = np.array([each.description for each in negatives]).reshape(-1, wanted.shape[1])
        refined = refine_query(gallery, wanted, others, self.calibration, expand, self.kinship)
        return VectorRanking(self.by_attributes(prefer).weights, refined=refined)
