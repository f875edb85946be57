"""The probability that faces are a person, from the ranker that searches use."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from asc_index.collection.catalog.face_store import stored_descriptions
from asc_index.collection.catalog.records import key_number, number_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.profile import Profile
from asc_index.collection.sample import draw_sample
from asc_index.ranking.calibration import Sample
from asc_index.ranking.ranker import Example, Ranking

_EXAMPLES = 16  # faces that stand for a person
_SCORES_FOR_CHANCE = 200


class Judge:
    """Compares faces with examples of a person, in one snapshot, which is its `Gallery` too."""

    def __init__(self, catalog: Catalog, profile: Profile, sample: Sample | None = None) -> None:
        self._catalog = catalog
        self._ranker = profile.pipeline.ranker
        self._sample = sample or draw_sample(catalog).sample
        self.size = catalog.reader.size

    def nearest(self, vector: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        return self._catalog.reader.search(vector, top)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        return self._catalog.reader.vectors(ids)

    def sample(self) -> Sample:
        return self._sample

    def ranking(self, examples: Sequence[Example], expand: bool = True) -> Ranking:
        return self._ranker.by_examples(examples, [], {}, self, expand)

    def ranking_by(self, faces: Sequence[int], expand: bool = True) -> Ranking:
        catalog = self._catalog
        pairs = zip(faces, stored_descriptions(catalog.reader, faces), strict=True)
        return self.ranking(
            [Example(each, catalog.faces[f].probabilities) for f, each in pairs], expand
        )

    def chances(self, ranking: Ranking, among: np.ndarray, top: int = 0) -> dict[int, float]:
        """Of the faces `among`, or of the `top` likest of them; the likeliest first."""
        reader = self._catalog.reader
        if not len(among):
            return {}
        if isinstance(ranking.asked, np.ndarray) and len(among) <= (top or len(among)):
            ids, scores = among, reader.vectors(among) @ ranking.asked
        else:
            ids, scores = ranking.candidates(reader, top or len(among), {"within": among}, {})
        chances = ranking.judge(reader, ids, scores)
        if chances is None:
            assert ranking.late_chances is not None
            best = ranking.candidates(reader, _SCORES_FOR_CHANCE, {}, {})[1]
            chances = ranking.late_chances(scores, best, reader.size)
        order = np.lexsort((-scores, -chances))
        return dict(zip(ids[order].tolist(), chances[order].tolist(), strict=True))

    def examples_of(self, person: int) -> list[int]:
        """Some of a person's confirmed faces, or of the suggested ones if there are no others."""
        return self._some(person, True) or self._some(person, False)

    def suggestions(self, person: int, faces: Sequence[int]) -> dict[int, float]:
        """The chances of a person's suggested faces. None of them vouches for itself.

        Every listed hit needs this, so it does without expansion, and so without a search.
        """
        examples, ids = self.examples_of(person), self._catalog.searchable(faces)
        folds = [(examples, ids)]
        if np.isin(ids, examples).any():
            is_even = np.isin(ids, examples[::2])
            folds = [(examples[1::2], ids[is_even]), (examples[::2], ids[~is_even])]
        chances: dict[int, float] = {}
        for others, judged in folds:
            if others:
                chances |= self.chances(self.ranking_by(others, expand=False), judged)
        return chances

    def _some(self, person: int, confirmed: bool) -> list[int]:
        members = self._catalog.members.items(number_key(person))
        faces = (key_number(key) for key, flag in members if flag == confirmed)
        while batch := list(itertools.islice(faces, _EXAMPLES)):
            if len(ids := self._catalog.searchable(batch)):
                return list(ids.tolist())
        return []


def suggestion_chances(
    catalog: Catalog, profile: Profile, faces: Iterable[int], sample: Sample | None = None
) -> dict[int, float]:
    """For those of the faces whose person is only suggested, the chance that it is right."""
    people = defaultdict(list)
    for face in faces:
        if (tag := catalog.tags.get(face)) and tag.person is not None and not tag.confirmed:
            people[tag.person].append(face)
    chances: dict[int, float] = {}
    if people:
        judge = Judge(catalog, profile, sample)
        for person, own in people.items():
            chances |= judge.suggestions(person, own)
    return chances
