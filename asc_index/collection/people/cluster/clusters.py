"""Cluster faces, given their vectors and a way to find neighbours."""

from collections.abc import Callable

import numpy as np

from asc_index.collection.people.cluster.linkage import Forest, link
from asc_index.collection.people.cluster.snapshot import MEAN_SCALE, NOBODY, Snapshot

_LEVELS = np.linspace(1, 0, 201)[1:]
_MOST_ROUNDS = 8
_QUERIES_AT_ONCE = 8192

# Given query vectors and the faces to look among (None: all), it returns each query's nearest
# faces, -1 where there is none, and their cosines.
Neighbours = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]
# The least mean likeness of one person's faces, given how many people there seem to be.
Threshold = Callable[[int], float]


def cluster(
    faces: Snapshot,
    neighbours: Neighbours,
    threshold: Threshold,
    lone_margin: float,
    on_step: Callable[[], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Each face's cluster, and the person whom that cluster is, or NOBODY.

    One person may have several clusters, such as a child's and an adult's. No cluster holds two
    people, and none gives a person a face that was rejected or a second face in one picture.
    """
    forest = _plant(faces)
    clustering = _Clustering(forest, neighbours, threshold, lone_margin, on_step)
    is_held_back = _doubles(faces, forest.next_companion, threshold(1))
    is_held_back[list(faces.rejections)] = True
    is_held_back &= faces.fixed == NOBODY

    # A face that cannot join its likes must not draw half of them away, so such faces come last.
    pairs, scores = clustering.find_links(np.arange(len(is_held_back)), None)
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
    return roots, forest.person[roots]


class _Clustering:
    def __init__(
        self,
        forest: Forest,
        neighbours: Neighbours,
        threshold: Threshold,
        lone_margin: float,
        on_step: Callable[[], None],
    ) -> None:
        self._forest = forest
        self._neighbours = neighbours
        self._threshold = threshold
        self._lone_margin = lone_margin
        self._on_step = on_step
        self._count = len(forest.size)

    def find_links(
        self, roots: np.ndarray, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs, scores = [np.empty((0, 2), np.int32)], [np.empty(0, np.float32)]
        for start in range(0, len(roots), _QUERIES_AT_ONCE):
            batch = roots[start : start + _QUERIES_AT_ONCE]
            means = self._forest.mean[batch].astype(np.float32)
            means[~means.any(axis=1), 0] = 1  # any direction will do for opposites that cancel
            found, cosines = self._neighbours(means, among)
            likeness = cosines - self._forest.penalty[batch, None] - self._forest.penalty[found]
            is_link = (found >= 0) & (found != batch[:, None]) & (likeness >= self._threshold(1))
            ends = np.broadcast_to(batch[:, None], found.shape)[is_link], found[is_link]
            pairs.append(np.stack(ends, axis=1).astype(np.int32))
            scores.append(likeness[is_link].astype(np.float32))
        return np.concatenate(pairs), np.concatenate(scores)

    def merge(self, pairs: np.ndarray, scores: np.ndarray) -> None:
        """Merge the likest clusters first, in steps so fine that the order within one is moot."""
        for step in _LEVELS:
            least = self._threshold(self._count)
            level = max(float(step), least)
            if len(chosen := np.flatnonzero(scores >= level)):
                chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
                self._count -= link(
                    self._forest, pairs, scores, chosen, level, least, self._lone_margin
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
            self.merge(*self.find_links(grown, roots))


def _plant(faces: Snapshot) -> Forest:
    count = len(faces.fixed)
    counts = np.zeros(count + 1, np.int64)
    for face, people in faces.rejections.items():
        counts[face + 1] = len(people)
    rejections = [person for _, people in sorted(faces.rejections.items()) for person in people]
    return Forest(
        parent=np.arange(count),
        size=np.ones(count, np.int64),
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
