"""A search over one index or many: refine the query, and merge the hits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from asc_index.collection.arguments import PROGRESS
from asc_index.collection.catalog.names import resolve_name
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search import notes
from asc_index.collection.search.candidates import Candidates, best_first
from asc_index.collection.search.held import HeldSearch, Shards
from asc_index.collection.search.judge import Subject
from asc_index.collection.search.ordering import matches_in_order
from asc_index.collection.search.query import Query, certainty_weights
from asc_index.collection.search.requests import Request, read_requests
from asc_index.collection.search.sample import merged_sample
from asc_index.collection.search.shard import EXAMPLES_OF_A_NAME, Gather, Survey
from asc_index.errors import DifferentPeopleError, InputError, NotFoundError, StoreError
from asc_index.ranking.calibration import MATCH, Sample
from asc_index.ranking.gallery import Facts, Nearest
from asc_index.ranking.ranker import Example, Ranker

if TYPE_CHECKING:
    from asc_index.collection.search.query import Images

_POSSIBLE = 0.1  # where filters leave no match, only such faces are listed unasked
_PLAINLY_DIFFERENT = 0.005  # an example's median chance of being the others' person
_EXAMPLES_COMPARED = 40


def run_search(
    shards: Shards, profile: Profile, image: "Images", options: Mapping[str, Any], others: int = 0
) -> HeldSearch:
    """Rank the faces of all shards as if they were in one index.

    With `top="all"`, it holds all the matches, and after them the `others` nearest hits.
    """
    keywords = dict(options)
    progress = PROGRESS(keywords.pop("progress", None), "progress")
    requests = read_requests(profile, image, keywords)
    if (query := requests[0].query).has_words:
        from asc_index.collection.search.by_words import Wording

        wording = Wording(query, profile.models_folder)
    with shards.snapshot() as gather:
        search = _Search(profile, gather, requests)
        found, matches = search.rank(search.subjects, others)
        removed, remarks = (0, []) if matches else search.why_no_match()
        remarks += search.left_out()
    if removed and not query.is_top_given:
        found = found[found.reach(_POSSIBLE)]

    subject, coverage = search.subjects[0], None
    verdict = partial(notes.no_match, subject)
    if query.has_words:
        is_narrowed = len(requests) > 1 or requests[0].is_narrowed
        found, coverage, unjudged = wording.judge(shards, found, is_narrowed, progress)
        remarks += unjudged
        verdict = partial(notes.no_fit, query, matches * is_narrowed) if matches else verdict
        matches = len(found[_are_matches(found, query)].distinct(query.each_face))
    theirs = found[_are_matches(found, query)] if subject.ranking.asked is not None else None
    if query.best or query.sort != "score":
        with shards.snapshot() as gather:
            found = matches_in_order(gather, found[_are_matches(found, query)], query)
    else:
        found = found.distinct(query.each_face)
    if query.best and matches:
        remarks.insert(0, notes.chosen(len(found), matches, query.best))
        matches = len(found)

    is_match = _are_matches(found, query)
    rows = np.argsort(~is_match, kind="stable") if query.top is None else np.arange(len(found))
    rows = rows[: query.top or matches + others]
    if search.is_empty:
        remarks = ["The index has no faces yet."]
    elif not (matches or removed):
        remarks.insert(0, verdict(bool(len(rows))))
    remarks += notes.place_meant(query)
    told = removed, remarks, coverage
    return HeldSearch(shards, profile, found[rows], is_match[rows], matches, subject, *told, theirs)


def _are_matches(found: Candidates, query: Query) -> np.ndarray:
    """They passed the filters already. With words, a score is the chance that those fit."""
    is_person = found.reach(query.least_match)
    return is_person & (found.scores >= MATCH) if query.has_words else is_person


def rank_faces(
    shards: Shards, profile: Profile, image: "Images", options: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Only the ids and scores, of every face of a photo."""
    requests = read_requests(profile, image, options)
    query = requests[0].query
    if len(requests) > 1 or query.needs_all_matches or query.is_widened:
        raise InputError(
            "rank takes no words, companions or sort order, and widens no name: use search"
        )
    with shards.snapshot() as gather:
        [subject] = _Search(profile, gather, requests, query.min_chance is not None).subjects
        found = Candidates.joined(gather(methodcaller("order", subject)))[: query.top]
    return found.faces, found.scores


class _Search:
    """Requests whose names and faces have been looked up in the shards."""

    def __init__(
        self, profile: Profile, gather: Gather, requests: Sequence[Request], judges: bool = True
    ) -> None:
        queries = [request.query for request in requests]
        has_examples = any(each.has_example or each.query.is_widened for each in requests)
        self._surveys: list[Survey] = gather(methodcaller("survey", queries))
        if any(survey.signature != profile.signature for survey in self._surveys):
            raise StoreError(
                "the indexes were built with different presets, settings or models, "
                "so their faces cannot be compared"
            )
        if queries[0].min_chance is not None and not has_examples:
            raise InputError("a least chance needs an example: give an image, a face or a person")
        self.size = sum(survey.size for survey in self._surveys)
        has_photos = any(survey.photos for survey in self._surveys)
        self._wants_faces = has_examples or len(queries) > 1 or queries[0].is_about_faces
        self.is_empty = not self.size and (self._wants_faces or not has_photos)
        self._ranker = profile.pipeline.ranker
        self._gather = gather
        self.subjects = [self._subject(request, judges) for request in requests]

    def rank(self, subjects: Sequence[Subject], others: int = 0) -> tuple[Candidates, int]:
        """The faces of all shards, best first, and the number of hits that are matches."""
        found, keys = zip(*self._gather(methodcaller("rank", subjects, others)), strict=True)
        ordered = np.sort(np.concatenate(keys), kind="stable")  # far quicker than np.unique
        repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
        return Candidates.joined(found), len(ordered) - int(repeats)

    def left_out(self) -> list[str]:
        """What the filters could not judge, and why."""
        surveys = self._surveys

        def count(subjects: Sequence[Subject]) -> int:
            return self.rank(subjects)[1]

        saved = {name for survey in surveys for name in survey.saved_phrases}
        remarks = notes.hidden_unknowns(self.subjects, count)
        remarks += notes.unrated(self.subjects, saved, count)
        lacks_rows = any(survey.size and survey.photos is None for survey in surveys)
        unread = sum(survey.unread_captions for survey in surveys)
        return remarks + notes.awaiting_build(lacks_rows and not self._wants_faces, unread)

    def why_no_match(self) -> tuple[int, list[str]]:
        """How many of the person's photos the filters removed, and what to tell of that."""
        subject, *companions = self.subjects
        query, has_example = subject.query, subject.ranking.asked is not None
        columns = {name for survey in self._surveys for name in survey.number_names}
        remarks = notes.lacking_metadata(query, columns)
        filters = notes.filters_of(query, has_example)
        if not (has_example or query.person) or not (filters or companions):
            return 0, remarks
        unset = {name: getattr(Query(), name) for fields in filters.values() for name in fields}

        def count(fields: Mapping[str, Any], companions: Sequence[Subject] = ()) -> int:
            changes: dict[str, Any] = unset | {**fields, "top": query.top and 1}
            changed = replace(query, **changes)
            return self.rank([subject._replace(query=changed), *companions])[1]

        if not (removed := count({})):
            return 0, remarks
        causes = [phrase for phrase, fields in filters.items() if not count(fields)]
        if companions and not count({}, companions):
            causes.append(notes.company(companions))
        return removed, [notes.all_removed(removed, causes, query.each_face), *remarks]

    def _subject(self, request: Request, judges: bool) -> Subject:
        query = self._checked(request.query)
        stored = {face: each for survey in self._surveys for face, each in survey.examples.items()}
        if unknown := [face for face in (*query.face, *query.not_face) if face not in stored]:
            raise NotFoundError(f"the index has no face {unknown[0]} to search by")
        named = [*request.examples, *((f"face {face}", stored[face]) for face in query.face)]
        if query.is_widened:
            named = self._examples_of(query.person[0])
            query = replace(query, same_person=True, is_widened=bool(named))
        if not named:
            if not (query.prefer or query.has_words or query.best or request.is_narrowed):
                raise InputError(
                    "nothing to search for: give an image, a face, a person or an attribute"
                )
            ranking = self._ranker.by_attributes(query.prefer or certainty_weights(query.require))
            return Subject(query, ranking, ranking)
        if len(named) > 1 and not query.same_person:
            _refuse_different_people(self._ranker, named)
        by_examples = partial(
            self._ranker.by_examples,
            [example for _, example in named],
            [stored[face] for face in query.not_face],
            gallery=_MergedGallery(self._gather, self.size, query),
            expand=query.expand,
        )
        ranking = plain = by_examples(query.prefer)
        if not (ranking.late_chances and judges):
            return Subject(query, ranking, replace(ranking, weights={}) if query.prefer else plain)
        plain = by_examples({}) if query.prefer else plain
        best = self._gather(methodcaller("best_scores", plain))
        return Subject(query, ranking, plain).among(best, self.size)

    def _examples_of(self, person: str | int) -> list[tuple[str, Example]]:
        """Some confirmed faces, or else suggested ones: the same however they are sharded."""
        answers = self._gather(methodcaller("examples_of", person))
        found = {(unsure, face): each for answer in answers for unsure, face, each in answer}
        first = sorted(found)[:EXAMPLES_OF_A_NAME]
        return [(f"face {key[1]}", found[key]) for key in first if key[0] == first[0][0]]

    def _checked(self, query: Query) -> Query:
        surveys, asked = self._surveys, query.person + query.without_person
        names = {name for survey in surveys for name in survey.names}
        if len(surveys) > 1 and not all(isinstance(each, str) for each in asked):
            raise InputError("an id means another person in each index: give the name")
        people, absent = (
            tuple(p if isinstance(p, int) or p in names else resolve_name(p, names) for p in part)
            for part in (query.person, query.without_person)
        )
        if both := [each for each in people if each in absent]:
            raise InputError(f"{both[0]!r} is both asked for and ruled out")
        if query.under and not any(survey.knows_folder for survey in surveys):
            raise NotFoundError(f"{query.under}: no indexed folder is there; see 'status'")
        attributes = dict.fromkeys(name for survey in surveys for name in survey.attribute_names)
        return replace(query, person=people, without_person=absent).resolved(list(attributes))


class _MergedGallery:
    """The faces of all shards together, for query expansion and cohort normalisation."""

    def __init__(self, gather: Gather, size: int, query: Query) -> None:
        self.size = size
        self._gather = gather
        self._query = query

    def nearest(self, vector: np.ndarray, top: int) -> Nearest:
        answers = self._gather(methodcaller("nearest", vector, top, self._query))
        ids, cosines, photos = (np.concatenate(parts) for parts in zip(*answers, strict=True))
        distinct = np.unique(ids, return_index=True)[1]
        best = distinct[best_first(ids[distinct], cosines[distinct])[:top]]
        return Nearest(ids[best], cosines[best], photos[best])

    def facts(self, ids: np.ndarray) -> Facts:
        found = Facts.joined(self._gather(methodcaller("facts", ids)))
        order = np.lexsort((-found.people, found.ids))  # of two shards, the one that knows a name
        return found[order[found.ids[order].searchsorted(ids)]]

    def sample(self) -> Sample:
        return merged_sample(self._gather(methodcaller("sample")))


def _refuse_different_people(ranker: Ranker, named: Sequence[tuple[str, Example]]) -> None:
    """Their mean would be nobody. One odd pair is no proof, as people age and turn away."""
    names, examples = zip(*named[:: -(-len(named) // _EXAMPLES_COMPARED)], strict=True)
    chances = ranker.compare(examples)[1]
    medians = np.median(np.sort(chances, axis=1)[:, :-1], axis=1)  # without each one's own
    if medians[odd := int(medians.argmin())] < _PLAINLY_DIFFERENT:
        first, second = (names[each] for each in sorted((odd, int(chances[odd].argmin()))))
        raise DifferentPeopleError(
            f"{first} and {second} show different people: 'search A --and B' finds people "
            "together, 'identify' names the faces of many photos, and --same-person overrules this"
        ).mended_by("same_person")
