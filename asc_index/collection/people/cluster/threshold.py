"""How alike faces must be to count as one person's. It follows the index's own calibration."""

import math

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search.sample import draw_sample
from asc_index.ranking.calibration import size_logit
from asc_index.ranking.vector import VectorRanker

# Two lone faces must be a match, at even odds. Between large clusters, the pairs' mean log-odds may
# be this much lower: many weak pairs are strong evidence. Chosen on the training people.
_ALLOWANCE = 2.5
_LOG_ODDS_A_STEP = 3.0  # of strictness
_FEWEST_PEOPLE = 200  # a few people are often relatives, so their clusters merge no more readily


class ClusterThreshold:
    def __init__(self, catalog: Catalog, profile: Profile, strictness: float) -> None:
        ranker = profile.pipeline.ranker
        assert isinstance(ranker, VectorRanker)
        self.calibration = calibration = ranker.calibration
        self._slope = float(calibration.pair[0])
        chance = 1 / (1 + math.exp(_ALLOWANCE - _LOG_ODDS_A_STEP * strictness))
        offset = calibration.collection_offset(draw_sample(catalog).sample)
        self._least = calibration.cosine_at(chance, _FEWEST_PEOPLE) + offset / self._slope

    def threshold(self, people: int) -> float:
        """The least mean likeness of two clusters. More people means more look-alikes."""
        longer_odds = max(size_logit(_FEWEST_PEOPLE) - size_logit(people), 0)
        return self._least + longer_odds / self._slope

    def lone_margin(self, faces: int) -> float:
        """What two lone faces need above the threshold, in an index of so many."""
        shorter_odds = max(size_logit(faces) - size_logit(_FEWEST_PEOPLE), 0)
        return (_ALLOWANCE - shorter_odds) / self._slope

    def penalties(self, vectors: np.ndarray) -> np.ndarray:
        """What is taken off each cosine of a face that is poor, or like many other people's."""
        return self.calibration.excess_penalties(vectors)
