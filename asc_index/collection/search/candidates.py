"""Ranked faces as arrays, before anything is looked up about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asc_index.engine import tie_order


def best_first(ids: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The order of the engine, ties included, so that it is the same however faces are sharded."""
    return np.lexsort((tie_order(ids), -scores))


@dataclass(frozen=True, eq=False)
class Candidates:
    faces: np.ndarray  # ids; for a photo as a whole, that of its row
    scores: np.ndarray
    chances: np.ndarray  # NaN with no example
    photos: np.ndarray  # equal for the faces of one photo
    companions: "tuple[Candidates, ...]" = ()  # the others in each photo, row by row

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        companions = tuple(each[rows] for each in self.companions)
        columns = (self.faces, self.scores, self.chances, self.photos)
        faces, scores, chances, photos = (column[rows] for column in columns)
        return type(self)(faces, scores, chances, photos, companions)

    @classmethod
    def joined(cls, parts: "Sequence[Candidates]") -> "Candidates":
        """The faces of several shards, best first."""
        return parts[0] if len(parts) == 1 else cls._stacked(parts).by_score()

    @classmethod
    def _stacked(cls, parts: "Sequence[Candidates]") -> "Candidates":
        columns = zip(*((p.faces, p.scores, p.chances, p.photos) for p in parts), strict=True)
        faces, scores, chances, photos = map(np.concatenate, columns)
        companions = zip(*(part.companions for part in parts), strict=True)
        return cls(faces, scores, chances, photos, tuple(map(cls._stacked, companions)))

    def by_score(self, scores: np.ndarray | None = None) -> Self:
        """Best first, by its own scores or by these."""
        scored = self if scores is None else replace(self, scores=scores)
        return scored[best_first(scored.faces, scored.scores)]

    def reach(self, chance: float) -> np.ndarray:
        """Which faces have this chance or more. With no example, all do."""
        return ~(self.chances < chance)

    def keys(self, each_face: bool) -> np.ndarray:
        """What tells one hit from another."""
        return self.faces if each_face else self.photos

    def distinct(self, each_face: bool) -> Self:
        """The first face of each photo; or each face once, though several shards hold it."""
        return self[np.sort(np.unique(self.keys(each_face), return_index=True)[1])]
