"""The faces of all shards as one gallery, for query expansion and cohort normalisation."""

from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from asc_index.collection.sample import merged_sample
from asc_index.collection.search.candidates import best_first
from asc_index.collection.search.query import Query
from asc_index.collection.search.shard import Gather, Survey
from asc_index.ranking.calibration import Sample


class MergedGallery:
    """The nearest faces of all shards together, for query expansion."""

    def __init__(self, gather: Gather, surveys: Sequence[Survey], query: Query) -> None:
        self.size = sum(survey.size for survey in surveys)
        self._samples = [survey.sample for survey in surveys]
        self._gather = gather
        self._query = query
        self._vectors: dict[int, np.ndarray] = {}

    def nearest(self, vector: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        answers = self._gather(methodcaller("nearest", vector, top, self._query))
        ids, cosines, vectors = (np.concatenate(parts) for parts in zip(*answers, strict=True))
        self._vectors.update(zip(ids.tolist(), vectors, strict=True))
        distinct = np.unique(ids, return_index=True)[1]
        best = distinct[best_first(ids[distinct], cosines[distinct])[:top]]
        return ids[best], cosines[best]

    def sample(self) -> Sample:
        return merged_sample(self._samples)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """The vectors of faces that `nearest` has returned."""
        return np.array([self._vectors[face] for face in ids.tolist()], np.float32)
