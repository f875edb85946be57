"""Measuring, on an index's own vectors, how far its queries must look at the default effort.

A stored row is an easy query, since its nearest rows are often its near copies. So the rows that
must be found for it are its neighbours from rank 11 on. Random blends of rows stand in for
strangers: queries that have no close neighbour at all.
"""

import math

import numpy as np

from asc_index.engine.search.lists import Probe
from asc_index.engine.search.probe import FIXED_POINT, usual_cosine
from asc_index.engine.search.rowspace import NO_VALUES, Neighbours
from asc_index.engine.search.scores import best_rows
from asc_index.engine.search.searcher import Searcher
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.manifest import CALIBRATED_TOP, EffortCurve
from asc_index.engine.storage.postings import ATOMS_A_ROW
from asc_index.engine.upkeep.coder import AtomCoder, TrainingRows
from asc_index.machine import in_threads

_TOP = np.arange(CALIBRATED_TOP)
_NEAR = _TOP + CALIBRATED_TOP + 1
_FURTHER = 30  # times as deep in the ranking, to see how the work grows with depth
_COVERED = 0.975  # of the neighbours lie in the lists that are read
_SHORTLISTED = 0.995  # of those are scored
_STRANGERS = 64
_ANY_SLACK = 1e9


def calibrate(contents: Contents, coder: AtomCoder, own: np.ndarray, threads: int) -> EffortCurve:
    """`own` are stored vectors that did not teach the dictionary."""
    searcher = Searcher(contents.manifest)
    depth = _FURTHER * int(_NEAR[-1]) + 1
    members = _Trial(contents, searcher, coder, own, depth, threads)
    strangers = _Trial(contents, searcher, coder, _blends(own), CALIBRATED_TOP, threads)
    probes, further = (members.lists_needed(ranks) for ranks in (_NEAR, _FURTHER * _NEAR))
    exponent = float(np.clip(np.log(further / probes) / np.log(_FURTHER), 0.25, 1.0))
    margin = max(members.margin_needed(_FURTHER * _NEAR), strangers.margin_needed(_TOP))
    lists = searcher.lists(contents)
    lists.usual_blur, blur = 0.0, float(np.median(members.blurs))
    slack = max(
        members.slack_needed(_NEAR, probes, blur), strangers.slack_needed(_TOP, further, blur)
    )
    lists.usual_blur = blur
    sizes = [len(members.shortlist(query, probes, slack, CALIBRATED_TOP)[0]) for query in own]
    shortlist = math.ceil(np.mean(sizes))
    added = coder.info.added
    return EffortCurve(contents.size, added, probes, exponent, margin, slack, shortlist, blur)


def _blends(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors with about the mean and covariance of `vectors`, in none of their clusters."""
    weights = np.random.default_rng(0).standard_normal((_STRANGERS, len(vectors)), np.float32)
    mean = vectors.mean(axis=0)
    blends = mean + weights @ (vectors - mean) / math.sqrt(len(vectors))
    return blends / np.linalg.norm(blends, axis=1, keepdims=True)


class _Trial:
    """Some queries, and their true neighbours down to `depth`."""

    def __init__(
        self,
        contents: Contents,
        searcher: Searcher,
        coder: AtomCoder,
        queries: np.ndarray,
        depth: int,
        threads: int,
    ) -> None:
        self._contents, self._searcher, self._coder = contents, searcher, coder
        self._queries = queries
        self._everything = searcher.select(contents)
        rows = searcher.loaded_rows(contents, self._everything)
        truths = in_threads(lambda query: self._best(query, rows, depth), queries, threads)
        self._ids, self._scores = map(np.array, zip(*truths, strict=True))
        projected = coder.project(queries)
        self._lengths = np.linalg.norm(projected, axis=1).clip(min=1e-9)
        self._products = projected @ coder.atoms.T
        self.blurs = np.array([searcher.lists(contents).blur(query) for query in queries])

    def _best(self, query: np.ndarray, rows: np.ndarray, top: int) -> Neighbours:
        return best_rows(self._searcher.table, rows, query, NO_VALUES, top)

    def _met_at(self, ranks: np.ndarray) -> np.ndarray:
        """For the neighbours at `ranks`, the query's best product with an atom that lists them."""
        ids = self._ids.take(ranks, axis=1, mode="clip")
        sample = TrainingRows.read(self._contents, ids.ravel(), self._coder.info.partition)
        codewords = self._coder.codewords(sample).reshape(len(ids), -1)
        met = np.where(codewords >= 0, np.take_along_axis(self._products, codewords, 1), -np.inf)
        return met.reshape(*ids.shape, -1).max(axis=-1)

    def lists_needed(self, ranks: np.ndarray) -> float:
        turns = (self._products[:, None] > self._met_at(ranks)[:, :, None]).sum(axis=-1) + 1
        return float(np.quantile(turns, _COVERED))

    def margin_needed(self, ranks: np.ndarray) -> float:
        lengths, crowd = self._lengths, -1 - math.isqrt(self._coder.info.atoms)
        usual = usual_cosine(
            lengths**2 / 2 - (1 - self._scores.take(ranks[-1], axis=1, mode="clip")),
            lengths,
            lengths.clip(max=self._coder.stored.longest_row()),
            np.partition(self._products, crowd)[:, crowd],
        )
        shortfalls = usual[:, None] - self._met_at(ranks) / lengths[:, None]
        return float(np.clip(np.quantile(shortfalls, _COVERED), 0, 2))

    def shortlist(self, query: np.ndarray, probes: float, slack: float, top: int) -> Neighbours:
        contents = self._contents
        room = ATOMS_A_ROW * sum(segment.rows for segment in contents.manifest.segments)
        probe = Probe(math.ceil(probes), 0.0, 0.0, self._coder.info.atoms, slack, room, top)
        lists, rows = self._searcher.lists(contents), self._everything
        found = lists.walk(rows, lists.cells(contents, rows), probe).shortlist(contents, query)
        assert found is not None  # the probe may read every list, and keep every posting
        return found

    def slack_needed(self, ranks: np.ndarray, probes: float, blur: float) -> float:
        """How far a neighbour's estimate may trail the last hit's, for each unit of distance."""
        ids = self._ids.take(ranks, axis=1, mode="clip")
        neighbours = self._searcher.rows_of(self._contents, ids.ravel()).reshape(ids.shape)
        shortfalls = [np.zeros(1)]
        scales = np.maximum(self.blurs / blur, 1)
        cases = zip(self._queries, self._lengths, scales, neighbours, strict=True)
        for query, length, scale, wanted in cases:
            rows, estimates = self.shortlist(query, probes, _ANY_SLACK, 1)
            estimates, place = estimates / FIXED_POINT, -min(ranks[-1] + 1, len(rows))
            last = np.partition(estimates, place)[place]
            distance = math.sqrt(max(length**2 - 2 * last, 1e-12))
            shortfalls.append((last - estimates[np.isin(rows, wanted)]) / (distance * scale))
        return float(np.clip(np.quantile(np.concatenate(shortfalls), _SHORTLISTED), 0, 2))
