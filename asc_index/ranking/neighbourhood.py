"""A search that settles who is who among the query's neighbours, and judges its hits by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asc_index.engine import tie_order
from asc_index.ranking.calibration import Calibration, size_logit
from asc_index.ranking.gallery import UNNAMED, Facts, Gallery, originals, unit
from asc_index.ranking.kinship import (
    LARGEST_TRAINED,
    SHARPNESS,
    SURE,
    Kinship,
    Seen,
    chances_of,
    date_logits,
)

NEIGHBOURS = 96
_CLOSEST = 24  # are kept, however many faces the person has; and as many examples
_STILL_LIKELY = 0.2  # with such a chance for the last neighbour, the person has more faces
_HOPELESS = 0.02
_PEOPLES_COSINE = 2  # its row among a hit's terms
_EXAMPLES = -1  # their group, if they have no name


@dataclass(frozen=True, eq=False)
class Members:
    """The examples, and then their neighbours. None copies another."""

    faces: Facts
    examples: int
    size: float  # of the index, if it were thinned as the neighbours were

    @property
    def groups(self) -> np.ndarray:
        """The faces that are known to be one person: see `Kinship.logits`."""
        groups = self.faces.people.copy()
        theirs = groups[: self.examples]
        groups[np.isin(groups, theirs[theirs != UNNAMED])] = _EXAMPLES
        groups[: self.examples] = _EXAMPLES
        return groups


def gather_members(gallery: Gallery, examples: Facts, kinship: Kinship) -> Members:
    """The nearest faces; or, of a person with many, a sample down to where they end.

    The sample takes whole photos, which keeps the evidence of who stands beside whom.
    """
    calibration = kinship.calibration
    examples = examples[:: -(-len(examples) // _CLOSEST)]
    examples = examples[originals(examples.vectors, calibration.copy)]
    query = unit(total) if (total := examples.vectors.sum(axis=0)).any() else examples.vectors[0]
    depth, least = NEIGHBOURS, calibration.cosine_at(_STILL_LIKELY, gallery.size)
    while len((found := gallery.nearest(query, depth)).ids) == depth and found.cosines[-1] > least:
        depth *= 4

    if not len(found.ids):
        return Members(examples, len(examples), gallery.size)

    # The query's first copy tells where the query is from. A burst would crowd out the rest.
    rows = np.flatnonzero(found.cosines <= calibration.copy)
    closest, others = rows[:_CLOSEST], rows[_CLOSEST:]
    others = others[found.cosines[others] > _hopeless(calibration, gallery.size)]
    chosen = np.argsort(tie_order(found.photos[others]), kind="stable")[: NEIGHBOURS - _CLOSEST]
    first = [0] if found.cosines[0] > calibration.copy else []
    near = gallery.facts(found.ids[np.r_[first, closest, others[np.sort(chosen)]].astype(int)])
    faces = Facts.joined([_with_origins(examples, near, calibration.copy), near])
    copies = len(found.ids) - len(rows) - len(first)
    size = (gallery.size - copies) * (len(chosen) + 1) / (len(others) + 1)
    return Members(faces[originals(faces.vectors, calibration.copy)], len(examples), size)


def _hopeless(calibration: Calibration, size: float) -> float:
    """In a large index, the cosine below which faces are not worth the time to look them up."""
    return calibration.cosine_at(_HOPELESS, int(size)) if size > LARGEST_TRAINED else -1


def _with_origins(examples: Facts, near: Facts, copy: float) -> Facts:
    """An example that the index holds has that face's picture, date and name."""
    cosines = examples.vectors @ near.vectors.T
    rows = np.where(cosines.max(axis=1) > copy, cosines.argmax(axis=1), -1)
    both = Facts.joined([near, examples])
    found = both[np.where(rows < 0, len(near) + np.arange(len(rows)), rows)]
    names = found.people[found.people != UNNAMED]
    # The user may know better than their own names, and give two of them as one person.
    people = found.people if len(set(names.tolist())) < 2 else examples.people
    return replace(found, vectors=examples.vectors, people=people)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Who is who among the members. It pickles, so that every shard judges by the same."""

    kinship: Kinship
    members: Seen
    examples: int
    size: float
    pair_logits: np.ndarray

    @classmethod
    def settle(cls, members: Members, kinship: Kinship) -> "Neighbourhood":
        seen = kinship.see(members.faces)
        logits = kinship.logits(seen, members.size, members.groups, members.examples)
        return cls(kinship, seen, members.examples, members.size, logits)

    @cached_property
    def logits(self) -> np.ndarray:
        """That each member is the query's person."""
        return np.asarray(self.pair_logits[: self.examples].mean(axis=0))

    @cached_property
    def expanded(self) -> np.ndarray:
        """The mean of the person's faces, as the index stores them, of length 1."""
        return unit(self._weights @ self.members.facts.vectors.astype(np.float64))

    def hit_logits(self, hits: np.ndarray, facts_of: Callable[[np.ndarray], Facts]) -> np.ndarray:
        """For float64 vectors. `facts_of` gives the facts of some of their rows."""
        assert self.kinship.hits is not None
        vectors = self.members.facts.vectors
        likest = (cosines := hits @ vectors.T).argmax(axis=1)
        # A member's copies share its verdict. Their likeness to the person only orders them.
        logits = self.logits[likest] + (hits - vectors[likest]) @ self.expanded
        if len(rows := np.flatnonzero(cosines.max(axis=1) <= self.kinship.calibration.copy)):
            seen = self.see_hits(hits[rows], lambda some: facts_of(rows[some]))
            dates = date_logits(seen.facts, self.members.facts)
            shares = self._weights / self._weights.sum()
            terms, penalties = self.hit_terms(seen), seen.penalties + self.members.penalties[0]
            logits[rows] = self.kinship.final_logits(
                self.kinship.hits(terms), terms[_PEOPLES_COSINE], penalties, self.size
            ) + (dates * shares).sum(axis=-1)
            named, theirs = seen.facts.people, self.members.facts.people[0]
            if theirs != UNNAMED:
                logits[rows[named != UNNAMED]] = np.where(named == theirs, SURE, -SURE)[named != 0]
        return logits

    def see_hits(self, hits: np.ndarray, facts_of: Callable[[np.ndarray], Facts]) -> Seen:
        """Those that are far from the person are not worth looking up."""
        calibration, is_named = self.kinship.calibration, self.members.facts.people[0] != UNNAMED
        least = -1 if is_named else _hopeless(calibration, self.size)
        is_near = hits @ self.expanded > max(calibration.far, least)
        near, far = np.flatnonzero(is_near), np.flatnonzero(~is_near)
        facts = Facts.joined([facts_of(near), Facts.of(hits[far])])[np.argsort(np.r_[near, far])]
        penalties = np.zeros(len(hits))
        penalties[near] = calibration.excess_penalties(hits[near])
        return Seen(facts, self.kinship.view(hits), penalties)

    def hit_terms(self, hits: Seen) -> np.ndarray:
        """(HIT_TERMS, n) evidence that faces which are no members are the query's person."""
        members, theirs, ones = self.members, self._chances, np.ones(len(hits.views))
        size = min(self.size, LARGEST_TRAINED)
        cosines = hits.views @ members.views.T
        same = chances_of(self.kinship.first_logits(cosines, hits, members, size))
        sizes, person = 1 + same.sum(axis=1), unit(self._weights @ members.views)
        people, shares = self._people
        to_faces, to_people = (np.exp(SHARPNESS * x) for x in (cosines, hits.views @ people.T))
        return np.array(
            [
                cosines[:, : self.examples].mean(axis=1),
                hits.views @ person,
                unit(hits.views + same @ members.views) @ person,
                *(
                    np.log(appeal @ (shares * side) + 1) / SHARPNESS
                    for appeal in (to_faces, to_people)
                    for side in (theirs, 1 - theirs)
                ),
                same @ theirs / sizes,
                1 / sizes,
                np.minimum(hits.facts.beside(members.facts) @ theirs, 1),
                hits.penalties,
                ones * (theirs @ members.penalties / theirs.sum()),
                ones / theirs.sum(),
                ones * np.linalg.norm(theirs @ members.views) / theirs.sum(),
                ones * (members.views @ person).mean(),
                ones * np.log(len(theirs)),
                ones * size_logit(size),
            ]
        )

    @cached_property
    def _chances(self) -> np.ndarray:
        return chances_of(self.logits).astype(np.float64)

    @cached_property
    def _weights(self) -> np.ndarray:
        """Many unlikely faces must not add up to a pull."""
        return self._chances**2

    @cached_property
    def _people(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each member's person, and the member's share of that person."""
        same = chances_of(self.pair_logits)
        return unit(same @ self.members.views), 1 / same.sum(axis=1)
