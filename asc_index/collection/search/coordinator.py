"""A search over one index or many: describe the examples, refine the query, merge the hits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from asc_index.collection.catalog.names import comparable_name, unknown_person
from asc_index.collection.profile import Profile
from asc_index.collection.search.gallery import MergedGallery
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.query import Query, certainty_weights
from asc_index.collection.search.shard import Gather, Scored, Survey, best_first
from asc_index.errors import InputError, NotFoundError, StoreError
from asc_index.imaging import ImageSource
from asc_index.ranking.ranker import Example, Ranking

if TYPE_CHECKING:
    from asc_index.collection.search.explain import Explanation

Images = ImageSource | Example | Sequence[ImageSource | Example] | None

_SCORES_FOR_CHANCE = 200


def describe_examples(profile: Profile, images: Images, query: Query) -> list[Example]:
    """Describe the query's pictures. This is slow, so it comes before any snapshot is taken."""
    is_list = isinstance(images, list | tuple) and not isinstance(images, Example)
    sources: Any = images if is_list else [] if images is None else [images]
    if query.at is not None and not sources:
        raise InputError("a point picks a face in a query image, and no image was given")
    describe = profile.pipeline.describe_query
    return [
        each if isinstance(each, Example) else describe(each, query.at).example for each in sources
    ]


def search_shards(
    profile: Profile, gather: Gather, examples: Sequence[Example], query: Query
) -> list[Hit]:
    """Rank the faces of all shards as if they were in one index."""
    return Search(profile, gather, examples, query).hits()


class Search:
    """A query whose names and faces have been looked up in the shards."""

    def __init__(
        self, profile: Profile, gather: Gather, examples: Sequence[Example], query: Query
    ) -> None:
        surveys: list[Survey] = gather(methodcaller("survey", query))
        self.query = query = _checked(query, surveys, profile)
        stored = {face: each for survey in surveys for face, each in survey.examples.items()}
        if unknown := [face for face in (*query.face, *query.not_face) if face not in stored]:
            raise NotFoundError(f"the index has no face {unknown[0]} to search by")
        self._profile = profile
        self._gather = gather
        self._examples = [*examples, *(stored[face] for face in query.face)]
        self._negatives = [stored[face] for face in query.not_face]
        self._size = sum(survey.size for survey in surveys)
        self._surveys = surveys

    def hits(self) -> list[Hit]:
        ranking = self.ranking(self.query.prefer)
        scored = _merged(self._gather, ranking, self.query)
        if scored and ranking.late_chances:
            scored = self._with_chances(scored)
        return [
            Hit.of(face, rank, score, chance)
            for rank, (score, chance, _, face) in enumerate(scored, start=1)
        ]

    def order(self) -> tuple[np.ndarray, np.ndarray]:
        """Only the ids and scores, of every face of a photo."""
        answers = self._gather(methodcaller("order", self.ranking(self.query.prefer), self.query))
        ids, scores = (np.concatenate(parts) for parts in zip(*answers, strict=True))
        best = best_first(ids, scores)[: self.query.top]
        return ids[best], scores[best]

    def ranking(self, prefer: Mapping[str, float]) -> Ranking:
        if not self._examples:
            return _attribute_ranking(self._profile, self.query)
        gallery = MergedGallery(self._gather, self._surveys, self.query)
        return self._profile.pipeline.ranker.by_examples(
            self._examples, self._negatives, prefer, gallery, self.query.expand
        )

    def explain(self, hits: Sequence[Hit]) -> "list[Explanation]":
        """Split the scores of hits that this search gave."""
        from asc_index.collection.search.explain import StoredFace, explain_hit

        ranking = self.ranking(self.query.prefer)
        asked = ranking.asked
        answers = self._gather(methodcaller("stored_faces", [hit.face for hit in hits]))
        stored = {face: each for answer in answers for face, each in answer.items()}
        explanations = []
        for hit in hits:
            if hit.face not in stored:
                raise NotFoundError(f"the index no longer has face {hit.face}")
            description, crop = stored[hit.face]
            face = StoredFace(description, hit.attributes, crop)
            pipeline = self._profile.pipeline
            explanations.append(explain_hit(pipeline, asked, ranking.weights, face, hit.score))
        return explanations

    def _with_chances(self, scored: list[Scored]) -> list[Scored]:
        """Judge codeword scores. What the user prefers says nothing of who it is."""
        gather, plain = self._gather, self.ranking({})
        identity = {hit.face.face: hit.score for hit in scored}
        if self.query.prefer:
            for scores in gather(methodcaller("scores_of", plain, list(identity))):
                identity |= scores
        best = np.concatenate(gather(methodcaller("best_scores", plain, _SCORES_FOR_CHANCE)))
        best = np.sort(best)[::-1][:_SCORES_FOR_CHANCE]
        scores = np.array(list(identity.values()))
        assert plain.late_chances is not None
        chances = plain.late_chances(scores, best, self._size)
        return [
            hit._replace(chance=chance)
            for hit, chance in zip(scored, chances.tolist(), strict=True)
            if chance >= (self.query.min_chance or 0)
        ]


def _checked(query: Query, surveys: Sequence[Survey], profile: Profile) -> Query:
    if any(survey.signature != profile.signature for survey in surveys):
        raise StoreError(
            "the indexes were built with different presets, settings or models, "
            "so their faces cannot be compared"
        )
    names = {name for survey in surveys for name in survey.names}
    for name in query.person:
        if comparable_name(name) not in map(comparable_name, names):
            raise unknown_person(name, names)
    if query.under and not any(survey.knows_folder for survey in surveys):
        raise NotFoundError(f"{query.under}: no indexed folder is there; see 'status'")
    attributes = dict.fromkeys(name for survey in surveys for name in survey.attribute_names)
    return query.resolved(list(attributes))


def _attribute_ranking(profile: Profile, query: Query) -> Ranking:
    if query.min_chance is not None:
        raise InputError("a least chance needs an example: give an image or a face")
    if not (query.require or query.prefer or query.person or query.under):
        raise InputError("nothing to search for: give an image, a face, a person or an attribute")
    prefer = query.prefer or certainty_weights(query.require)
    return profile.pipeline.ranker.by_attributes(prefer)


def _merged(gather: Gather, ranking: Ranking, query: Query) -> list[Scored]:
    """The best hits of all shards. A photo that two of them hold is one hit with all its paths."""
    answers: list[list[Scored]] = gather(methodcaller("rank", ranking, query))
    if len(answers) == 1:
        return answers[0]
    merged: dict[object, Scored] = {}
    hits = list(chain(*answers))
    ids = np.array([hit.face.face for hit in hits], np.int64)
    for hit in (hits[place] for place in best_first(ids, np.array([hit.score for hit in hits]))):
        key = hit.face.face if query.each_face else hit.photo
        first = merged.setdefault(key, hit)
        if first is not hit:
            paths = tuple(dict.fromkeys(first.face.paths + hit.face.paths))
            merged[key] = first._replace(face=replace(first.face, paths=paths))
    return list(merged.values())[: query.top]
