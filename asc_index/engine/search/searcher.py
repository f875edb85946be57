"""The three kinds of search over one commit."""

import numpy as np

from asc_index.engine.search.gathered import GatheredRows
from asc_index.engine.search.lists import InvertedLists, Probe
from asc_index.engine.search.overlap import add_overlap
from asc_index.engine.search.planner import plan_probe
from asc_index.engine.search.rowspace import NO_VALUES, RowSpace, Selection, pack_bits, unpack_bits
from asc_index.engine.search.scores import best_rows
from asc_index.engine.spec import CodewordQuery
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.rows import checked_codewords
from asc_index.engine.storage.segment import CHUNK_ROWS, PIECE_SHIFT
from asc_index.errors import InputError

Hits = tuple[np.ndarray, np.ndarray]


_DEPTH_WITH_WEIGHTS = 4
_KEPT_PLANS = 64
_SCANS_BEFORE_GATHERING = 64  # which cost about as much as the gathering
_GATHERED_SHARE = 1 / 8
_GATHERED_BYTES = 12 << 20
_ALL_GATHERED_BYTES = 48 << 20


class Searcher(RowSpace):
    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self._lists: InvertedLists | None = None
        self._gathered: dict[Selection, GatheredRows] = {}
        self._word_lists: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def lists(self, contents: Contents) -> InvertedLists:
        if self._lists is None:
            assert self.manifest.dictionary is not None
            self._lists = InvertedLists(self, contents, self.manifest.dictionary)
        return self._lists

    def nearest(
        self,
        contents: Contents,
        query: np.ndarray,
        top: int,
        selection: Selection,
        bonus: np.ndarray,
        effort: float,
        plan: str | None,
    ) -> Hits:
        """The best by cosine plus `bonus`, by the cheapest plan unless `plan` names one."""
        if plan in ("scan", "bitmap") or (plan is None and self.manifest.dictionary is None):
            return self.scan(contents, query, top, selection, bonus)
        depth = top * _DEPTH_WITH_WEIGHTS if len(bonus) else top
        probe = self._plan(selection, depth, effort, plan == "probe")
        found = self.lists(contents).shortlist(contents, query, selection, probe) if probe else None
        if found is None or len(found[0]) < min(depth, selection.count):
            return self.scan(contents, query, top, selection, bonus)
        rows = found[0]
        self.load_vectors(contents, rows)
        hits = best_rows(self.table, rows, query, bonus, top)
        if not len(bonus):
            return hits
        # Other rows are further than the `depth` nearest, so only a high bonus can lift them.
        cosine = best_rows(self.table, rows, query, NO_VALUES, depth)[1][-1]
        rivals = bonus >= hits[1][-1] - cosine
        rivals[rows] = True
        selection = Selection.of(selection.bitmap & pack_bits(rivals))
        return self.scan(contents, query, top, selection, bonus)

    def _plan(self, selection: Selection, top: int, effort: float, forced: bool) -> Probe | None:
        try:
            return selection.plans[top, effort, forced]
        except KeyError:
            probe = plan_probe(self.manifest, selection.count, top, effort, forced)
        if forced and probe is None and selection.count:
            raise InputError("this index has no dictionary yet, so it cannot be probed")
        if len(selection.plans) < _KEPT_PLANS:
            selection.plans[top, effort, forced] = probe
        return probe

    def scan(
        self,
        contents: Contents,
        query: np.ndarray,
        top: int,
        selection: Selection,
        bonus: np.ndarray,
    ) -> Hits:
        if gathered := self._gathered.get(selection):
            return gathered.best(query, bonus, top)
        rows = selection.rows()
        if not selection.scans:
            self.load_vectors(contents, rows)
        selection.scans += 1
        scattered = CHUNK_ROWS < len(rows) < self.extent * _GATHERED_SHARE
        row_bytes = 2 * self.manifest.spec.width
        small = row_bytes * len(rows) < _GATHERED_BYTES
        if selection.scans % _SCANS_BEFORE_GATHERING == 0 and scattered and small:
            kept = [*self._gathered.items(), (selection, GatheredRows(self, contents, rows))]
            while row_bytes * sum(each.count for each, _ in kept) > _ALL_GATHERED_BYTES:
                del kept[0]
            self._gathered = dict(kept)
        return best_rows(self.table, rows, query, bonus, top)

    def highest(
        self, contents: Contents, scores: np.ndarray, top: int, selection: Selection
    ) -> Hits:
        self.load_ids(contents)
        sample = Selection.of(selection.bitmap[: len(selection.bitmap) // 64])
        if len(scores) and sample.count > 8 * top:  # its last hit rules out most other rows
            floor = best_rows(self.table, sample.rows(), NO_VALUES, scores, top)[1][-1]
            selection = Selection.of(selection.bitmap & pack_bits(scores >= floor))
        return best_rows(self.table, selection.rows(), NO_VALUES, scores, top)

    def overlap(self, contents: Contents, query: CodewordQuery) -> np.ndarray:
        """For every row, the weight of the codewords that it shares with `query`."""
        words = checked_codewords(query.words, self.manifest.spec, "the query")
        weights = np.array(query.word_weights, np.float32)
        if weights.shape != words.shape or not np.isfinite(weights).all():
            raise InputError("a query needs one finite weight for each of its codewords")
        scores = np.zeros(self.extent, np.float32)
        for segment, span in self.segments(contents):
            if span.start not in self._word_lists:
                addresses = np.zeros(segment.piece_count + 1, np.int64)
                self._word_lists[span.start] = segment.buckets(), addresses
            buckets, pieces = self._word_lists[span.start]
            shift = segment.bucket_shift
            starts, stops = buckets.take(words >> shift), buckets[1:].take(words >> shift)
            if not pieces[:-1].all():
                edges = np.zeros(len(pieces) + 1, np.int64)
                np.add.at(edges, starts >> PIECE_SHIFT, 1)
                np.add.at(edges, (stops >> PIECE_SHIFT) + 1, -1)
                for piece in np.flatnonzero(
                    (edges.cumsum()[:-2] > 0) & (pieces[:-1] == 0)
                ).tolist():
                    entries = segment.word_piece("entries", piece)
                    pieces[piece] = self.pin(("entries", span.start, piece), entries)
            add_overlap(scores[span], pieces, starts, stops, words & ((1 << shift) - 1), weights)
        if query.max_hamming is not None and query.max_hamming < len(query.signature):
            distances = np.zeros(self.extent, np.uint16)
            for name, value in query.signature.items():
                distances += unpack_bits(self.attribute_bitmap(contents, name, not value))
            scores[distances > query.max_hamming] = 0
        return scores
