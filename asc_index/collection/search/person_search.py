"""Compare faces with a known person, as a search by that person's faces would."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from asc_index.collection.annotations.roster import sample_of
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search.facts import facts_of, photos_of
from asc_index.collection.search.judge import Judge, Subject
from asc_index.collection.search.query import Query
from asc_index.collection.search.sample import draw_sample
from asc_index.ranking.calibration import Sample
from asc_index.ranking.gallery import ArrayGallery, Facts, Gallery, Nearest
from asc_index.ranking.kinship import Kinship
from asc_index.ranking.ranker import Example, Ranking
from asc_index.ranking.vector import VectorRanker

_EXAMPLES = 16  # faces that stand for a person

Rankings = dict[tuple[int, ...], Ranking]  # by their examples, in one version of an index


class PersonSearch:
    """Compares faces with examples of a person, in one snapshot, which is its `Gallery` too."""

    def __init__(
        self,
        catalog: Catalog,
        profile: Profile,
        sample: Sample | None = None,
        known: Rankings | None = None,
    ) -> None:
        self._catalog, self._judge = catalog, Judge(catalog)
        self._ranker = profile.pipeline.ranker
        self._sample = sample or draw_sample(catalog).sample
        self._known = {} if known is None else known
        self.size = catalog.reader.size

    @property
    def knows_kin(self) -> bool:
        return isinstance(self._ranker, VectorRanker) and self._ranker.kinship is not None

    def nearest(self, vector: np.ndarray, top: int) -> Nearest:
        ids, cosines = self._catalog.reader.search(vector, top)
        return Nearest(ids, cosines, photos_of(self._catalog, ids))

    def facts(self, ids: np.ndarray) -> Facts:
        return facts_of(self._catalog, ids)

    def sample(self) -> Sample:
        return self._sample

    def ranking(self, examples: Sequence[Example], gallery: Gallery | None = None) -> Ranking:
        return self._ranker.by_examples(examples, [], {}, gallery or self, True)

    def ranking_by(self, faces: Sequence[int], gallery: Gallery | None = None) -> Ranking:
        return self.ranking(self._judge.examples(faces), gallery)

    def chances(self, ranking: Ranking, among: np.ndarray, top: int = 0) -> dict[int, float]:
        """Of the faces `among`, or of the `top` likest of them; the likeliest first."""
        reader = self._catalog.reader
        if not len(among):
            return {}
        if isinstance(ranking.asked, np.ndarray) and len(among) <= (top or len(among)):
            ids, scores = among, reader.vectors(among) @ ranking.asked
        else:
            ids, scores = self._judge.candidates(ranking, top or len(among), {"within": among})
        subject = Subject(Query(), ranking, ranking)
        if ranking.late_chances:
            subject = subject.among([self._judge.best_scores(ranking)], self.size)
        chances = self._judge.chances(subject, ranking, ids, scores)
        order = np.lexsort((-scores, -chances))
        return dict(zip(ids[order].tolist(), chances[order].tolist(), strict=True))

    def examples_of(self, person: int) -> list[int]:
        """Some of a person's confirmed faces, or of the suggested ones if there are no others."""
        return self._some(person, True) or self._some(person, False)

    def suggestions(self, person: int, faces: Sequence[int]) -> dict[int, float]:
        """The chances of a person's suggested faces. None of them vouches for itself.

        Every listed hit needs this, so it makes no search: only the person's own faces weigh in.
        Their ranking is most of the work, so it is remembered.
        """
        examples, ids = tuple(self.examples_of(person)), self._catalog.searchable(faces)
        folds = [(examples, ids)]
        if np.isin(ids, examples).any():
            is_even = np.isin(ids, examples[::2])
            folds = [(examples[1::2], ids[is_even]), (examples[::2], ids[~is_even])]
        folds = [(others, judged) for others, judged in folds if others and len(judged)]
        if new := [others for others, _ in folds if others not in self._known]:
            own = self._own_gallery(person)
            self._known |= {others: self.ranking_by(others, own) for others in new}
        chances: dict[int, float] = {}
        for others, judged in folds:
            chances |= self.chances(self._known[others], judged)
        return chances

    def _own_gallery(self, person: int) -> Gallery | None:
        if not self._catalog.reader.spec.holds_vectors:
            return None
        some = np.array(sample_of(self._catalog, person, 3 * _EXAMPLES), np.int64)
        return ArrayGallery(self.facts(some), np.arange(len(some)), self.size - len(some))

    def _some(self, person: int, confirmed: bool) -> list[int]:
        faces = (face for face, flag in self._catalog.members_of(person) if flag == confirmed)
        while batch := list(itertools.islice(faces, _EXAMPLES)):
            if len(ids := self._catalog.searchable(batch)):
                return list(ids.tolist())
        return []


def suggestion_chances(
    catalog: Catalog,
    profile: Profile,
    faces: Iterable[int],
    sample: Sample | None = None,
    known: Rankings | None = None,
) -> dict[int, float]:
    """For those of the faces whose person is only suggested, the chance that it is right."""
    people = defaultdict(list)
    for face in faces:
        if (tag := catalog.tag(face)).person is not None and not tag.confirmed:
            people[tag.person].append(face)
    chances: dict[int, float] = {}
    if people:
        search = PersonSearch(catalog, profile, sample, known)
        for person, own in people.items():
            chances |= search.suggestions(person, own)
    return chances


def kinship_of(catalog: Catalog, profile: Profile) -> Kinship:
    """The index's own model; or, if it has none, one that its calibration implies."""
    ranker = profile.pipeline.ranker
    assert isinstance(ranker, VectorRanker)
    calibration = ranker.calibration
    return ranker.kinship or Kinship.untrained(
        calibration, calibration.collection_offset(draw_sample(catalog).sample)
    )
