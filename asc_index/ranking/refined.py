"""A query as every shard applies it: the vector to search with, and the judge of what it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from asc_index.attributes.logistic import sigmoid
from asc_index.ranking.calibration import GROUP_COSINES, Calibration
from asc_index.ranking.expansion import Evidence, gather_evidence
from asc_index.ranking.gallery import Facts, Gallery, unit
from asc_index.ranking.kinship import Kinship
from asc_index.ranking.neighbourhood import Neighbourhood, gather_members


@dataclass(frozen=True, eq=False)
class RefinedQuery:
    evidence: Evidence
    is_expanded: bool
    neighbourhood: Neighbourhood | None = None  # it takes the place of the evidence's neighbours

    @property
    def vector(self) -> np.ndarray:
        return (self.neighbourhood or self.evidence).expanded.astype(np.float32)

    def judge(
        self, hit_vectors: np.ndarray, facts_of: Callable[[np.ndarray], Facts] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What to add to each hit's cosine with `vector`, and its chance of being the person.

        The adjusted score rises with the chance. Only a copy of an example reaches 1. `facts_of`
        tells more of some rows of the hits.
        """
        given = np.asarray(hit_vectors, np.float64).reshape(-1, len(self.vector))
        hits, evidence, copy = unit(given), self.evidence, self.evidence.calibration.copy
        if self.neighbourhood:
            scores, chances = self._together(hits, facts_of or Facts.of(hits).__getitem__)
        else:
            scores, chances = self._one_by_one(hits)
        scores = _under_one(scores)
        to_example = (hits @ evidence.examples.T).max(axis=1)
        to_negative = (hits @ evidence.negatives.T).max(axis=1, initial=-1)
        copies = to_example > np.maximum(to_negative, copy)
        scores[copies], chances[copies] = np.maximum(scores, to_example)[copies], 1
        refused = to_negative > np.maximum(to_example, copy)
        scores[refused], chances[refused] = np.minimum(scores[refused], 0), 0
        return (scores - given @ self.vector).astype(np.float32), chances.astype(np.float32)

    def _together(
        self, hits: np.ndarray, facts_of: Callable[[np.ndarray], Facts]
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.neighbourhood is not None
        evidence, kinship = self.evidence, self.neighbourhood.kinship
        logits = self.neighbourhood.hit_logits(hits, facts_of)
        if len(evidence.negatives):
            logits -= evidence.rivalry(hits, evidence.penalties(hits))
        return kinship.calibration.even + logits / kinship.start[0], sigmoid(logits)

    def _one_by_one(self, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        evidence, calibration, mode = (
            self.evidence,
            self.evidence.calibration,
            int(self.is_expanded),
        )
        penalties = evidence.penalties(hits)
        if self.is_expanded:
            logits = np.column_stack(evidence.of(hits, penalties)) @ calibration.group
            slope = calibration.group[GROUP_COSINES].sum()
        else:
            logits, slope = evidence.plain_logits(hits, penalties), calibration.pair[0]
        logits = logits - evidence.rivalry(hits, penalties)
        chances = sigmoid(logits + evidence.prior - calibration.offsets[mode])
        return calibration.anchors[mode] + logits / slope, chances


def refine_query(
    gallery: Gallery,
    examples: np.ndarray,
    negatives: np.ndarray,
    calibration: Calibration,
    expand: bool = True,
    kinship: Kinship | None = None,
) -> RefinedQuery:
    """Make one query of (n, dim) examples of a person and (m, dim) faces of other people."""
    evidence = gather_evidence(gallery, examples, negatives, calibration, expand and not kinship)
    around = None
    if expand and kinship:
        members = gather_members(gallery, Facts.of(evidence.examples.astype(np.float32)), kinship)
        around = Neighbourhood.settle(members, kinship)
    if around is None or len(negatives):
        offset = calibration.collection_offset(gallery.sample(), evidence.query)
        evidence = replace(evidence, offset=offset)
    return RefinedQuery(evidence, expand, around)


def _under_one(scores: np.ndarray) -> np.ndarray:
    """Leave low scores alone, and bend high ones so that they approach 1."""
    room = 0.1
    excess = (scores - (1 - room)).clip(min=0)
    return scores - excess + room * excess / (excess + room)
