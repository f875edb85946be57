"""A search over one index or many: describe the examples, refine the query, merge the hits."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from asc_index.collection.arguments import PROGRESS
from asc_index.collection.catalog.names import resolve_name
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search import notes
from asc_index.collection.search.candidates import Candidates, best_first
from asc_index.collection.search.held import HeldSearch, Shards
from asc_index.collection.search.judge import Subject
from asc_index.collection.search.query import Query, certainty_weights, companions
from asc_index.collection.search.sample import merged_sample
from asc_index.collection.search.shard import Gather, Survey, numbers_of, seconds_taken
from asc_index.errors import DifferentPeopleError, InputError, NotFoundError, StoreError
from asc_index.ranking.calibration import MATCH, Sample
from asc_index.ranking.ranker import Example, Ranker

if TYPE_CHECKING:
    from asc_index.collection.search.query import Images

_POSSIBLE = 0.1  # where filters leave no match, only such faces are listed unasked
_PLAINLY_DIFFERENT = 0.005  # an example's median chance of being the others' person
_EXAMPLES_COMPARED = 40


class Request(NamedTuple):
    """A query for one person, with their pictures described."""

    query: Query
    examples: list[tuple[str, Example]]  # each with what a message calls it

    @property
    def is_narrowed(self) -> bool:
        """Whether an example or a filter picks some of the faces."""
        return bool(self.examples or self.query.face or notes.filters_of(self.query, True))


def _read_requests(profile: Profile, image: "Images", options: Mapping[str, Any]) -> list[Request]:
    """Check a search's keywords and describe its pictures, which is too slow for a snapshot."""
    query = Query.of(**{name: value for name, value in options.items() if name != "together"})
    others = companions(options.get("together"))
    asked = [(query, image), *((query.for_companion(each), each.image) for each in others)]
    return [Request(query, list(_described(profile, image, query))) for query, image in asked]


def _described(profile: Profile, images: "Images", query: Query) -> Iterator[tuple[str, Example]]:
    is_list = isinstance(images, list | tuple | Iterator) and not hasattr(images, "read")
    sources: Any = images if is_list and not isinstance(images, Example) else [images]
    sources = [each for each in sources if each is not None or is_list]
    if query.at is not None and not sources:
        raise InputError("a point picks a face in a query image, and no image was given")
    for number, each in enumerate(sources, start=1):
        name = os.fspath(each) if isinstance(each, str | os.PathLike) else f"picture {number}"
        if not isinstance(each, Example):
            each = profile.pipeline.describe_query(each, query.at).example
        yield name, each


def run_search(
    shards: Shards, profile: Profile, image: "Images", options: Mapping[str, Any], others: int = 0
) -> HeldSearch:
    """Rank the faces of all shards as if they were in one index.

    With `top="all"`, it holds all the matches, and after them the `others` nearest hits.
    """
    keywords = dict(options)
    progress = PROGRESS(keywords.pop("progress", None), "progress")
    requests = _read_requests(profile, image, keywords)
    if (query := requests[0].query).has_words:
        from asc_index.collection.search.by_words import order_by_words
        from asc_index.collection.words import phrases

        phrase = phrases.encode(query.text, query.not_text, profile.models_folder)
    with shards.snapshot() as gather:
        search = _Search(profile, gather, requests)
        found, matches = search.rank(search.subjects, others)
        removed, remarks = (0, []) if matches else search.why_no_match()
        remarks += notes.hidden_unknowns(search.subjects, lambda each: search.rank(each)[1])
    if removed and not query.is_top_given:
        found = found[found.reach(_POSSIBLE)]

    coverage, is_words_alone = None, False
    if query.has_words:
        is_words_alone = len(requests) == 1 and not requests[0].is_narrowed
        found, coverage = order_by_words(shards, phrase, found, not is_words_alone, progress)
        remarks += notes.coverage(coverage)
    found = found.distinct(query.each_face)
    is_match = found.scores >= MATCH if is_words_alone else found.reach(query.least_match)
    matches = int(is_match.sum()) if is_words_alone else matches

    rows = np.arange(len(found))
    if query.sort == "date":
        with shards.snapshot() as gather:
            seconds = numbers_of(gather, found.faces[is_match], seconds_taken)
        rows = rows[is_match][np.argsort(seconds, kind="stable")]
    elif query.top is None:
        rows = np.argsort(~is_match, kind="stable")
    rows = rows[: query.top or matches + others]
    subject = search.subjects[0]
    if not search.size:
        remarks = ["The index has no faces yet."]
    elif not (matches or removed):
        remarks.insert(0, notes.no_match(subject, is_words_alone, bool(len(rows))))
    remarks += notes.place_meant(query)
    return HeldSearch(
        shards, profile, found[rows], is_match[rows], matches, subject, removed, remarks, coverage
    )


def rank_faces(
    shards: Shards, profile: Profile, image: "Images", options: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Only the ids and scores, of every face of a photo."""
    requests = _read_requests(profile, image, options)
    query = requests[0].query
    if len(requests) > 1 or query.has_words or query.sort != "score":
        raise InputError("rank takes no words, companions or sort order: use search")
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
        has_examples = any(request.examples or request.query.face for request in requests)
        self._surveys: list[Survey] = gather(methodcaller("survey", queries, has_examples))
        if any(survey.signature != profile.signature for survey in self._surveys):
            raise StoreError(
                "the indexes were built with different presets, settings or models, "
                "so their faces cannot be compared"
            )
        if queries[0].min_chance is not None and not has_examples:
            raise InputError("a least chance needs an example: give an image or a face")
        self.size = sum(survey.size for survey in self._surveys)
        self._ranker = profile.pipeline.ranker
        self._gather = gather
        self.subjects = [self._subject(request, judges) for request in requests]

    def rank(self, subjects: Sequence[Subject], others: int = 0) -> tuple[Candidates, int]:
        """The faces of all shards, best first, and the number of hits that are matches."""
        found, keys = zip(*self._gather(methodcaller("rank", subjects, others)), strict=True)
        ordered = np.sort(np.concatenate(keys), kind="stable")  # far quicker than np.unique
        repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
        return Candidates.joined(found), len(ordered) - int(repeats)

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
        if not named:
            if not (query.prefer or query.has_words or request.is_narrowed):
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
            gallery=_MergedGallery(self._gather, self._surveys, query),
            expand=query.expand,
        )
        ranking = plain = by_examples(query.prefer)
        if not (ranking.late_chances and judges):
            return Subject(query, ranking, replace(ranking, weights={}) if query.prefer else plain)
        plain = by_examples({}) if query.prefer else plain
        best = self._gather(methodcaller("best_scores", plain))
        return Subject(query, ranking, plain).among(best, self.size)

    def _checked(self, query: Query) -> Query:
        surveys = self._surveys
        names = {name for survey in surveys for name in survey.names}
        if len(surveys) > 1 and not all(isinstance(each, str) for each in query.person):
            raise InputError("an id means another person in each index: give the name")
        people = (
            each if isinstance(each, int) or each in names else resolve_name(each, names)
            for each in query.person
        )
        if query.under and not any(survey.knows_folder for survey in surveys):
            raise NotFoundError(f"{query.under}: no indexed folder is there; see 'status'")
        attributes = dict.fromkeys(name for survey in surveys for name in survey.attribute_names)
        return replace(query, person=tuple(people)).resolved(list(attributes))


class _MergedGallery:
    """The faces of all shards together, for query expansion and cohort normalisation."""

    def __init__(self, gather: Gather, surveys: Sequence[Survey], query: Query) -> None:
        self.size = sum(survey.size for survey in surveys)
        self._samples = [survey.sample for survey in surveys]
        self._gather = gather
        self._query = query
        self._vectors: dict[int, np.ndarray] = {}

    def nearest(self, vector: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        answers = self._gather(methodcaller("nearest", vector, top, self._query))
        ids, cosines, vectors = (np.concatenate(parts) for parts in zip(*answers, strict=True))
        self._vectors.update(zip(ids.tolist(), vectors, strict=True))
        distinct = np.unique(ids, return_index=True)[1]
        best = distinct[best_first(ids[distinct], cosines[distinct])[:top]]
        return ids[best], cosines[best]

    def sample(self) -> Sample:
        return merged_sample(self._samples)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """The vectors of faces that `nearest` has returned."""
        return np.array([self._vectors[face] for face in ids.tolist()], np.float32)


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
        )
