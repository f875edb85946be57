"""Put a data set's queries to an index and judge what comes back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from asc_index.collection.index import Index
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, some_of
from asc_index.evaluation.rankings import KEPT_DEPTH, Rankings, first_appearances, order_by_score
from asc_index.geometry import central_face

# Asked for every face, an approximate search looks everywhere and so makes no mistakes. The first
# places therefore come from a search of the everyday depth, and only the rest from a full one.
_EVERYDAY_DEPTH = 20


@dataclass(frozen=True)
class Protocol:
    """Which photos are queries, and how they are searched for."""

    min_photos: int = 2
    queries_per_person: int | None = None
    expand: bool = True
    exact: bool = False
    codewords: bool = False  # go through the inverted lists even where a scan would be chosen
    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.exact and self.codewords:
            raise InputError("--exact scans every face and --codewords forbids that: give one")
        if not 0.1 <= self.effort <= 30:
            raise InputError(f"the effort must be from 0.1 to 30, not {self.effort}")
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")

    @property
    def search_options(self) -> dict[str, Any]:
        plan = "probe" if self.codewords else None
        return {"expand": self.expand, "exact": self.exact, "effort": self.effort, "plan": plan}


class IndexedDataset:
    """A data set whose photos have been looked up in an index."""

    def __init__(self, index: Index, dataset: Dataset) -> None:
        self.index = index
        self.dataset = dataset
        self.files = index.file_statuses(dataset.paths)
        # Identical copies of a photo share their faces, so a face may be listed more than once.
        pairs = [(face.face, n) for n, file in enumerate(self.files) for face in file.faces]
        self._faces, self._photos = np.array(pairs, np.int64).reshape(-1, 2).T
        self.face_count = len(pairs)

    def names_in_state(self, *states: str) -> list[str]:
        pairs = zip(self.dataset.names, self.files, strict=True)
        return [name for name, file in pairs if file.state in states]

    def central_face(self, photo: int) -> int | None:
        """The id of the face nearest the centre of a photo's first page that has any."""
        file = self.files[photo]
        if not file.faces:
            return None
        page = min(face.page for face in file.faces)
        faces = [face for face in file.faces if face.page == page]
        return faces[central_face([face.box for face in faces], file.sizes[page]) or 0].face

    def unreadable(self) -> Iterator[str]:
        for name, file in zip(self.dataset.names, self.files, strict=True):
            if file.state == "unreadable":
                yield f"{name} is unreadable and counts as never found: {file.reason}"

    def notes(self, queries: np.ndarray) -> Iterator[str]:
        """All that makes the figures differ from those of a clean, fully indexed data set."""
        yield from self.unreadable()
        if faceless := self.names_in_state("faceless", "forgotten"):
            yield f"Photos with no face, which count as never found: {some_of(faceless)}"
        if lost := [self.dataset.names[q] for q in queries if not self.files[q].faces]:
            yield f"Queries with no face, which score 0: {some_of(lost)}"
        _, places, counts = np.unique(self._faces, return_inverse=True, return_counts=True)
        if copies := [self.dataset.names[n] for n in np.unique(self._photos[counts[places] > 1])]:
            yield f"Identical files, which find each other at once: {some_of(copies)}"
        if others := len(self.index) - len(counts):
            yield (
                f"The index holds {others:,} more faces. They are dropped from the rankings, "
                "but may take part in query expansion"
            )

    def rankings(
        self,
        queries: np.ndarray,
        protocol: Protocol,
        require: Mapping[str, bool] | None = None,
        eligible: np.ndarray | None = None,
        depth: int | None = KEPT_DEPTH,
        on_query: Callable[[], None] = lambda: None,
        among: np.ndarray | None = None,
    ) -> Rankings:
        """Search by each query's central face. `eligible` and `depth` are as in `Rankings`.

        Photos outside the mask `among` are struck from each list.
        """

        def orders() -> Iterator[np.ndarray]:
            for query in queries:
                order = self._order(query, protocol, require)
                yield order if among is None else order[among[order]]
                on_query()

        people, seed = self.dataset.people, protocol.seed
        return Rankings.collect(
            people, queries, orders(), eligible=eligible, depth=depth, seed=seed
        )

    def _order(
        self, query: int, protocol: Protocol, require: Mapping[str, bool] | None
    ) -> np.ndarray:
        face = self.central_face(query)
        if face is None:
            return np.empty(0, np.int64)
        rank = partial(self.index.rank, face=face, require=require, **protocol.search_options)
        ids, _ = rank()
        if not protocol.exact:
            ids = first_appearances(np.concatenate([rank(top=_EVERYDAY_DEPTH)[0], ids]))
        if not ids.size:
            return ids
        by_id = np.argsort(ids)
        places = by_id[np.searchsorted(ids, self._faces, sorter=by_id).clip(max=len(ids) - 1)]
        scores = np.where(ids[places] == self._faces, -places, np.nan)
        return order_by_score(scores, np.random.default_rng([protocol.seed, face]), self._photos)
