"""One index's part in a search. Arguments and answers pickle, so it may be on another machine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW, TAKEN
from asc_index.collection.catalog.profile import stored_signature
from asc_index.collection.search.appearances import appearances_of
from asc_index.collection.search.by_caption import count_unread
from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.conditions import Conditions
from asc_index.collection.search.facts import facts_of, photos_of
from asc_index.collection.search.hits import Appearance, Face, FaceLookup
from asc_index.collection.search.judge import Judge, Subject
from asc_index.collection.search.query import Query
from asc_index.collection.search.sample import ShardSample
from asc_index.collection.search.together import together
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.gallery import Facts, Nearest
from asc_index.ranking.ranker import Example, Ranking

if TYPE_CHECKING:
    from asc_index.collection.search.best import Look

# Judging re-ranks the engine's candidates, so it is given more of them than are wanted.
_FEWEST_JUDGED = 128
# A hit that a negative example demotes may be overtaken from far below, but not from below this.
_DEEPEST_LOOK = 4096
EXAMPLES_OF_A_NAME = 16


class Survey(NamedTuple):
    """What the searcher must know of a shard before it can rank."""

    signature: str | None
    size: int
    attribute_names: tuple[str, ...]
    number_names: tuple[str, ...]
    examples: dict[int, Example]  # those of the query's faces that are here
    names: list[str]
    knows_folder: bool
    photos: int | None  # None until a build has given an older release's photos their rows
    saved_phrases: tuple[str, ...]  # among the attributes
    unread_captions: int  # photos; counted only for a search by caption


class Shard:
    """A snapshot of one index."""

    def __init__(self, catalog: Catalog, lookup: FaceLookup) -> None:
        self._catalog = catalog
        self._reader = catalog.reader
        self._lookup = lookup
        self._judge = Judge(catalog)
        self._conditions = Conditions(catalog, lookup)

    def survey(self, queries: Sequence[Query]) -> Survey:
        catalog, under = self._catalog, queries[0].under
        named = (face for each in queries for face in each.face + each.not_face)
        asked, annex = catalog.searchable(named).tolist(), self._reader.annex
        needs_names = any(each.person or each.without_person for each in queries)
        attributes = self._reader.attribute_names if queries[0].require else ()
        return Survey(
            stored_signature(catalog),
            self._reader.size,
            tuple(self._reader.attribute_names),
            (*self._reader.number_names, *(annex.number_names if annex else ())),
            dict(zip(asked, self._judge.examples(asked), strict=True)),
            list(catalog.names().values()) if needs_names else [],
            bool(under and self._conditions.knows(under)),
            annex.size if annex else None,
            tuple(filter(catalog.is_saved_phrase, attributes)),
            count_unread(catalog, self._lookup) if queries[0].caption else 0,
        )

    def examples_of(self, person: str | int) -> list[tuple[bool, int, Example]]:
        """A person's first few faces, confirmed ones first: whether each is only suggested."""
        faces = self._conditions.faces_of(person).tolist()
        confirmed = (face for face in faces if self._catalog.tag(face).confirmed)
        sure = list(islice(confirmed, EXAMPLES_OF_A_NAME))
        some = sure or faces[:EXAMPLES_OF_A_NAME]
        return [(not sure, *each) for each in zip(some, self._judge.examples(some), strict=True)]

    def nearest(self, vector: np.ndarray, top: int, query: Query) -> Nearest:
        """With no filter."""
        ids, cosines = self._reader.search(vector, top, **query.engine_effort)
        return Nearest(ids, cosines, photos_of(self._catalog, ids))

    def sample(self) -> ShardSample:
        return self._lookup.sample(self._catalog)

    def facts(self, ids: np.ndarray) -> Facts:
        """Of those of the faces that are here."""
        return facts_of(self._catalog, ids[self._reader.contains(ids)])

    def best_scores(self, ranking: Ranking) -> np.ndarray:
        return self._judge.best_scores(ranking)

    def version(self) -> object:
        return self._reader.version

    def holds(self, ids: np.ndarray) -> np.ndarray:
        return self._catalog.has_rows(ids)

    def looks(self, ids: np.ndarray) -> "dict[int, Look]":
        from asc_index.collection.search.best import looks_of

        return looks_of(self._catalog, ids)

    def stored_faces(self, faces: Sequence[int]) -> dict[int, tuple[np.ndarray, bytes]]:
        """The descriptions and crops of those of the faces that are here."""
        here = self._catalog.searchable(faces).tolist()
        pairs = zip(here, self._catalog.descriptions(here), strict=True)
        return {face: (description, self._catalog.crop(face)) for face, description in pairs}

    def faces(self, ids: np.ndarray) -> list[Face]:
        """Those of the faces and photos that are here."""
        here = ids[self.holds(ids)].tolist()
        return self._lookup.look_up(self._catalog, here)

    def appearances(
        self, faces: Sequence[int], matches: set[int] | None
    ) -> dict[int, tuple[Appearance, ...]]:
        return appearances_of(self._catalog, faces, matches)

    def vectors(self, faces: Sequence[int]) -> np.ndarray:
        return self._reader.vectors(np.array(faces, np.int64))

    def numbers(self, ids: np.ndarray, read: Callable[..., np.ndarray]) -> np.ndarray:
        """`read(catalog, ids=...)` for the rows that are here, and NaN for the others."""
        values, is_here = np.full(len(ids), np.nan), self.holds(ids)
        values[is_here] = read(self._catalog, ids=ids[is_here])
        return values

    def order(self, subject: Subject) -> Candidates:
        """At least the best `top` faces, whatever their photos."""
        query = subject.query
        rules = self._conditions.rules(query, subject.ranking.asked is not None)
        depth = _first_depth(query.top) if query.top else self._everything
        found, _ = self._judged(subject, subject.ranking, rules, depth, with_photos=False)
        return _passing(found, query).by_score()

    def rank(self, subjects: Sequence[Subject], others: int) -> tuple[Candidates, np.ndarray]:
        """Faces, best first, among which are the first `top` hits; and the keys of all matches.

        With no `top`, the faces are all the matches and at least `others` hits more.
        """
        subject, query = subjects[0], subjects[0].query
        if len(subjects) > 1:
            found = together([self._matches(each) for each in subjects], self._catalog)
        elif subject.ranking.asked is None:
            return self._by_filters(subject, None if query.needs_all_matches else query.top)
        elif query.needs_all_matches or query.is_widened:
            found = self._matches(subject)
        else:
            found = self._by_example(subject, query.top or 0, others)
        return found, found.keys(query.each_face)[found.reach(query.least_match)]

    @property
    def _everything(self) -> int:
        return self._reader.size + 1

    def _matches(self, subject: Subject) -> Candidates:
        if subject.ranking.asked is None:
            return self._by_attributes(subject, self._everything)[0]
        found = self._by_example(subject, 0, 0)
        if subject.query.is_widened:
            found = self._with_own_faces(subject, found)
        return found[found.reach(subject.query.least_match)]

    def _with_own_faces(self, subject: Subject, alike: Candidates) -> Candidates:
        """A name's faces, and those like them. What the user has said of a face overrules."""
        query, [name] = subject.query, subject.query.person
        own, person = self._conditions.faces_of(name), self._conditions.person_id(name)
        rules = self._conditions.rules(query, has_example=True)
        rules["within"] = own if rules["within"] is None else np.intersect1d(own, rules["within"])
        theirs = self._judged(subject, subject.ranking, rules, len(own) + 1)[0]
        found = Candidates.joined([alike[~np.isin(alike.faces, own)], theirs])
        chances, is_possible = found.chances.copy(), np.ones(len(found), bool)
        for row, tag in self._catalog.tags_among(found.faces.tolist()):
            if person is not None and tag.person == person:
                chances[row] = 1 if tag.confirmed else max(chances[row], MATCH)
            else:
                is_possible[row] = not (tag.confirmed or person in tag.rejected)
        return _passing(replace(found, chances=chances)[is_possible], query)

    def _by_filters(self, subject: Subject, top: int | None) -> tuple[Candidates, np.ndarray]:
        """With no example: faces, whole photos, or faces and the photos that have none."""
        query, annex = subject.query, self._reader.annex
        if query.is_about_faces or not annex:
            return self._by_attributes(subject, top or self._everything)
        rules = self._conditions.photo_rules(query, annex)
        rows, scores = annex.rank_by_attributes(top or annex.size + 1, **rules)
        found = Candidates(rows, scores, np.full(len(rows), np.nan, "f4"), rows - FIRST_PHOTO_ROW)
        keys = annex.passing(**rules) - FIRST_PHOTO_ROW
        if query.is_about_photos:
            return found, keys
        faces, theirs = self._by_attributes(subject, top or self._everything)
        return Candidates.joined([faces, found]), np.concatenate([theirs, keys])

    def _by_attributes(self, subject: Subject, top: int) -> tuple[Candidates, np.ndarray]:
        query, depth = subject.query, top + top // 4 + 4
        rules = self._conditions.rules(query, has_example=False)
        while True:
            judged, lowest = self._judged(subject, subject.ranking, rules, depth)
            found = _passing(judged, query)
            if lowest is None:
                return found, found.keys(query.each_face)
            if len(found.distinct(query.each_face)) >= top:
                return found, self._lookup.remembered(
                    repr(query), lambda: self._keys_of_all(query, rules)
                )
            depth *= 4

    def _keys_of_all(self, query: Query, rules: dict[str, Any]) -> np.ndarray:
        ids = self._reader.passing(**rules)
        ids = ids[~np.isin(ids, query.not_face)]
        return ids if query.each_face else np.sort(photos_of(self._catalog, ids))

    def _by_example(self, subject: Subject, top: int, others: int) -> Candidates:
        query = subject.query
        rules = self._conditions.rules(query, has_example=True)
        found = self._deep_enough(subject, subject.plain, rules, top, others)
        if query.prefer:  # it may lift strangers from far below, and sink matches under them
            lifted = self._deep_enough(subject, subject.ranking, rules, top, 0) if top else found
            ids = np.union1d(found.faces, lifted.faces)
            found = self._judged(subject, subject.ranking, {"within": ids}, len(ids) + 1)[0]
        return found.by_score()

    def _deep_enough(
        self, subject: Subject, ranking: Ranking, rules: dict[str, Any], top: int, others: int
    ) -> Candidates:
        """Judge ever more candidates, until the last quarter of them changes nothing."""
        query = subject.query
        depth = _first_depth(top, 2 * others + len(query.not_face))
        if query.exact:
            depth *= 4
        while True:
            judged, lowest = self._judged(subject, ranking, rules, depth)
            found, last = _passing(judged, query), judged[-(depth // 4) :]
            if lowest is None:
                return found
            hits = found.by_score().distinct(query.each_face)
            wanted = max(top, hits.reach(query.least_match).sum() + others)
            if ranking is subject.plain and last.reach(query.least_match).any():
                is_settled = False
            elif len(hits) < wanted:
                is_settled = bool(query.min_chance) and ranking is subject.plain
            elif query.exact and wanted:
                is_settled = hits.scores[wanted - 1] >= last.scores.max()
            else:
                is_demoted = bool(query.not_face and top) and hits.scores[top - 1] < lowest
                is_settled = not is_demoted or depth >= _DEEPEST_LOOK
            if is_settled:
                return found
            depth *= 4

    def _judged(
        self,
        subject: Subject,
        ranking: Ranking,
        rules: dict[str, Any],
        depth: int,
        with_photos: bool = True,
    ) -> tuple[Candidates, float | None]:
        """The engine's candidates in its order, and its last score; None if it has no more."""
        ids, scores = self._judge.candidates(ranking, depth, rules, subject.query)
        lowest = float(scores[-1]) if ids.size == depth else None
        chances = self._judge.chances(subject, ranking, ids, scores)
        photos = photos_of(self._catalog, ids) if with_photos else ids
        return Candidates(ids, scores, chances, photos), lowest


def _first_depth(top: int, spare: int = 0) -> int:
    """Judging reorders the engine's candidates, so it needs more of them than are wanted."""
    return max(top + top // 4 + 4 + spare, _FEWEST_JUDGED)


# Runs one call on every shard and returns all of their answers.
Gather = Callable[[Callable[[Shard], Any]], list[Any]]


def numbers_of(gather: Gather, faces: np.ndarray, read: Callable[..., np.ndarray]) -> np.ndarray:
    """A number for each face, from whichever shard has it."""
    return np.asarray(np.fmax.reduce(gather(methodcaller("numbers", faces, read))))


def seconds_taken(catalog: Catalog, ids: np.ndarray) -> np.ndarray:
    return catalog.numbers(TAKEN, ids)


def _passing(found: Candidates, query: Query) -> Candidates:
    if not (query.not_face or query.min_chance):
        return found
    return found[~np.isin(found.faces, query.not_face) & found.reach(query.min_chance or 0)]
