"""Decide who is who among some faces together, and not pair by pair.

Two sisters can be more alike than one of them at five and at twenty, so a cosine cannot settle it.
Each pair starts from its cosine. Then, in rounds, a small network judges it again by what the last
round made of all the other pairs: how alike the two faces' likely people are, whether they share
faces, whether either fits someone else better, and whether those people are seen side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import numbers
from asc_index.ranking.calibration import Calibration, size_logit
from asc_index.ranking.gallery import UNNAMED, Facts, unit

PAIR_TERMS, HIT_TERMS, ROUNDS = 30, 17, 2
SURE = 12.0  # the logit of what is known
SHARPNESS = 12  # of a soft maximum over cosines
LARGEST_TRAINED = 4000  # faces in an index
_PEOPLES_COSINE = 3  # its row among a pair's terms
_UNBORN = -1.0  # little, as scans and unset clocks give many photos a wrong date
# With no networks, this is added to the logit of two faces that each have many matches: many weak
# pairs are strong evidence.
_ALLOWANCE = 1.5


class Network(NamedTuple):
    """One hidden layer of rectified units. Each array ends in its bias."""

    hidden: np.ndarray  # (units, terms + 1)
    output: np.ndarray  # (units + 1,)

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        """The logits for (terms, n) evidence."""
        units = self.hidden[:, :-1] @ terms
        units += self.hidden[:, -1:]
        return np.asarray(self.output[:-1] @ np.maximum(units, 0, out=units) + self.output[-1])


class Seen(NamedTuple):
    """Faces as the networks read them."""

    facts: Facts
    views: np.ndarray  # see `Kinship.view`
    penalties: np.ndarray  # see `Calibration.excess_penalties`


@dataclass(frozen=True, eq=False)
class Kinship:
    """What training learned of families and of ageing, for one embedder."""

    calibration: Calibration
    metric: np.ndarray  # (dim + 1, dim): damps what changes as a person ages; its last row is added
    start: np.ndarray  # a pair's first logit, from its cosine, its penalties, the size, and 1
    rounds: Sequence[Network] = ()
    hits: Network | None = None  # for faces outside a query's neighbourhood

    @classmethod
    def untrained(cls, calibration: Calibration, likeness: float = 0.0) -> "Kinship":
        """Pairs as the calibration judges them, in a collection with that `collection_offset`."""
        slope, constant = calibration.pair[0], calibration.cosine_at(0.5, 0) * calibration.pair[0]
        start = np.array([slope, -slope, 1, -constant - size_logit(0) - likeness], np.float32)
        return cls(calibration, np.empty(0), start)

    def view(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors of length 1, in which a person changes less through life."""
        return unit(vectors @ self.metric[:-1] + self.metric[-1]) if self.metric.size else vectors

    def see(self, facts: Facts) -> Seen:
        vectors = facts.vectors.astype(np.float32)
        penalties = self.calibration.excess_penalties(vectors).astype(np.float32)
        return Seen(facts, self.view(vectors), penalties)

    def first_logits(self, cosines: np.ndarray, one: Seen, other: Seen, size: float) -> np.ndarray:
        """Of each pair by itself."""
        slope, by_penalty, by_size, constant = self.start.tolist()
        rest = by_penalty * one.penalties + (by_size * size_logit(size) + constant)
        return slope * cosines + rest[:, np.newaxis] + by_penalty * other.penalties

    def logits(
        self, faces: Seen, size: float, groups: np.ndarray | None = None, asked: int | None = None
    ) -> np.ndarray:
        """(n, n): that two faces are one person, in an index of `size` faces.

        Faces with the same non-zero number in `groups` are taken to be. Those of two confirmed
        people are not. With `asked`, only so many first faces get the last round.
        """
        pairs = Pairs(self, faces, min(size, LARGEST_TRAINED) if self.rounds else size, groups)
        logits = pairs.first_logits()
        if not self.rounds:
            sizes = chances_of(logits).sum(axis=1)
            return pairs.settled(logits + _ALLOWANCE * (1 - 1 / np.sqrt(np.outer(sizes, sizes))))
        for network in self.rounds[:-1]:
            logits = pairs.judged(network, logits)
        return pairs.judged(self.rounds[-1], logits, asked, max(size, 1))

    def final_logits(
        self, logits: np.ndarray, cosines: np.ndarray, penalties: np.ndarray, size: float
    ) -> np.ndarray:
        """A network's last logits in an index of any size, given the cosines of the people.

        The networks stop short of certainty for fear of relatives, of whom a larger index has no
        more. It has more strangers, and the odds against those keep rising with the cosine.
        """
        if size > LARGEST_TRAINED:
            slope, by_penalty = self.start[:2].tolist()
            linear = slope * (cosines - self.cosine_at(0, LARGEST_TRAINED)) + by_penalty * penalties
            no_stranger = np.maximum(logits, linear) - np.log(size / LARGEST_TRAINED - 1)
            logits = -np.logaddexp(-logits, -no_stranger)
        return logits

    def chances(self, faces: Facts, size: float, groups: np.ndarray | None = None) -> np.ndarray:
        """As `logits`, for faces among which are copies and bursts. Those count once."""
        vectors, rows = faces.vectors.astype(np.float32), np.arange(len(faces))
        is_copy = (vectors @ vectors.T > self.calibration.copy) | (rows[:, np.newaxis] == rows)
        firsts, places = np.unique(is_copy.argmax(axis=1), return_inverse=True)
        seen = self.see(faces[firsts])
        logits = self.logits(seen, size, None if groups is None else groups[firsts])
        return np.asarray(chances_of(logits)[places][:, places])

    def cosine_at(self, first_logit: float, size: float) -> float:
        """At which two ordinary faces start with that logit."""
        slope, _, by_size, constant = self.start.tolist()
        return float((first_logit - by_size * size_logit(size) - constant) / slope)

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, calibration: Calibration) -> "Kinship":
        def network(name: str, terms: int) -> Network:
            hidden = numbers(arrays, f"{name}_hidden", None, terms + 1)
            return Network(hidden, numbers(arrays, f"{name}_output", len(hidden) + 1))

        dim = calibration.cohort.shape[1]
        return cls(
            calibration,
            numbers(arrays, "metric", dim + 1, dim),
            numbers(arrays, "start", 4),
            [network(f"round{number}", PAIR_TERMS) for number in range(ROUNDS)],
            network("hits", HIT_TERMS),
        )

    def to_arrays(self) -> dict[str, ArrayLike]:
        assert self.hits is not None
        arrays: dict[str, ArrayLike] = {"start": self.start}
        networks = {f"round{number}": each for number, each in enumerate(self.rounds)}
        for name, network in (networks | {"hits": self.hits}).items():
            arrays |= {f"{name}_{part}": array for part, array in network._asdict().items()}
        return arrays | {"metric": self.metric.astype(np.float16)}


class Pairs:
    """All the pairs of some faces, and what stays the same of them from round to round."""

    def __init__(
        self, kinship: Kinship, faces: Seen, size: float, groups: np.ndarray | None
    ) -> None:
        self._kinship, self._faces = kinship, faces
        self._size = size
        self.cosines = faces.views @ faces.views.T
        self.beside = faces.facts.beside(faces.facts).astype(np.float32)
        np.fill_diagonal(self.beside, 0)
        self._closeness = np.exp(2 * SHARPNESS * self.cosines)
        to_others = self.cosines - np.eye(len(self.cosines), dtype=np.float32)
        self._of_faces = np.array(
            [faces.penalties, self.cosines.mean(axis=1), to_others.max(axis=1)]
        )
        # Albums' pages and mirrors show that these pictures may hold one person many times.
        likest = (self.beside * (self.beside * self.cosines).max(axis=1)).max(axis=1)
        self._repeats = likest.sum() / max(np.count_nonzero(self.beside.any(axis=1)), 1)
        people = faces.facts.people
        is_named = people != UNNAMED
        self._is_apart = (people[:, np.newaxis] != people) & is_named[:, np.newaxis] & is_named
        self._is_one = np.eye(len(people), dtype=bool)
        if groups is not None:
            self._is_one |= (groups[:, np.newaxis] == groups) & (groups != 0)

    def first_logits(self) -> np.ndarray:
        faces = self._faces
        alone = self._kinship.first_logits(self.cosines, faces, faces, self._size)
        return self.settled(alone + date_logits(faces.facts, faces.facts))

    def settled(self, logits: np.ndarray) -> np.ndarray:
        """With what is known in place of what is estimated."""
        logits = logits.astype(np.float32, copy=False)
        logits[self._is_apart], logits[self._is_one] = -SURE, SURE
        return logits

    def judged(
        self, network: Network, logits: np.ndarray, asked: int | None = None, size: float = 0
    ) -> np.ndarray:
        """After one more round, for all pairs or for those of the first `asked` faces.

        The last round is given the index's `size`.
        """
        one, other = _upper_triangle(len(logits), asked)
        logits, verdicts = logits.copy(), network(terms := self.terms(logits, one, other))
        if size:
            penalties = self._faces.penalties[one] + self._faces.penalties[other]
            verdicts = self._kinship.final_logits(verdicts, terms[_PEOPLES_COSINE], penalties, size)
        logits[one, other] = logits[other, one] = verdicts
        return self.settled(logits)

    def terms(self, logits: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(PAIR_TERMS, pairs) evidence for some pairs, from the last round's logits for all.

        A face's "person" is the sum of all the faces, each weighted by its chance of being the
        same. Neither face of a pair counts in the other's person, where it would vouch for itself.
        """
        cosines, beside, same = self.cosines, self.beside, chances_of(logits)
        sizes, to_faces = same.sum(axis=1), same @ cosines
        to_people = to_faces @ same
        squares, own = to_people.diagonal(), to_faces.diagonal()
        lengths = np.sqrt(np.maximum(squares[:, np.newaxis] + same * (same - 2 * to_faces), 1e-3))
        fits = (to_faces - same) / lengths  # of the column's face with the row's person
        appeal = np.exp(SHARPNESS * np.minimum(fits, 1))
        np.fill_diagonal(appeal, 0)
        met = same @ beside  # how many faces of the row's person are beside the column's face
        tightness = np.sqrt(squares) / sizes
        trusted = np.square(np.square(same * (same > 0.01)))  # subnormal numbers are slow

        # `ways` reads a matrix in both directions of each pair, and `ends` a face's own value.
        ends = np.array([one, other])
        ways = ends * len(same) + ends[::-1]
        way, size = ways[0], sizes.take(ends)
        chance, cosine, fit, pull = (
            same.take(way),
            cosines.take(way),
            fits.take(ways),
            appeal.take(ways),
        )
        meetings = (met @ same).take(way)
        between = to_people.take(way) + chance * (chance * cosine - own.take(ends).sum(axis=0))
        rivals = ((1 - same) @ (appeal / sizes[:, np.newaxis])).take(ways)
        closest = (trusted @ (self._closeness * (1 - trusted)) @ trusted).take(way)
        shared = (
            cosine,
            logits.take(way).clip(-8, 8),
            beside.take(way),
            between / lengths.take(ways).prod(axis=0),  # the cosine of the two people
            np.sqrt(meetings / size.min(axis=0)),
            np.minimum(meetings, 2),
            size_logit(self._size),
            self._repeats,
            np.log(closest + 1) / (2 * SHARPNESS),  # the likest faces of the two people
            tightness.mean(),
        )
        one_sided = (
            fit,
            fit - np.log(rivals + 1) / SHARPNESS,  # against its fit with other people
            ((same @ same).take(way) - 2 * chance) / (size - chance + 1e-3),  # the faces they share
            np.minimum(met.take(ways), 1),
            pull / (pull + (appeal @ beside).take(ways) + 1e-9),  # against the rest of its picture
            1 / size,
            tightness.take(ends),
            *self._of_faces.take(ends, axis=1),
        )
        terms = np.empty((PAIR_TERMS, len(one)), np.float32)
        for row, values in enumerate(shared):
            terms[row] = values
        for row, (there, back) in enumerate(one_sided, len(shared) // 2):
            np.minimum(there, back, out=terms[2 * row])
            np.maximum(there, back, out=terms[2 * row + 1])
        return terms


def date_logits(one: Facts, other: Facts) -> np.ndarray:
    """What each pair loses if one photo was taken before the other's child can have been born."""
    gaps = one.years[:, np.newaxis] - other.years
    return np.float32(_UNBORN) * ((gaps > one.oldest[:, np.newaxis]) | (-gaps > other.oldest))


@lru_cache(maxsize=8)
def _upper_triangle(count: int, rows: int | None) -> tuple[np.ndarray, np.ndarray]:
    one, other = np.triu_indices(rows or count, 1, count)
    return one, other


def chances_of(logits: np.ndarray) -> np.ndarray:
    """The logistic function, in a form that is several times quicker on large arrays."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
