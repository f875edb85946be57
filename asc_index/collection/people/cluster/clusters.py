"""Cluster faces, given their vectors and a way to find neighbours."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asc_index.collection.people.cluster.linkage import Forest, link, link_copies
from asc_index.collection.people.cluster.snapshot import MEAN_SCALE, NOBODY, Snapshot

_LEVELS = np.linspace(1, 0, 201)[1:]
_MOST_ROUNDS = 8
_QUERIES_AT_ONCE = 8192

# Given query vectors and the faces to look among (None: all), it returns each query's nearest
# faces, -1 where there is none, and their cosines.
NeighbourSearch = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


class Limits(NamedTuple):
    # The least mean likeness of one person's faces, given how many people there seem to be.
    threshold: Callable[[int], float]
    lone_margin: float  # what two lone faces need above that
    copy: float  # above this cosine, two faces are copies of one picture


def cluster(
    faces: Snapshot, neighbours: NeighbourSearch, limits: Limits, on_step: Callable[[], None]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's cluster, the person whom that is or NOBODY, and how many distinct faces it has.

    One person may have several clusters, such as a child's and an adult's. No cluster holds two
    people, and none gives a person a face that was rejected or a second face in one picture.
    """
    forest = _plant(faces)
    clustering = _Clustering(forest, neighbours, limits, on_step)
    is_held_back = _doubles(faces, forest.next_companion, limits.threshold(1))
    is_held_back[list(faces.rejections)] = True
    is_held_back &= faces.fixed == NOBODY

    # A face that cannot join its likes must not draw half of them away, so such faces come last.
    pairs, scores, copies = clustering.find_links(np.arange(len(is_held_back)), None)
    clustering.merge_copies(copies[~is_held_back[copies].any(axis=1)])
    is_late = is_held_back[pairs].any(axis=1)
    late = pairs[is_late], scores[is_late]
    scores[is_late] = -np.inf
    clustering.merge(pairs, scores)
    del pairs, scores, is_late
    clustering.bridge(~is_held_back, np.ones_like(forest.size))
    sizes = forest.size.copy()
    clustering.merge(*late)
    clustering.bridge(np.ones_like(is_held_back), sizes)

    roots = forest.parent
    while ((above := roots[roots]) != roots).any():
        roots = above
    return roots, forest.person[roots], forest.weight[roots]


class _Clustering:
    def __init__(
        self,
        forest: Forest,
        neighbours: NeighbourSearch,
        limits: Limits,
        on_step: Callable[[], None],
    ) -> None:
        self._forest = forest
        self._neighbours = neighbours
        self._threshold, self._lone_margin, self._copy = limits
        self._on_step = on_step
        self._count = len(forest.size)

    def find_links(
        self, roots: np.ndarray, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs that may be one person with their likeness, and the pairs of near-copies."""
        pairs, scores = [np.empty((0, 2), np.int32)], [np.empty(0, np.float32)]
        copies = pairs.copy()
        is_found = np.zeros(len(self._forest.size), bool)  # as a match, and need not search itself
        for start in range(0, len(roots), _QUERIES_AT_ONCE):
            batch = roots[start : start + _QUERIES_AT_ONCE]
            if not len(batch := batch[~is_found[batch]]):
                continue
            means = self._forest.mean[batch].astype(np.float32)
            means[~means.any(axis=1), 0] = 1  # any direction will do for opposites that cancel
            found, cosines = self._neighbours(means, among)
            likeness = cosines - self._forest.penalty[batch, None] - self._forest.penalty[found]
            ends = np.stack(np.broadcast_arrays(batch[:, None], found), axis=-1).astype(np.int32)
            is_other = (found >= 0) & (found != batch[:, None])
            is_link = is_other & (likeness >= self._threshold(1))
            pairs.append(ends[is_link])
            scores.append(likeness[is_link].astype(np.float32))
            copies.append(ends[is_other & (cosines > self._copy)])
            is_match = likeness >= self._threshold(self._count) + self._lone_margin
            is_found[found[is_other & is_match]] = True
        return np.concatenate(pairs), np.concatenate(scores), np.concatenate(copies)

    def merge_copies(self, pairs: np.ndarray) -> None:
        self._count -= link_copies(self._forest, pairs)

    def merge(self, pairs: np.ndarray, scores: np.ndarray) -> None:
        """Merge the likest clusters first, in steps so fine that the order within one is moot."""
        for step in _LEVELS:
            least = self._threshold(self._count)
            level = max(float(step), least)
            if len(chosen := np.flatnonzero(scores >= level)):
                chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
                self._count -= link(
                    self._forest, pairs, scores, chosen, level, least, self._lone_margin, self._copy
                )
                self._on_step()
            if level == least and self._threshold(self._count) > least - 0.001:
                break

    def bridge(self, is_allowed: np.ndarray, sizes: np.ndarray) -> None:
        """Link the clusters that have outgrown `sizes` to other clusters, until none grows.

        All the nearest neighbours of a face from a burst of shots are in that burst. A search
        among one face of each cluster reaches past them.
        """
        forest = self._forest
        for _ in range(_MOST_ROUNDS):
            roots = np.flatnonzero((forest.parent == np.arange(len(sizes))) & is_allowed)
            grown = roots[forest.size[roots] > sizes[roots]]
            if not len(grown):
                break
            sizes = forest.size.copy()
            self.merge(*self.find_links(grown, roots)[:2])


def _plant(faces: Snapshot) -> Forest:
    count = len(faces.fixed)
    counts = np.zeros(count + 1, np.int64)
    for face, people in faces.rejections.items():
        counts[face + 1] = len(people)
    rejections = [person for _, people in sorted(faces.rejections.items()) for person in people]
    return Forest(
        parent=np.arange(count),
        size=np.ones(count, np.int64),
        weight=np.ones(count, np.int64),
        mean=faces.vectors,
        penalty=faces.penalties.copy(),
        person=faces.fixed.astype(np.int64),
        refused=np.full(count, -1),
        next_member=np.arange(count),
        next_companion=_rings(faces.pictures),
        rejection_starts=counts.cumsum(),
        rejections=np.array(rejections, np.int64),
    )


def _rings(values: np.ndarray) -> np.ndarray:
    """For each position, the next with the same value; the last leads back to the first."""
    order = np.argsort(values, kind="stable")
    firsts = np.unique(values[order], return_index=True)[1]
    following = np.roll(order, -1)
    following[np.roll(firsts, -1) - 1] = order[firsts]
    rings = np.empty_like(order)
    rings[order] = following
    return rings


def _doubles(faces: Snapshot, next_companion: np.ndarray, least: float) -> np.ndarray:
    """All but one of the faces that look the same in one picture: a mirror, a collage, twins."""
    is_double = np.zeros(len(next_companion), bool)
    accompanied = np.flatnonzero(next_companion != np.arange(len(next_companion)))
    for start in range(0, len(accompanied), _QUERIES_AT_ONCE):
        own = accompanied[start : start + _QUERIES_AT_ONCE]
        others = next_companion[own]
        while len(own):
            products = np.einsum("ij,ij->i", faces.vectors[own], faces.vectors[others], dtype="f4")
            likeness = products / MEAN_SCALE**2 - faces.penalties[own] - faces.penalties[others]
            gives_way = (others < own) | (faces.fixed[others] != NOBODY)
            is_double[own[gives_way & (likeness >= least)]] = True
            others = next_companion[others]
            own, others = own[others != own], others[others != own]
    return is_double
