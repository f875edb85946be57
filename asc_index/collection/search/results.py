"""What a search gives: the ranked faces, and any stretch of them as hits."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from asc_index import display
from asc_index.collection.catalog.tables import reading
from asc_index.collection.profile import Profile
from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.hits import Face, Hit
from asc_index.collection.search.query import certainty_weights
from asc_index.collection.search.shard import Gather, Subject, numbers_of, seconds_taken
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError, StoreError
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
        """Make the vectors that these faces lack. It writes, so no snapshot may be open."""


class Hits(list[Hit]):
    """A search's hits in order, and what it knows of those that are not listed."""

    matches: int = 0  # in the whole search: an example's likely matches, or all that pass
    remaining: int = 0  # the matches after these hits
    matches_end: int = 0  # the place in this list after its last match
    removed: int = 0  # the person's photos, if the filters removed them all
    coverage: float | None = None  # in a search by words, the share of the faces that it read
    notes: Sequence[str] = ()
    asked: Mapping[str, bool] = {}  # the query's attributes, and whether each is wanted
    _folders: Sequence[Path] = ()

    def to_dict(self) -> dict[str, Any]:
        """As `search --json` prints it."""
        facts = ("matches", "remaining", "matches_end", "removed", "coverage", "notes")
        return {"hits": [hit.to_dict() for hit in self]} | {n: getattr(self, n) for n in facts}

    def to_records(self) -> list[dict[str, Any]]:
        """Flat rows, for `pandas.DataFrame`."""
        return [hit.to_record() for hit in self]

    def measures(self, hit: Hit) -> dict[str, str]:
        """What put a hit here, as it is shown: its chance, and the attributes' probabilities."""
        shown = {} if hit.chance is None else {"match": f"{hit.chance:.0%}"}
        if self.coverage is not None:
            shown["words"] = f"{hit.score:.0%}"
        for name, is_wanted in self.asked.items():
            has_it = hit.attributes.get(name)
            text = "?" if has_it is None else f"{has_it if is_wanted else 1 - has_it:.0%}"
            shown[name if is_wanted else f"not {name}"] = text
        return shown

    def captions(self) -> list[str]:
        """For a sheet: each hit's measures, its person, and enough of its path to find the file."""
        folders = [Path(hit.path).parent.parts for hit in self]
        shared = len(list(takewhile(lambda p: len(set(p)) == 1, zip(*folders, strict=False))))
        captions = []
        for hit, folder in zip(self, folders, strict=True):
            first, *more = [f"{value} {name}" for name, value in self.measures(hit).items()] or [""]
            lines = [f"{hit.rank}. {first}", *more, hit.label, (hit.taken or "")[:10]]
            lines += ["".join(f"{part}/" for part in folder[shared:]), os.path.basename(hit.path)]
            captions.append(
                "\n".join(filter(None, [*lines, f"page {hit.page}" if hit.page else ""]))
            )
        return captions

    def __repr__(self) -> str:
        rows = [
            {"rank": hit.rank, **self.measures(hit), "person": hit.label, "path": hit.path}
            for hit in self[: display.ROWS_SHOWN]
        ]
        return "\n".join(filter(None, [self._summary(len(rows)), display.text_table(rows)]))

    def _repr_html_(self) -> str:
        shown = self[: display.FACES_SHOWN]
        crops = _stored_crops(self._folders, [hit.face for hit in shown])
        tiles = zip((crops.get(hit.face) for hit in shown), self.captions(), strict=False)
        return display.html_faces(self._summary(len(shown)), tiles)

    def _summary(self, shown: int) -> str:
        counts = display.count_of(len(self), "hit")
        counts += f", the first {shown} shown" * (shown < len(self))
        counts += f"; {self.matches:,} in all match" * (self.matches not in (0, len(self)))
        counts += f", {self.remaining:,} of them not listed" * bool(self.remaining)
        return " ".join([f"{counts}.", *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class HeldSearch:
    """A ranking that stays as it is while the index changes. It keeps no snapshot open."""

    _shards: Shards
    _profile: Profile
    _subject: Subject
    _found: Candidates
    _is_match: np.ndarray
    matches: int
    removed: int
    notes: Sequence[str]
    coverage: float | None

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
        query, found = self._subject.query, self._found[start:stop]
        people = [found, *found.companions]
        faces = self._look_up(np.concatenate([each.faces for each in people]))
        columns = [(p.faces.tolist(), p.scores.tolist(), p.chances.tolist()) for p in people]
        is_match = self._is_match
        hits = Hits()
        for row in range(len(found)):
            if all(ids[row] in faces for ids, _, _ in columns):
                first, *others = (
                    (faces[ids[row]], start + row + 1, scores[row], chances[row])
                    for ids, scores, chances in columns
                )
                hits.append(Hit.of(*first, tuple(Hit.of(*each) for each in others)))
                if is_match[start + row]:
                    hits.matches_end = len(hits)
        hits.matches, hits.removed, hits.coverage = self.matches, self.removed, self.coverage
        hits.remaining = self.matches - int(is_match[:stop].sum())
        hits.notes, hits._folders = list(self.notes), self._shards.folders
        weights = certainty_weights(query.require) | dict(query.prefer)
        hits.asked = {name: weight > 0 for name, weight in weights.items()}
        return hits

    def explain(self, hits: Sequence[Hit]) -> "list[Explanation]":
        """Split the scores of hits that this search gave."""
        from asc_index.collection.search.explain import StoredFace, explain_hit

        if self.coverage is not None:
            raise InputError("the score of words cannot be split into parts")
        with self._shards.snapshot() as gather:
            answers = gather(methodcaller("stored_faces", [hit.face for hit in hits]))
        stored = {face: each for answer in answers for face, each in answer.items()}
        pipeline, ranking = self._profile.pipeline, self._subject.ranking
        explanations = []
        for hit in hits:
            if hit.face not in stored:
                raise NotFoundError(f"the index no longer has face {hit.face}")
            description, crop = stored[hit.face]
            face = StoredFace(description, hit.attributes, crop)
            explanations.append(
                explain_hit(pipeline, ranking.asked, ranking.weights, face, hit.score)
            )
        return explanations

    def _look_up(self, ids: np.ndarray) -> dict[int, Face]:
        """A photo that two shards hold is one hit with all its paths."""
        with self._shards.snapshot() as gather:
            answers: list[list[Face]] = gather(methodcaller("faces", ids))
        faces: dict[int, Face] = {}
        under = self._subject.query.under
        for face in (face for answer in answers for face in answer):
            first = faces.setdefault(face.face, face)
            if first is not face or (under and len(face.paths) > 1):
                faces[face.face] = _with_paths(first, first.paths + face.paths, under)
        return faces


def _with_paths(face: Face, paths: Iterable[str], under: str | None) -> Face:
    """A copy in the folder that was searched comes first."""
    distinct = list(dict.fromkeys(paths))
    if under:
        from asc_index.collection.build.roots import lies_under

        distinct.sort(key=lambda path: not lies_under(path, under))
    return replace(face, path=distinct[0], paths=tuple(distinct))


def _stored_crops(folders: Sequence[Path], faces: Sequence[int]) -> dict[int, bytes]:
    """The indexes are opened anew, since a notebook often shows hits after closing them."""
    crops: dict[int, bytes] = {}
    for folder in folders:
        with suppress(StoreError), Engine.open(folder) as engine, reading(engine) as catalog:
            crops |= {face: crop for face in faces if (crop := catalog.crops.get(face))}
    return crops
