"""A ranking that is kept, and looked up a stretch at a time."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.histogram import histogram
from asc_index.collection.search.hits import Appearance, Face, Hit
from asc_index.collection.search.judge import Subject
from asc_index.collection.search.query import Query, certainty_weights
from asc_index.collection.search.results import Hits
from asc_index.collection.search.shard import Gather, numbers_of, seconds_taken
from asc_index.errors import InputError, NotFoundError
from asc_index.progress import Progress

if TYPE_CHECKING:
    from asc_index.collection.search.explain import Explanation


class Shards(Protocol):
    """The indexes of one search, on this machine or on a cluster."""

    @property
    def folders(self) -> Sequence[Path]:
        """Those that this machine can open."""

    def snapshot(self) -> AbstractContextManager[Gather]: ...

    def describe_in_words(self, faces: np.ndarray, progress: Progress | None) -> None:
        """Make the vectors that these faces or photos lack. It writes: close any snapshot."""


@dataclass(frozen=True, eq=False, repr=False)
class HeldSearch:
    """A ranking that stays as it is while the index changes. It keeps no snapshot open."""

    _shards: Shards
    _profile: Profile
    _found: Candidates
    _is_match: np.ndarray
    matches: int
    _subject: Subject | None = None  # None for a plain list of faces
    removed: int = 0
    notes: Sequence[str] = ()
    coverage: float | None = None
    _theirs: Candidates | None = None  # all the faces that match an example
    _latest: dict[str, Any] = field(default_factory=dict)  # see `_present`

    def __len__(self) -> int:
        return len(self._found)

    @property
    def faces(self) -> np.ndarray:
        return self._found.faces

    @property
    def scores(self) -> np.ndarray:
        return self._found.scores

    @property
    def chances(self) -> np.ndarray:
        """NaN in a search without an example."""
        return self._found.chances

    def taken(self) -> np.ndarray:
        """When each face's photo was taken; NaT where unknown."""
        with self._shards.snapshot() as gather:
            return numbers_of(gather, self.faces, seconds_taken).astype("datetime64[s]")

    def hits(self, start: int = 0, stop: int | None = None) -> Hits:
        """A stretch of the ranking, with the present names. Faces that are gone are left out."""
        query, found = self._query, self._found[start:stop]
        people = [found, *found.companions]
        faces = self._look_up(np.concatenate([each.faces for each in people]))
        columns = [(p.faces.tolist(), p.scores.tolist(), p.chances.tolist()) for p in people]
        is_match, appearances = self._is_match, self._appearances(found, faces)
        hits = Hits()
        for row in range(len(found)):
            if all(ids[row] in faces for ids, _, _ in columns):
                first, *others = (
                    (faces[ids[row]], start + row + 1, scores[row], chances[row])
                    for ids, scores, chances in columns
                )
                together = tuple(Hit.of(*each) for each in others)
                own = appearances.get(first[0].face, ())
                hits.append(Hit.of(*first, together, query.has_words, own))
                if is_match[start + row]:
                    hits.matches_end = len(hits)
        hits.matches, hits.removed, hits.coverage = self.matches, self.removed, self.coverage
        hits.remaining = self.matches - int(is_match[:stop].sum())
        hits.notes, hits._folders = list(self.notes), self._shards.folders
        weights = certainty_weights(query.require) | dict(query.prefer)
        hits.shows_quality = bool(query.best or query.sort == "quality")
        hits.asked = {name: weight > 0 for name, weight in weights.items()}
        return hits

    def page(self, offset: int, top: int) -> Hits:
        """As `hits`, but counting only the faces that are still there."""
        rows = self._present()["rows"][offset : offset + top].tolist()
        return self.hits(rows[0], rows[-1] + 1) if rows else self.hits(0, 0)

    def summary(self) -> dict[str, Any]:
        """The counts and dates of the faces that are still there, and the search's remarks."""
        remarks = {"removed": self.removed, "notes": list(self.notes), "coverage": self.coverage}
        return dict(self._present()["counts"]) | remarks

    def hit_of(self, face: int) -> Hit:
        for row in np.flatnonzero(self.faces == face).tolist():
            for hit in self.hits(row, row + 1):
                return hit
        raise NotFoundError(f"face {face} is not among the {len(self):,} hits of that search")

    def explain(self, hits: Sequence[Hit]) -> "list[Explanation]":
        """Split the scores of hits that this search gave."""
        from asc_index.collection.search.explain import StoredFace, explain_hit

        if self.coverage is not None:
            raise InputError("the score of words cannot be split into parts")
        if self._subject is None:
            raise NotFoundError("a list of faces has no scores to explain")
        if any(hit.face is None for hit in hits):
            raise InputError("a photo as a whole has no score to split into parts")
        with self._shards.snapshot() as gather:
            answers = gather(methodcaller("stored_faces", [hit.face for hit in hits]))
        stored = {face: each for answer in answers for face, each in answer.items()}
        pipeline, ranking = self._profile.pipeline, self._subject.ranking
        explanations = []
        for hit in hits:
            if hit.face is None or hit.face not in stored:
                raise NotFoundError(f"the index no longer has face {hit.face}")
            description, crop = stored[hit.face]
            face = StoredFace(description, hit.attributes, crop)
            explanations.append(
                explain_hit(pipeline, ranking.asked, ranking.weights, face, hit.score)
            )
        return explanations

    @property
    def _query(self) -> Query:
        return self._subject.query if self._subject else Query()

    @cached_property
    def _by_id(self) -> np.ndarray:
        """Ids in order are looked up much faster."""
        return np.argsort(self.faces)

    def _present(self) -> dict[str, Any]:
        """The rows of the faces that are still there, and their counts, once for each version."""
        with self._shards.snapshot() as gather:
            version, latest = gather(methodcaller("version")), dict(self._latest)
            if latest.get("version") == version:
                return latest
            is_there = np.any(gather(methodcaller("holds", self.faces[self._by_id])), axis=0)
        rows = np.sort(self._by_id[is_there])
        matches = rows[rows < self.matches]
        taken = self.taken()[matches] if self._subject else np.empty(0, "datetime64[s]")
        counts = {"total": len(rows), "matches": len(matches), "histogram": histogram(taken)}
        counts["undated"] = int(np.isnat(taken).sum())
        self._latest.update(latest := {"version": version, "rows": rows, "counts": counts})
        return latest

    def _appearances(
        self, found: Candidates, faces: dict[int, Face]
    ) -> dict[int, tuple[Appearance, ...]]:
        """For the hits in videos. Where each face is a hit, it lists only itself."""
        filmed = [face for face in found.faces.tolist() if face in faces and faces[face].span]
        if not filmed:
            return {}
        matches: set[int] | None = None
        if self._query.each_face:
            matches = set()
        elif (theirs := self._theirs) is not None:
            matches = set(theirs.faces[np.isin(theirs.photos, found.photos)].tolist())
        with self._shards.snapshot() as gather:
            answers = gather(methodcaller("appearances", filmed, matches))
        return {face: own for answer in answers for face, own in answer.items()}

    def _look_up(self, ids: np.ndarray) -> dict[int, Face]:
        """A photo that two shards hold is one hit with all its paths."""
        with self._shards.snapshot() as gather:
            answers: list[list[Face]] = gather(methodcaller("faces", ids))
        faces: dict[int, Face] = {}
        under = self._query.under
        for face in (face for answer in answers for face in answer):
            first = faces.setdefault(face.face, face)
            if first is not face or (under and len(face.paths) > 1):
                faces[face.face] = _with_paths(first, first.paths + face.paths, under)
        return faces


def _with_paths(face: Face, paths: Iterable[str], under: str | None) -> Face:
    """A copy in the folder that was searched comes first."""
    distinct = list(dict.fromkeys(paths))
    if under:
        from asc_index.collection.media.roots import lies_under

        distinct.sort(key=lambda path: not lies_under(path, under))
    return replace(face, path=distinct[0], paths=tuple(distinct))
