"""Query expansion, for the models that have learned no kinship.

One photo is a noisy view of a person. So the query is averaged with its likely matches, each hit
with its own, and the hit is judged on the cosines between the two faces and the two averages.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asc_index.attributes.logistic import sigmoid
from asc_index.ranking.calibration import Calibration, GroupTerms, size_logit
from asc_index.ranking.gallery import Gallery, originals, unit

NEIGHBOURS = 100
_DEEPEST_LOOK = 1600
_LEAST_CHANCE = 0.1  # a less likely face adds nothing to an average


@dataclass(frozen=True, eq=False)
class Evidence:
    """A query's examples and surroundings. All vectors have length 1, and none copies another.

    They are float64: in float32, a face's score would depend on its row in the batch.
    """

    calibration: Calibration
    size: int
    examples: np.ndarray
    negatives: np.ndarray
    neighbours: np.ndarray
    offset: float = 0.0  # see `Calibration.collection_offset`

    @property
    def prior(self) -> float:
        """What the index adds to every logit."""
        return size_logit(self.size) - self.offset

    @cached_property
    def query(self) -> np.ndarray:
        total = self.examples.sum(axis=0)
        return unit(total) if total.any() else self.examples[0]

    @cached_property
    def query_penalty(self) -> float:
        return float(self.calibration.penalties(self.query))

    @cached_property
    def expanded(self) -> np.ndarray:
        """The mean of the examples and their likely matches, of length 1."""
        return unit(self._total)

    def penalties(self, faces: np.ndarray) -> np.ndarray:
        penalties = np.full(len(faces), self.calibration.usual_penalty)
        near = self._is_near(faces)
        penalties[near] = self.calibration.penalties(faces[near])
        return penalties

    def plain_logits(self, faces: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """From the examples alone, before the index's size counts."""
        cosines, count = faces @ self.query, len(self.examples)
        return self.calibration.pair_logits(cosines, penalties + self.query_penalty, count)

    def rivalry(self, faces: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """What each face's logit loses to the chance that it shows a negative example's person."""
        if not len(self.negatives):
            return np.zeros(len(faces))
        penalties = penalties[:, np.newaxis] + self.calibration.penalties(self.negatives)
        logits = self.calibration.pair_logits(faces @ self.negatives.T, penalties).max(axis=1)
        return np.logaddexp(0, logits + self.prior)

    def of(self, faces: np.ndarray, penalties: np.ndarray) -> GroupTerms:
        """The evidence for each of some faces."""
        groups, group_sizes = faces.copy(), np.ones(len(faces))
        group_penalties = penalties.copy()
        # A face that helped to expand the query may not vouch for itself.
        own_parts = np.zeros(len(faces))
        near = np.flatnonzero(self._is_near(faces))
        if near.size and len(self.neighbours):
            cosines = faces[near] @ self.neighbours.T
            is_copy = cosines > self.calibration.copy
            own_parts[near] = (is_copy * self._members).max(axis=1)
            both = penalties[near, np.newaxis] + self._neighbour_penalties
            companions = self._weights(self.calibration.pair_logits(cosines, both)) * ~is_copy
            group_sizes[near] += companions.sum(axis=1)
            groups[near] = unit(faces[near] + companions @ self.neighbours)
            grown = group_sizes > 1
            group_penalties[grown] = self.calibration.penalties(groups[grown])

        total, ones = self._total, np.ones(len(faces))
        to_total, to_group = faces @ total, np.einsum("ij,ij->i", faces, groups)
        rest = np.sqrt((total @ total - 2 * own_parts * to_total + own_parts**2).clip(min=1e-6))
        return GroupTerms(
            hit_to_query=faces @ self.query,
            group_to_query=groups @ self.query,
            hit_to_expanded=(to_total - own_parts) / rest,
            group_to_expanded=(groups @ total - own_parts * to_group) / rest,
            penalties=penalties + self.query_penalty,
            group_penalty=group_penalties,
            expanded_penalty=ones * self.calibration.penalties(self.expanded),
            group_share=1 / group_sizes,
            expanded_share=1 / (len(self.examples) + self._members.sum() - own_parts),
            constant=ones,
        )

    @cached_property
    def _neighbour_penalties(self) -> np.ndarray:
        return self.calibration.penalties(self.neighbours)

    @cached_property
    def _members(self) -> np.ndarray:
        """Each neighbour's weight in the expanded query.

        Photos of one person are all right or all wrong. So however many of them there are, together
        they weigh no more than their odds, and a look-alike cannot outvote the examples.
        """
        faces, penalties = self.neighbours, self._neighbour_penalties
        chances = self._weights(
            self.plain_logits(faces, penalties) - self.rivalry(faces, penalties)
        )
        pairs = self.calibration.pair_logits(faces @ faces.T, penalties[:, np.newaxis] + penalties)
        alike = sigmoid(pairs + self.prior)
        np.fill_diagonal(alike, 0)
        return chances / (1 + (1 - chances) * (alike @ (chances > 0)))

    @cached_property
    def _total(self) -> np.ndarray:
        length = max(float(np.linalg.norm(self.examples.sum(axis=0))), 1)
        return length * self.query + self._members @ self.neighbours

    def _weights(self, logits: np.ndarray) -> np.ndarray:
        chances = sigmoid(logits + self.prior)
        return np.where(chances < _LEAST_CHANCE, 0, chances)

    def _is_near(self, faces: np.ndarray) -> np.ndarray:
        return faces @ self.expanded > self.calibration.far


def gather_evidence(
    gallery: Gallery,
    examples: np.ndarray,
    negatives: np.ndarray,
    calibration: Calibration,
    expand: bool,
) -> Evidence:
    """Copies of one picture are one piece of evidence, so only the first of them is kept."""
    examples, negatives = (unit(np.asarray(faces, np.float64)) for faces in (examples, negatives))
    examples = _without_copies(examples, examples[:0], calibration.copy)
    alone = Evidence(calibration, gallery.size, examples, negatives, examples[:0])
    if not expand or not gallery.size:
        return alone
    known, depth = np.concatenate([examples, negatives]), NEIGHBOURS
    while True:
        ids = gallery.nearest(alone.query, depth).ids
        found = unit(gallery.facts(ids).vectors.astype(np.float64))
        neighbours = _without_copies(found, known, calibration.copy)[:NEIGHBOURS]
        if len(neighbours) >= NEIGHBOURS // 2 or len(ids) < depth or depth >= _DEEPEST_LOOK:
            return Evidence(calibration, gallery.size, examples, negatives, neighbours)
        depth *= 4


def _without_copies(faces: np.ndarray, known: np.ndarray, copy: float) -> np.ndarray:
    faces = faces[~(faces @ known.T > copy).any(axis=1)]
    return faces[originals(faces, copy)]
