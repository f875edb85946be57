"""A list of faces whose order stays as it is, while all that is said of them follows the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asc_index.collection import views
from asc_index.collection.index import Index
from asc_index.collection.search.explain import Explanation
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.results import HeldSearch
from asc_index.errors import NotFoundError

_MOST_BINS = 36


@dataclass(frozen=True)
class Bin:
    period: str  # a year, a month or a day, as a search takes it
    count: int


class HeldList:
    """The hits of a search, or the face ids, that `make` gives. Faces that have gone drop out."""

    def __init__(
        self, index: Index, make: Callable[[], HeldSearch | np.ndarray | list[int]]
    ) -> None:
        self._index = index
        # Before the search, so that what a build adds meanwhile counts as new.
        self._start = views.state(index)
        made = make()
        self._search = made if isinstance(made, HeldSearch) else None
        self._faces = made.faces if isinstance(made, HeldSearch) else np.asarray(made, np.int64)
        self._by_id = np.argsort(self._faces)  # ids in order are looked up much faster
        self._taken = made.taken() if isinstance(made, HeldSearch) else None
        self._latest: tuple[object, np.ndarray, dict[str, Any]] | None = None

    def summary(self) -> dict[str, Any]:
        return self._now()[1]

    def hits(self, offset: int, top: int) -> Sequence[Hit]:
        places = self._now()[0][offset : offset + top].tolist()
        if self._search is not None and places:
            return self._search.hits(places[0], places[-1] + 1)
        by_id = {face.face: face for face in views.look_up(self._index, self._faces[places])}
        ranked = enumerate(self._faces[places].tolist(), offset + 1)
        return [Hit.of(by_id[face], rank, 0.0, np.nan) for rank, face in ranked if face in by_id]

    def rows(self, offset: int, top: int) -> list[dict[str, Any]]:
        """Hits with the ids of their photos, and their marks."""
        hits = self.hits(offset, top)
        extras = views.face_extras(self._index, [hit.face for hit in hits])
        return [hit.to_dict() | extras[hit.face] for hit in hits if hit.face in extras]

    def explain(self, face: int) -> tuple[Hit, Explanation]:
        for place in np.flatnonzero(self._faces == face).tolist():
            if self._search is not None and (hits := self._search.hits(place, place + 1)):
                return hits[0], self._search.explain(hits)[0]
        raise NotFoundError(f"face {face} is not a hit of that search")

    def _now(self) -> tuple[np.ndarray, dict[str, Any]]:
        """The places of the faces that are still there, and the counts of those."""
        latest, search = self._latest, self._search
        with self._index.catalog() as catalog:
            version = catalog.reader.version
            if latest is not None and latest[0] == version:
                return latest[1:]
            places = np.sort(self._by_id[catalog.reader.contains(self._faces[self._by_id])])
        matches = places if search is None else places[places < search.matches]
        taken = np.empty(0, "datetime64[s]") if self._taken is None else self._taken[matches]
        summary = {
            "total": len(places),
            "matches": len(matches),
            "removed": 0 if search is None else search.removed,
            "notes": [] if search is None else list(search.notes),
            "coverage": None if search is None else search.coverage,
            "histogram": histogram(taken),
            "undated": int(np.isnat(taken).sum()),
            **self._start,
        }
        self._latest = version, places, summary
        return places, summary


def histogram(taken: np.ndarray) -> list[Bin]:
    """Counts by day, or else by month, or else by year, with the empty periods between."""
    dated = taken[~np.isnat(taken)]
    if not dated.size:
        return []
    for unit in "DMY":
        periods = dated.astype(f"datetime64[{unit}]")
        steps = (periods - periods.min()).astype(np.int64)
        if steps.max() < _MOST_BINS:
            break
    counts = np.bincount(steps).tolist()
    return [Bin(str(periods.min() + step), count) for step, count in enumerate(counts)]
