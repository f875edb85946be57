"""Scores for many settings of the `paper` preset, without building an index for each.

A score is a weighted sum over segments, so each segment is learned and coded once, and serves
every setting that has it. The formulas are the preset's own, and so are the scores.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from asc_index.attributes.weights import attribute_scores
from asc_index.coding import Dictionary
from asc_index.descriptors import PATCH_COUNT, chi_square
from asc_index.evaluation.papers.mascdl_faces import Faces
from asc_index.evaluation.rankings import Rankings, order_by_score
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.presets.paper.dictionaries import Reduction, segment_penalties, segment_scores
from asc_index.presets.paper.learner import Learner, enough_faces, in_threads, learn_reduction
from asc_index.presets.paper.patches import histograms_by_patch
from asc_index.presets.paper.weights import weigh_query


@dataclass(frozen=True, eq=False)
class Experiment:
    """The faces to search, the queries, and the faces to learn from."""

    people: Sequence[str]  # of each photo
    queries: np.ndarray  # photos
    gallery: Faces
    training: Faces
    names: tuple[str, ...]  # of the attributes
    probabilities: np.ndarray  # (gallery faces, names)
    training_probabilities: np.ndarray
    learner: Learner
    learns_from_gallery: bool

    @cached_property
    def query_faces(self) -> np.ndarray:
        """The central face of each query that has a face. Scores have a row for each."""
        central = self.gallery.central
        return np.array([central[query] for query in self.queries if query in central], int)

    @cached_property
    def scores(self) -> np.ndarray:
        return attribute_scores(self.probabilities)

    @cached_property
    def photos(self) -> np.ndarray:
        return np.array([face.photo for face in self.gallery.all])

    def judge(self, scores: np.ndarray) -> Rankings:
        """Rank each photo by its best face. A query with no face finds nothing."""
        rows, random = iter(scores), np.random.default_rng(self.learner.seed)
        orders: Iterable[ArrayLike] = (
            order_by_score(next(rows), random, self.photos) if query in self.gallery.central else []
            for query in self.queries
        )
        return Rankings.collect(self.people, self.queries, orders, seed=self.learner.seed)

    def attribute_agreement(self, names: Sequence[str]) -> np.ndarray:
        """ATTR: minus the squared distance between two faces' attribute scores."""
        scores = self.scores[:, [self.names.index(name) for name in names]]
        return 2 * scores[self.query_faces] @ scores.T - (scores**2).sum(axis=1)

    def histogram_likeness(self, descriptor: str, patches: Sequence[int]) -> np.ndarray:
        """Minus the chi-square distance between the patches' histograms, with nothing learned."""
        counts = histograms_by_patch(self.gallery.aligned, descriptor, patches)
        total = np.zeros((len(self.query_faces), len(self.photos)))
        for distances in in_threads(lambda rows: chi_square(rows[self.query_faces], rows), counts):
            total -= distances
        return total


class Segment(NamedTuple):
    paper: PaperSettings  # with one partition attribute or none, and no ranking settings
    number: int  # seeds its atoms


class Overlap(NamedTuple):
    shared: np.ndarray  # (queries, faces): codewords in common
    sizes: np.ndarray  # (queries,): the query's codewords


class Lab:
    """One descriptor on some of the patches."""

    def __init__(
        self, experiment: Experiment, descriptor: str, patches: Sequence[int], paper: PaperSettings
    ) -> None:
        self.experiment = experiment
        self.descriptor = descriptor
        self.patches = patches
        self._paper = paper
        self._overlaps: dict[Segment, Overlap] = {}
        self._atoms: dict[Segment, list[np.ndarray]] = {}

    def scores(self, paper: PaperSettings, prefer: Mapping[str, float] | None = None) -> np.ndarray:
        """What an index with these settings would answer: (queries with a face, faces)."""
        return self._combined(paper, self._segments(paper), prefer or {})

    def undivided_scores(self, paper: PaperSettings) -> np.ndarray:
        """As `scores`, but no attribute divides the segments: what their number alone is worth."""
        plain = _coding_only(paper, "sc", ())
        return self._combined(paper, [Segment(plain, n) for n in range(paper.segments)], {})

    def plain_codes(self, faces: Sequence[np.ndarray]) -> sparse.csr_array:
        """SC's codewords for any aligned faces: a row of zeros and ones for each."""
        segment = Segment(_coding_only(self._paper, "sc", ()), 0)
        return _codes(segment, self._learned(segment), self._vectors(faces), np.zeros(len(faces)))

    def _segments(self, paper: PaperSettings) -> list[Segment]:
        if paper.coder == "sc":
            return [Segment(_coding_only(paper, "sc", ()), 0)]
        coder, names = paper.coder.replace("mascdl", "asc-w"), self.experiment.names
        return [Segment(_coding_only(paper, coder, (a,)), names.index(a)) for a in paper.partition]

    def _combined(
        self, paper: PaperSettings, segments: Sequence[Segment], prefer: Mapping[str, float]
    ) -> np.ndarray:
        experiment, overlaps = self.experiment, [self._overlap(each) for each in segments]
        names, gallery = experiment.names, experiment.scores
        scores = np.empty(overlaps[0].shared.shape)
        for row, face in enumerate(experiment.query_faces):
            weights = weigh_query(paper, names, experiment.probabilities[face], prefer)
            size = weights.segments @ [each.sizes[row] for each in overlaps]
            scores[row] = weights.segments @ [each.shared[row] for each in overlaps] / (size or 1)
            if paper.threshold is not None:
                sides = [2 * weights.signature.get(name, 0.5) - 1 for name in names]
                scores[row, (gallery * sides < 0).sum(axis=1) > paper.threshold] = 0
            scores[row] += gallery @ [weights.attributes.get(name, 0) for name in names]
        return scores

    def _overlap(self, segment: Segment) -> Overlap:
        if segment not in self._overlaps:
            experiment = self.experiment
            scores = segment_scores(segment.paper, experiment.names, experiment.scores)
            codes = _codes(segment, self._learned(segment), self._gallery_vectors, scores)
            asked = codes[experiment.query_faces]
            self._overlaps[segment] = Overlap((asked @ codes.T).toarray(), np.diff(asked.indptr))
        return self._overlaps[segment]

    def _learned(self, segment: Segment) -> list[np.ndarray]:
        """Each patch's atoms. The sweep of lambda codes with those learned at the usual one."""
        usual = segment._replace(paper=replace(segment.paper, lam=self._paper.lam))
        if usual not in self._atoms:
            self._atoms[usual] = self._learn(usual)
        return self._atoms[usual]

    def _learn(self, segment: Segment) -> list[np.ndarray]:
        experiment, paper = self.experiment, segment.paper
        learner, (_, vectors, sources) = experiment.learner, self._training
        if experiment.learns_from_gallery:
            learner = learner.for_own_faces(len(experiment.training.all), paper.atoms)
        known = attribute_scores(experiment.training_probabilities)
        scores = segment_scores(paper, experiment.names, known)[sources]
        return list(in_threads(lambda x: learner.atoms(x, scores, paper, segment.number), vectors))

    def _vectors(self, faces: Sequence[np.ndarray]) -> list[np.ndarray]:
        counts = histograms_by_patch(faces, self.descriptor, self.patches)
        return [each.apply(rows) for each, rows in zip(self._training[0], counts, strict=True)]

    @cached_property
    def _gallery_vectors(self) -> list[np.ndarray]:
        return self._vectors(self.experiment.gallery.aligned)

    @cached_property
    def _training(self) -> tuple[list[Reduction], list[np.ndarray], np.ndarray]:
        """Each patch's reduction and training vectors, and the training face behind each row."""

        def reduce(counts: np.ndarray) -> tuple[Reduction, np.ndarray]:
            reduction = learn_reduction(counts, self._paper.dimensions)
            return reduction, reduction.apply(counts)

        faces, sources = enough_faces(
            self.experiment.training.aligned, self.experiment.learner.seed
        )
        pairs = list(in_threads(reduce, histograms_by_patch(faces, self.descriptor, self.patches)))
        return [reduction for reduction, _ in pairs], [vectors for _, vectors in pairs], sources


def scattered_patches(number: int) -> list[int]:
    """Steps of 38 reach every patch, and move on by a component, a row and a column or so."""
    return sorted((17 + 38 * step) % PATCH_COUNT for step in range(number))


def _coding_only(paper: PaperSettings, coder: str, partition: tuple[str, ...]) -> PaperSettings:
    sigma = paper.sigma if coder == "asc-w" else 0
    return PaperSettings(coder, paper.atoms, paper.dimensions, paper.lam, sigma, partition)


def _codes(
    segment: Segment, atoms: Sequence[np.ndarray], vectors: Sequence[np.ndarray], scores: np.ndarray
) -> sparse.csr_array:
    """A row a face, with a 1 for each of its codewords."""
    paper = segment.paper
    parts, weights = segment_penalties(paper, scores)

    def code(patch: int) -> sparse.csr_array:
        used = Dictionary(atoms[patch], parts).encode(vectors[patch], paper.lam, weights).atoms
        starts = np.append(0, (used >= 0).sum(axis=1).cumsum()).astype(np.int32)
        entries = np.ones(starts[-1], np.int32), used[used >= 0], starts
        return sparse.csr_array(entries, shape=(len(used), paper.atoms))

    return sparse.hstack(list(in_threads(code, range(len(atoms)))), format="csr")
