"""One index's part in a search. Arguments and answers pickle, so it may be on another machine."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from asc_index.collection.build.roots import find_root, roots_by_path
from asc_index.collection.build.walk import is_within, relative_to
from asc_index.collection.catalog.face_store import stored_descriptions
from asc_index.collection.catalog.names import find_person, named_people
from asc_index.collection.catalog.records import FileState
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.profile import stored_signature
from asc_index.collection.search.hits import Face, FaceLookup
from asc_index.collection.search.query import Query
from asc_index.engine import tie_order
from asc_index.ranking.ranker import Example, Ranking

# Judging re-ranks the engine's candidates, so it is given more of them than are wanted.
_FEWEST_JUDGED = 128
# A hit that a negative example demotes may be overtaken from far below, but not from below this.
_DEEPEST_LOOK = 4096


class Survey(NamedTuple):
    """What the searcher must know of a shard before it can rank."""

    signature: str | None
    size: int
    attribute_names: tuple[str, ...]
    examples: dict[int, Example]  # those of the query's faces that are here
    names: list[str]
    knows_folder: bool
    sample: tuple[np.ndarray, np.ndarray]  # see `FaceLookup.sample`


class Scored(NamedTuple):
    score: float
    chance: float | None
    photo: bytes
    face: Face


class _Found(NamedTuple):
    ids: np.ndarray
    scores: np.ndarray
    chances: np.ndarray | None
    lowest: float | None  # the engine's score for the last candidate; None if there are no more


class Shard:
    """A snapshot of one index."""

    def __init__(self, catalog: Catalog, lookup: FaceLookup) -> None:
        self._catalog = catalog
        self._reader = catalog.reader
        self._lookup = lookup

    def survey(self, query: Query) -> Survey:
        catalog = self._catalog
        asked = self._catalog.searchable([*query.face, *query.not_face]).tolist()
        descriptions = stored_descriptions(self._reader, asked) if asked else []
        return Survey(
            stored_signature(catalog),
            self._reader.size,
            tuple(self._reader.attribute_names),
            {
                face: Example(description, catalog.faces[face].probabilities)
                for face, description in zip(asked, descriptions, strict=True)
            },
            list(named_people(catalog)) if query.person else [],
            bool(query.under and self._parts_under(query.under)),
            self._lookup.sample(catalog),
        )

    def nearest(self, vector: np.ndarray, top: int, query: Query) -> tuple[np.ndarray, ...]:
        """Ids, cosines and vectors of the nearest faces, with no filter."""
        ids, cosines = self._reader.search(vector, top, **_effort_of(query))
        return ids, cosines, self._reader.vectors(ids)

    def best_scores(self, ranking: Ranking, top: int) -> np.ndarray:
        """The highest scores with no filter, against which a chance is judged."""
        return self._candidates(ranking, Query(), None, top)[1]

    def stored_faces(self, faces: Sequence[int]) -> dict[int, tuple[np.ndarray, bytes]]:
        """The descriptions and crops of those of the faces that are here."""
        here = self._catalog.searchable(faces).tolist()
        pairs = zip(here, stored_descriptions(self._reader, here), strict=True)
        return {face: (description, self._catalog.crops[face]) for face, description in pairs}

    def scores_of(self, ranking: Ranking, faces: Sequence[int]) -> dict[int, float]:
        """The scores of those of the faces that are here."""
        here = self._catalog.searchable(faces)
        ids, scores = self._candidates(ranking, Query(), here, max(here.size, 1))
        return dict(zip(ids.tolist(), scores.tolist(), strict=True))

    def order(self, ranking: Ranking, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scores of the best `query.top` faces, with nothing looked up about them."""
        found = self._judged(ranking, query, self._allowed(ranking, query), query.top)
        return found.ids, found.scores

    def rank(self, ranking: Ranking, query: Query) -> list[Scored]:
        """The best `query.top` hits, looking deeper until that many have passed every rule."""
        within = self._allowed(ranking, query)
        depth = query.top + query.top // 4 + 4 + len(query.not_face)
        if ranking.rescores:
            depth = self._reader.size + 1 if query.exact else max(depth, _FEWEST_JUDGED)
        while True:
            found = self._judged(ranking, query, within, depth)
            hits = self._best_of(found, query)
            if found.lowest is None:
                return hits
            if len(hits) == query.top:
                if not query.not_face or hits[-1].score >= found.lowest or depth >= _DEEPEST_LOOK:
                    return hits
            elif query.min_chance and found.ids.size < depth // 2:
                return hits  # chances fall with the rank, so there are no more below
            depth *= 4

    def _judged(
        self, ranking: Ranking, query: Query, within: np.ndarray | None, depth: int
    ) -> _Found:
        ids, scores = self._candidates(ranking, query, within, depth)
        lowest = float(scores[-1]) if ids.size == depth else None
        passes = ~np.isin(ids, query.not_face)
        chances = ranking.judge(self._reader, ids, scores)
        if chances is not None:
            passes &= chances >= (query.min_chance or 0)
        order = best_first(ids, scores)
        order = order[passes[order]]
        return _Found(
            ids[order], scores[order], None if chances is None else chances[order], lowest
        )

    def _candidates(
        self, ranking: Ranking, query: Query, within: np.ndarray | None, depth: int
    ) -> tuple[np.ndarray, np.ndarray]:
        reader = self._reader
        weights = {a: w for a, w in ranking.weights.items() if a in reader.attribute_names}
        rules = {"require": query.require, "weights": weights, "within": within}
        return ranking.candidates(reader, depth, rules, _effort_of(query))

    def _best_of(self, found: _Found, query: Query) -> list[Scored]:
        hits: dict[object, Scored] = {}
        looked_up = 0
        while (wanted := query.top - len(hits)) and looked_up < found.ids.size:
            block = slice(looked_up, looked_up + wanted)
            looked_up += wanted
            placed = self._lookup.faces(self._catalog, found.ids[block].tolist())
            scores = found.scores[block].tolist()
            chances = (
                [None] * len(placed) if found.chances is None else found.chances[block].tolist()
            )
            for score, chance, (photo, face) in zip(scores, chances, placed, strict=True):
                if query.under and len(face.paths) > 1:
                    face = _with_path_under(face, query.under)
                key = face.face if query.each_face else photo
                hits.setdefault(key, Scored(score, chance, photo, face))
        return list(hits.values())

    def _allowed(self, ranking: Ranking, query: Query) -> np.ndarray | None:
        """The faces that pass the filters which the engine cannot apply; None for all."""
        catalog = self._catalog
        if any(name not in self._reader.attribute_names for name in query.require):
            return self._catalog.searchable([])  # taught in another shard only, so unknown here
        parts = self._parts_under(query.under) if query.under else None
        if parts == dict.fromkeys(catalog.roots.keys(), b""):
            parts = None  # the folder holds every photo
        if not query.person:
            return None if parts is None else self._faces_under(parts)
        photo_sets = []
        named: dict[int, bytes] = {}
        for name in query.person:
            person = find_person(catalog, name)
            faces = [] if person is None else catalog.faces_of(person)
            theirs = {face: catalog.faces[face].photo for face in faces}
            photo_sets.append(set(theirs.values()))
            named |= theirs
        photos = set.intersection(*photo_sets)
        if ranking.asked is None:
            allowed = catalog.searchable(face for face, photo in named.items() if photo in photos)
        else:
            allowed = self._faces_in(photos)
        return allowed if parts is None else np.intersect1d(allowed, self._faces_under(parts))

    def _faces_in(self, photos: Iterable[bytes]) -> np.ndarray:
        catalog = self._catalog
        return catalog.searchable(face for photo in photos for face in catalog.photos[photo].faces)

    def _faces_under(self, parts: dict[int, bytes]) -> np.ndarray:
        """It takes a pass over the folder's files, so the next search of it is spared that."""
        known_parts, faces = self._lookup.last_folder
        if known_parts != parts:
            faces = self._faces_in(self._photos_under(parts))
            self._lookup.last_folder = parts, faces
        return faces

    def _parts_under(self, folder: str) -> dict[int, bytes]:
        """For each root that meets a folder, the path under the root that lies in the folder."""
        roots = roots_by_path(self._catalog)
        real = os.path.realpath(folder)
        above = find_root(roots, folder)
        parts = {above[0].number: above[1]} if above else {}
        inside = (root for root in roots.values() if relative_to(root.path, real) is not None)
        return parts | {root.number: b"" for root in inside}

    def _photos_under(self, parts: dict[int, bytes]) -> set[bytes]:
        catalog = self._catalog
        return {
            file.photo
            for root, start in parts.items()
            for prefix in catalog.folders_of(root)
            if is_within(catalog.folder_path(prefix) or b"", start)
            for file in catalog.files.values(prefix)
            if file.state is FileState.PRESENT
        }


# Runs one call on every shard and returns all of their answers.
Gather = Callable[[Callable[[Shard], Any]], list[Any]]


def best_first(ids: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The order of the engine, ties included, so that it is the same however faces are sharded."""
    return np.lexsort((tie_order(ids), -scores))


def _effort_of(query: Query) -> dict[str, Any]:
    return {"effort": query.effort, "exact": query.exact, "plan": query.plan}


def _with_path_under(face: Face, folder: str) -> Face:
    real = os.path.realpath(folder)
    paths = sorted(face.paths, key=lambda path: relative_to(path, real) is None)
    return replace(face, path=paths[0], paths=tuple(paths))
