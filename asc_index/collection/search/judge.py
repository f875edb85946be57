"""The one place where the engine's scores become the chance that a face is a person."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.search.facts import facts_of
from asc_index.collection.search.query import Query
from asc_index.ranking.ranker import Example, Ranking

_SCORES_FOR_CHANCE = 200


class Subject(NamedTuple):
    """One person or kind of face that a search looks for."""

    query: Query
    ranking: Ranking
    plain: Ranking  # without the user's preferences, which say nothing of who it is
    late_chances: Callable[[np.ndarray], np.ndarray] | None = None  # from the plain scores

    def among(self, best_scores: Sequence[np.ndarray], size: int) -> "Subject":
        """For a ranking whose chances depend on each shard's `Judge.best_scores`."""
        best = np.sort(np.concatenate(best_scores))[::-1][:_SCORES_FOR_CHANCE]
        return self._replace(late_chances=partial(_late, self.ranking.late_chances, best, size))


class Judge:
    """Of one snapshot of one index."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._reader = catalog, catalog.reader

    def examples(self, faces: Sequence[int]) -> list[Example]:
        """Live faces, as a query."""
        pairs = zip(faces, self._catalog.descriptions(faces) if faces else (), strict=True)
        return [Example(each, self._catalog.live_face(face).probabilities) for face, each in pairs]

    def candidates(
        self, ranking: Ranking, depth: int, rules: dict[str, Any], query: Query | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The engine's best faces and their scores, with the effort that a query asks for."""
        known = self._reader.attribute_names
        weights = {name: weight for name, weight in ranking.weights.items() if name in known}
        effort = query.engine_effort if query else {}
        if query and query.top is None and not query.plan:
            effort["exact"] = True  # a probe might miss one of "all"
        return ranking.candidates(self._reader, depth, rules | {"weights": weights}, effort)

    def best_scores(self, ranking: Ranking) -> np.ndarray:
        """The highest scores with no filter, against which a chance is judged."""
        return self.candidates(ranking, _SCORES_FOR_CHANCE, {})[1]

    def chances(
        self, subject: Subject, ranking: Ranking, ids: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """For faces with their scores by one of the subject's rankings. NaN with no example."""
        chances = ranking.judge(self._reader, partial(facts_of, self._catalog), ids, scores)
        if subject.late_chances and ids.size:
            if ranking is not subject.plain:
                same, scores = self.candidates(subject.plain, ids.size, {"within": ids})
                scores = scores[np.argsort(same)][np.argsort(np.argsort(ids))]
            return subject.late_chances(scores)
        return np.full(ids.size, np.nan, np.float32) if chances is None else chances


def _late(chances: Any, best: np.ndarray, size: int, scores: np.ndarray) -> np.ndarray:
    return np.asarray(chances(scores, best, size))
