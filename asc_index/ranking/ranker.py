"""How faces are scored for a query: by vectors, by codewords, or by attributes alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from asc_index.engine import CodewordQuery, Reader
from asc_index.ranking.gallery import Facts, Gallery

Scores = tuple[np.ndarray, np.ndarray]  # ids and scores, best first
FactsOf = Callable[[np.ndarray], Facts]  # by ids


class Example(NamedTuple):
    description: np.ndarray  # a vector or codewords
    probabilities: np.ndarray  # of the bundled attributes


@dataclass(frozen=True, eq=False)
class Ranking:
    """One query as a shard applies it; this one scores weighted attributes alone. It pickles."""

    weights: Mapping[str, float] = field(default_factory=dict)

    @property
    def asked(self) -> np.ndarray | CodewordQuery | None:
        """The vector or codewords that faces are compared with."""
        return None

    @property
    def late_chances(self) -> Callable[[np.ndarray, np.ndarray, int], np.ndarray] | None:
        """Chances that `judge` cannot give: from scores, all shards' best scores, and the size."""
        return None

    def candidates(
        self, reader: Reader, depth: int, rules: Mapping[str, Any], effort: Mapping[str, Any]
    ) -> Scores:
        """The engine's best. `rules` are its filters and weights, `effort` how hard it looks."""
        return reader.rank_by_attributes(depth, **rules)

    def judge(
        self, reader: Reader, facts_of: FactsOf, ids: np.ndarray, scores: np.ndarray
    ) -> np.ndarray | None:
        """Adjust `scores` in place, and return each face's chance of being the person."""
        return None


class Ranker(Protocol):
    """Makes a preset's rankings."""

    def by_attributes(self, prefer: Mapping[str, float]) -> Ranking: ...

    def compare(self, faces: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's score, and its probability of being one person with no index around."""

    def by_examples(
        self,
        examples: Sequence[Example],
        negatives: Sequence[Example],
        prefer: Mapping[str, float],
        gallery: Gallery,
        expand: bool,
    ) -> Ranking:
        """`negatives` show other people. `prefer` may name taught attributes too."""
