"""The probability that a hit shows the query's person.

Each probability is a logistic function of some evidence, fitted on held-out people, with the prior
odds of one face among all those of the index: ten times the faces need ten times the evidence.
A face that is poor or common needs more, and so does a collection whose strangers are alike.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import misfit, numbers

MATCH = 0.5  # a hit with this probability or more is called a match
SAMPLE = 128  # faces that stand for an index
FAR_SHARE = 0.8  # of the cosines between strangers lie below `Calibration.far`
_FEWEST_PEOPLE = 50  # even a tiny index is asked about strangers
_NEAREST = 3  # faces of the cohort that a face is compared with
_PRIOR_PEOPLE = 4  # training's level of strangers counts as this many of a collection's own


class PairTerms(NamedTuple):
    """The evidence that two faces show one person, or the weight of each piece."""

    cosine: ArrayLike
    penalties: ArrayLike  # of both faces
    example_share: ArrayLike  # 1 over the number of examples
    constant: ArrayLike


class GroupTerms(NamedTuple):
    """The same where the query and the hit are each averaged with their likely matches."""

    hit_to_query: ArrayLike
    group_to_query: ArrayLike
    hit_to_expanded: ArrayLike
    group_to_expanded: ArrayLike
    penalties: ArrayLike
    group_penalty: ArrayLike
    expanded_penalty: ArrayLike
    group_share: ArrayLike  # 1 over the size of the hit's group
    expanded_share: ArrayLike
    constant: ArrayLike


GROUP_COSINES = slice(0, 4)


@dataclass(frozen=True, eq=False)
class Sample:
    """Faces that stand for a collection, picked at random but the same however it is sharded."""

    faces: np.ndarray  # (up to SAMPLE, dim)
    companions: np.ndarray  # for each, another face of its photo, or zeros


def size_logit(size: float) -> float:
    """What the size of an index adds to every logit."""
    return -math.log(size + _FEWEST_PEOPLE)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What training learned of one embedder's cosines."""

    cohort: np.ndarray  # (n, dim): typical faces, each a blend of several people
    usual_penalty: float
    far: float  # below this cosine, a face is too unlike the query to be worth a closer look
    copy: float  # above this cosine, two faces are copies of one picture, or frames of a burst
    pair: np.ndarray  # the weights of `PairTerms`
    group: np.ndarray  # the weights of `GroupTerms`
    # For a plain and for an expanded search: what is taken off each logit to keep strangers'
    # matches rare, and the score of a hit whose logit is 0 before the index's size counts.
    offsets: np.ndarray
    anchors: np.ndarray
    # A vector's quality is linear in it: dim weights and a constant. Empty if it is not known.
    quality_axis: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    quality_gain: float = 0.0  # the penalty of a face of quality 0
    # The cosine needed for each unit of `likeness`: strangers who rise also spread.
    likeness_gain: float = 2.0
    rounds: int = 1  # of estimating it; more for an embedder whose strangers can pass for matches
    # For such an embedder: how far below a face's likest other face most of its person's lie.
    reach: float = 2.0

    @classmethod
    def untrained(cls, dim: int) -> "Calibration":
        """For a network of ArcFace's kind, of which nothing more is known."""
        pair, group = np.array([45, 0, 0, -11.0]), np.zeros(len(GroupTerms._fields))
        group[[0, 2, -1]] = 20, 25, -11.5
        anchors = np.array([11, 11.5]) / 45
        return cls(np.empty((0, dim), np.float32), 0, 0.07, 0.93, pair, group, np.zeros(2), anchors)

    def qualities(self, vectors: np.ndarray) -> np.ndarray:
        """From 0, which tells nobody apart, to 1."""
        if not self.quality_axis.size:
            return np.ones(vectors.shape[:-1])
        linear = np.einsum("...i,i->...", vectors, self.quality_axis[:-1], dtype=float)
        return (linear + self.quality_axis[-1]).clip(0, 1)

    def penalties(self, vectors: np.ndarray) -> np.ndarray:
        """How poor each face is, and how like other people. Such a face needs a closer match."""
        return self.commonness(vectors) + self.quality_gain * (1 - self.qualities(vectors))

    def commonness(self, vectors: np.ndarray) -> np.ndarray:
        """Cohort normalisation: the mean cosine with the nearest typical faces."""
        if not (count := min(_NEAREST, len(self.cohort))):
            return np.zeros(vectors.shape[:-1])
        cosines = _on_grid(vectors) @ self._gridded_cohort.T
        cosines.partition(-count)  # in place: a copy would take as long again
        return cosines[..., -count:].mean(axis=-1, dtype=float)

    @cached_property
    def _gridded_cohort(self) -> np.ndarray:
        return _on_grid(self.cohort)

    def pair_logits(
        self, cosines: np.ndarray, penalties: ArrayLike, examples: float = 1
    ) -> np.ndarray:
        """`PairTerms` weighed, with no array of the terms."""
        slope, by_penalty, by_examples, constant = self.pair.tolist()
        rest = by_penalty * np.asarray(penalties) + (by_examples / examples + constant)
        return slope * cosines + rest

    def cosine_at(self, chance: float, size: int) -> float:
        """The plain cosine at which two ordinary faces have this chance, in an index of `size`."""
        at_zero = self.pair_logits(np.zeros(()), 2 * self.usual_penalty)
        wanted = math.log(chance / (1 - chance)) + self.offsets[0] - size_logit(size)
        return float((wanted - at_zero) / self.pair[0])

    def collection_offset(self, sample: Sample, query: np.ndarray | None = None) -> float:
        """What every logit loses to the `likeness` of a collection's strangers."""
        return float(self.likeness_gain * self.pair[0] * self.likeness(sample, query))

    def likeness(self, sample: Sample, query: np.ndarray | None = None) -> float:
        """By how much the cosines of a collection's strangers exceed those of training.

        One studio, scanner, school or family brings strangers closer together. They are found in
        two places: among the people of the sample, and side by side in photos. Faces whose matches
        match on average are one person and count once, so a burst or a family album misleads
        nothing. A `query` from elsewhere is no nearer to those people than to any others.
        """
        people = _people_in(sample, self)
        if query is None or not people.level:
            return people.level
        cosines = sample.faces @ query
        own = cosines - people.penalties - self.excess_penalties(query).clip(min=0)
        links = (own > people.bar) | (cosines > self.copy)
        between = (own + links @ people.cosines) / (1 + links.sum()) @ people.matches.T
        return min(
            people.level, self.stranger_excess(cosines, (between < people.bar) * people.shares)
        )

    @cached_property
    def even(self) -> float:
        """The cosine at which two ordinary faces of a sample are as likely as not one person."""
        return self.cosine_at(MATCH, SAMPLE) - float(self.offsets[0] / self.pair[0])

    def excess_penalties(self, vectors: np.ndarray) -> np.ndarray:
        """By how much each face's cosines must exceed those of an ordinary face."""
        return (self.penalties(vectors) - self.usual_penalty) * (-self.pair[1] / self.pair[0])

    def stranger_excess(
        self, cosines: np.ndarray, weights: np.ndarray, count: float | None = None
    ) -> float:
        """Of weighted strangers' cosines over training's, trusted as far as `count` of them go."""
        cosines, weights = cosines[weights > 0], weights[weights > 0]
        if not cosines.size:
            return 0.0
        order = np.argsort(cosines)
        totals = np.cumsum(weights[order])
        level = cosines[order[totals.searchsorted(FAR_SHARE * totals[-1])]]
        count = totals[-1] if count is None else count
        return float(max(level - self.far, 0) * count / (count + _PRIOR_PEOPLE))

    def rescaled(self, slope: float, shift: float) -> "Calibration":
        """For another embedder, whose cosine times `slope` plus `shift` is worth one of these."""
        pair, group = self.pair.copy(), self.group.copy()
        for weights, cosines in ((pair, slice(0, 1)), (group, GROUP_COSINES)):
            weights[-1] += shift * weights[cosines].sum()
            weights[cosines] *= slope
        far, *anchors = (np.array([self.far, *self.anchors]) - shift) / slope
        copy = 1 - (1 - self.copy) * (1 + shift / slope)
        return replace(self, far=far, copy=copy, pair=pair, group=group, anchors=np.array(anchors))

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, dim: int) -> "Calibration":
        usual_penalty, far, copy = numbers(arrays, "levels", 3).tolist()
        calibration = cls(
            numbers(arrays, "cohort", None, dim),
            usual_penalty,
            far,
            copy,
            numbers(arrays, "pair", len(PairTerms._fields)),
            numbers(arrays, "group", len(GroupTerms._fields)),
            numbers(arrays, "cautions", 2),
            numbers(arrays, "anchors", 2),
        )
        if min(calibration.pair[0], calibration.group[GROUP_COSINES].sum()) < 1e-3:
            raise misfit(arrays, "pair")
        if not {"gains", "quality_axis"} & arrays.keys():  # the models of format 1
            return calibration
        by_quality, by_likeness = numbers(arrays, "gains", 2).tolist()
        axis = numbers(arrays, "quality_axis", dim + 1)
        return replace(
            calibration, quality_axis=axis, quality_gain=by_quality, likeness_gain=by_likeness
        )

    def to_arrays(self) -> dict[str, ArrayLike]:
        return {
            "cohort": self.cohort.astype(np.float16),
            "levels": [self.usual_penalty, self.far, self.copy],
            "pair": self.pair,
            "group": self.group,
            "cautions": self.offsets,
            "anchors": self.anchors,
            "quality_axis": self.quality_axis,
            "gains": [self.quality_gain, self.likeness_gain],
        }


class _People(NamedTuple):
    penalties: np.ndarray  # of each face of a sample
    cosines: np.ndarray  # of each pair, less both penalties
    matches: np.ndarray  # each row averages a face with its matches
    shares: np.ndarray  # 1 over the number of its person's faces
    bar: float  # above which two faces are taken for one person
    level: float  # see `Calibration.likeness`


@lru_cache(maxsize=4)  # every query of a snapshot asks
def _people_in(sample: Sample, calibration: Calibration) -> _People:
    faces = sample.faces
    own, cosines = calibration.excess_penalties(faces).clip(min=0), faces @ faces.T
    penalised = cosines - own[:, np.newaxis] - own
    is_copy, among_all = cosines > calibration.copy, 0.0
    # Where most faces have a close double, those that are far less alike are other people.
    least = np.median(np.where(is_copy, -1, cosines).max(axis=1, initial=-1)) if len(faces) else 0
    least -= calibration.reach
    # Strangers who reach the bar pass for one person, so each estimate raises it for the next.
    for _ in range(calibration.rounds):
        bar = max(calibration.even + calibration.likeness_gain * among_all, float(least))
        links = (penalised > bar) | is_copy
        matches = links / links.sum(axis=1, keepdims=True)
        # A chain of matches would not do: one look-alike in poor light would join two people.
        is_same = (matches @ penalised @ matches.T > bar) | is_copy
        shares = 1 / is_same.sum(axis=1)
        weights = ~is_same * np.outer(shares, shares)
        before, among_all = (
            among_all,
            calibration.stranger_excess(cosines, weights, shares.sum() - 1),
        )
        if among_all < before + 0.02:
            break

    paired = np.flatnonzero(sample.companions.any(axis=1))
    other = sample.companions[paired]
    together = np.einsum("ij,ij->i", faces[paired], other)
    # What the faces' own penalties allow for is not held against the collection too.
    both = own[paired] + calibration.excess_penalties(other).clip(min=0)
    weights = (together - both < calibration.even) * shares[paired]
    level = max(among_all, calibration.stranger_excess(together - both, weights))
    return _People(own, penalised, matches, shares, bar, level)


def _on_grid(vectors: np.ndarray) -> np.ndarray:
    """Round so that float32 holds every partial sum of a cosine exactly, in whatever order."""
    return np.rint(vectors * 2048).astype(np.float32) / 2048
