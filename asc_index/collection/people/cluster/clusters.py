"""Cluster faces, given what is known of them and a way to find neighbours.

`Kinship` judges all the pairs of some faces at once, which costs their square. So look-alikes are
packed into blocks, and each block is clustered by average linkage on those chances. In the next
pass a few faces stand for each cluster, and clusters that a block's edge kept apart meet.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from asc_index.collection.people.cluster.blocks import pack_blocks
from asc_index.engine import tie_order
from asc_index.machine import in_threads
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.gallery import UNNAMED, Facts, unit
from asc_index.ranking.kinship import Kinship

BLOCK = 160  # faces
_STANDING = 8  # faces that stand for a cluster
_WORTH_A_LOOK = -4.0  # the first logit of two neighbours, below which they cause no block
_FEW_STRANGERS = 1000  # among more faces that bar rises, or every face's nearest would pass it
_SURE_FIRST = 0.85  # the mean chance for the first merges among so many
# A block of a large index lacks most of a face's rivals, which a search would see. So the index is
# made to count as larger than it is, from this size on and up to so many times.
_CROWD, _MOST_CROWDING = 600, 30
_MOST_PASSES = 12
_QUERIES_AT_ONCE = 8192
_SEEN_TWICE = 0.995  # the chance at which two faces of one picture pass for one person
_NEVER = 1e9  # a distance that no average brings down

# Given query vectors and the faces to look among (None: all), it returns each query's nearest
# faces, -1 where there is none, and their cosines.
NeighbourSearch = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


class Rules(NamedTuple):
    kinship: Kinship
    least: float  # the mean chance between two clusters at which they are one
    elsewhere: int = 0  # the index's other faces, each of which might be a look-alike


def cluster(
    faces: Facts,
    rejections: Mapping[int, tuple[int, ...]],
    neighbours: NeighbourSearch,
    rules: Rules,
    on_step: Callable[[], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Each face's cluster, and the person whom that is, or UNNAMED.

    `rejections` has, by row, the people that a face is not. One person may have several clusters,
    such as a child's and an adult's. No cluster holds two people, or a face that is not its person.
    """
    clustering = _Clustering(faces, rejections, neighbours, rules, on_step)
    # A face that cannot join its likes must not draw half of them away, so such faces come last.
    is_late = np.isin(np.arange(len(faces)), list(rejections)) & (faces.people == UNNAMED)
    if len(faces) > _FEW_STRANGERS:
        # A block may hold only someone's oddest faces, which would tie a stranger to all the rest.
        clustering.grow(np.flatnonzero(~is_late), ~is_late, max(rules.least, _SURE_FIRST))
    clustering.grow(np.unique(clustering.roots[~is_late]), ~is_late, rules.least)
    clustering.grow(np.flatnonzero(is_late), np.ones_like(is_late), rules.least)
    return clustering.roots, clustering.people[clustering.roots]


class _Clustering:
    """A cluster is known by its root, which is one of its faces."""

    def __init__(
        self,
        faces: Facts,
        rejections: Mapping[int, tuple[int, ...]],
        neighbours: NeighbourSearch,
        rules: Rules,
        on_step: Callable[[], None],
    ) -> None:
        self._faces, self._rejections = faces, rejections
        self._neighbours, self._rules, self._on_step = neighbours, rules, on_step
        self.roots: np.ndarray = np.arange(len(faces))
        self.people: np.ndarray = faces.people.copy()
        self._last_block = -1 - self.roots  # in which each cluster was judged
        self._blocks = 0
        # In this order, two clusters that share pictures pick the same ones to stand for them.
        self._by_picture = np.argsort(tie_order(faces.pictures), kind="stable")
        self._picture_keys = tie_order(faces.pictures)[self._by_picture]

    def grow(self, pending: np.ndarray, is_allowed: np.ndarray, least: float) -> None:
        """Merge until no pending cluster has a likely neighbour that it was not judged beside."""
        if least != self._rules.least:  # all that was judged must be judged again
            self._rules = self._rules._replace(least=least)
            self._last_block = -1 - np.arange(len(self.roots))
        for _ in range(_MOST_PASSES):
            if not len(pending):
                break
            standing = self._standing(is_allowed)
            links, is_likely = self._links(pending, standing)
            is_new = is_likely & (self._last_block[links[:, 0]] != self._last_block[links[:, 1]])
            weights = np.bincount(self.roots[standing], minlength=len(self.roots))
            blocks = pack_blocks(np.concatenate([links[is_new], links[~is_new]]), weights, BLOCK)
            one, other = blocks[links[is_new]].T
            due = standing[np.isin(blocks[self.roots[standing]], one[one == other])]
            before = self.roots
            self._merge(due, blocks[self.roots[due]], len(standing))
            if not (grown := self.roots[self.roots != before]).size:
                break
            pending = np.union1d(grown, self.roots[links[is_new, 0][one != other]])

    def _standing(self, is_allowed: np.ndarray) -> np.ndarray:
        """The faces that stand for their clusters, by cluster."""
        rows = self._by_picture[is_allowed[self._by_picture]]
        rows = rows[np.argsort(self.roots[rows], kind="stable")]
        places = np.arange(len(rows)) - self.roots[rows].searchsorted(self.roots[rows])
        return np.asarray(rows[places < _STANDING])

    def _links(self, pending: np.ndarray, standing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2) clusters and their neighbours, the likest first; and which pairs may be one."""
        count, kinship = len(self.roots), self._rules.kinship
        size = len(standing) + self._rules.elsewhere
        members = csr_array((np.ones(len(standing), "f4"), (self.roots[standing], standing)))
        among = None if len(standing) == count else np.sort(standing)
        least = kinship.cosine_at(_WORTH_A_LOOK + max(np.log(size / _FEW_STRANGERS), 0), size)
        sure = kinship.cosine_at(-_WORTH_A_LOOK, size)
        links, scores, is_found = [], [], np.zeros(count, bool)
        for start in range(0, len(pending), _QUERIES_AT_ONCE):
            batch = pending[start : start + _QUERIES_AT_ONCE]
            if not len(batch := batch[~is_found[batch]]):  # those have a block to go to
                continue
            own = members[batch]
            means = unit(own[:, own.indices] @ self._faces.vectors[own.indices].astype("f4"))
            means[~means.any(axis=1), 0] = 1  # any direction will do for opposites that cancel
            found, cosines = self._neighbours(means, among)
            ends = np.stack(np.broadcast_arrays(batch[:, None], self.roots[found]), axis=-1)
            is_other = (found >= 0) & (ends[..., 0] != ends[..., 1])
            links.append(ends[is_other].astype(np.int32))
            scores.append(cosines[is_other])
            is_found[ends[is_other & (cosines > sure), 1]] = True
        order = np.argsort(-(cosines := np.concatenate(scores)), kind="stable")
        return np.concatenate(links)[order], cosines[order] > least

    def _merge(self, rows: np.ndarray, blocks: np.ndarray, size: int) -> None:
        """Cluster each block of these faces."""
        order = np.argsort(blocks, kind="stable")
        parts = np.split(rows[order], np.flatnonzero(np.diff(blocks[order])) + 1)
        refusals: dict[int, set[int]] = defaultdict(set)
        for row, refused in self._rejections.items():
            refusals[int(self.roots[row])].update(refused)

        def settle(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            part = self._with_companions(part)
            return self.roots[part], self._settle(part, refusals, size + self._rules.elsewhere)

        moves, people = np.arange(len(self.roots)), self.people.copy()
        for roots, labels in in_threads(settle, parts if len(rows) else []):
            firsts, places = np.unique(labels, return_index=True, return_inverse=True)[1:]
            moves[roots] = roots[firsts][places]
            np.maximum.at(people, moves[roots], self.people[roots])
            self._last_block[roots], self._blocks = self._blocks, self._blocks + 1
            self._on_step()
        self.roots, self.people = moves[self.roots], people

    def _with_companions(self, rows: np.ndarray) -> np.ndarray:
        """Add the faces of these clusters that share a picture with one that stands for another."""
        pictures = self._faces.pictures[rows]
        keys = np.unique(tie_order(pictures[pictures >= 0]))
        starts, ends = (self._picture_keys.searchsorted(keys, side) for side in ("left", "right"))
        counts = ends - starts
        places = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        others = self._by_picture[places]
        others = others[np.isin(self.roots[others], self.roots[rows]) & ~np.isin(others, rows)]
        return np.concatenate([rows, others[: BLOCK // 2]])

    def _settle(self, rows: np.ndarray, refusals: Mapping[int, set[int]], size: int) -> np.ndarray:
        """A label for each face of one block."""
        roots, (kinship, least, _) = self.roots[rows], self._rules
        people, vectors = self.people[roots], self._faces.vectors[rows].astype(np.float32)
        faces = replace(self._faces[rows], vectors=vectors, people=people)
        crowding = np.clip((size / _CROWD) ** 2, 1, _MOST_CROWDING)
        chances = kinship.chances(faces, size * crowding, roots + 1)
        is_one, is_named = roots[:, None] == roots, people != UNNAMED
        is_copy = vectors @ vectors.T > kinship.calibration.copy

        # Weak pairs can add up to a person, but a face with no match at all joins nobody.
        is_lone = np.where(is_copy, 0, chances).max(axis=1) < min(MATCH, 1.5 * least)
        is_apart = is_lone[:, None] & ~is_copy
        is_apart |= (people[:, None] != people) & is_named[:, None] & is_named
        for place in np.flatnonzero(np.isin(roots, list(refusals)) & ~is_named):
            is_apart[place] |= np.isin(people, list(refusals[int(roots[place])]))
        if not kinship.rounds:  # nothing has weighed who is beside whom
            is_apart |= faces.beside(faces) & (chances < _SEEN_TWICE)
        distances = 1 - chances.astype(np.float64) + 1e-6
        distances[is_apart | is_apart.T], distances[is_one] = _NEVER, 0
        tree = linkage(distances[~np.tri(len(rows), dtype=bool)], "average")
        return np.asarray(fcluster(tree, 1 - least, "distance"))
