"""The compiled searches over one commit, which read its arrays in place."""

import functools

import numpy as np

from asc_index.engine.search.lists import InvertedLists, Walk
from asc_index.engine.search.overlap import add_list_overlap, add_tile_overlap, group_words
from asc_index.engine.search.planner import plan_probe, rows_always_scanned
from asc_index.engine.search.rowspace import (
    NO_VALUES,
    Neighbours,
    RowSpace,
    Selection,
    pack_bits,
    unpack_bits,
)
from asc_index.engine.search.scores import (
    COARSE,
    IDS,
    add_preference,
    best_rows,
    highest_rows,
    intersect,
    products_at,
    rows_in,
    vectors_at,
)
from asc_index.engine.spec import CodewordQuery
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.rows import checked_codewords
from asc_index.engine.storage.segment import CHUNK_ROWS, CHUNK_SHIFT, PIECE_SHIFT, Segment, slices
from asc_index.errors import InputError, NotFoundError

_DEPTH_WITH_WEIGHTS = 4
_KEPT_PLANS = 32
_KEPT_ROW_LIST = 1 << 18


class Searcher(RowSpace):
    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self.table = np.zeros((self.extent >> CHUNK_SHIFT, 4), np.int64)
        self._loaded = np.zeros(len(self.table), bool)
        self._few_rows = rows_always_scanned(manifest)
        self._plan = functools.lru_cache(_KEPT_PLANS)(functools.partial(plan_probe, manifest))
        self._all_loaded = self._ids_loaded = False
        self._arrays: dict[object, np.ndarray] = {}
        self._lists: InvertedLists | None = None
        self._side: Searcher | None = None
        self._word_lists: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def pin(self, key: object, array: np.ndarray) -> int:
        """The address of `array`, which may be a copy that nothing else keeps alive."""
        return int(self._arrays.setdefault(key, array).ctypes.data)

    def load_ids(self, contents: Contents) -> None:
        if not self._ids_loaded:
            for segment, span in self.segments(contents):
                address = self.pin(("ids", span.start), segment.ids())
                offsets = 8 * np.arange(0, segment.info.rows, CHUNK_ROWS)
                self.table[span.start >> CHUNK_SHIFT :, IDS][: len(offsets)] = address + offsets
            self._ids_loaded = True

    def load_vectors(self, contents: Contents, rows: np.ndarray) -> None:
        """Find and verify the chunks that hold `rows`."""
        if self._all_loaded:
            return
        self.load_ids(contents)
        chunks = rows >> CHUNK_SHIFT
        loaded = self._loaded.take(chunks)
        if loaded.all():
            return
        segments, firsts = contents.segments(), self.bases >> CHUNK_SHIFT
        for chunk in np.flatnonzero(np.bincount(chunks[~loaded])).tolist():
            owner = firsts.searchsorted(chunk, "right") - 1
            planes = segments[owner].vector_chunk(chunk - int(firsts[owner]))
            self.table[chunk, COARSE:] = [self.pin((chunk, i), planes[i]) for i in range(3)]
            self._loaded[chunk] = True
        self._all_loaded = bool(self._loaded.all())

    def loaded_rows(self, contents: Contents, selection: Selection) -> np.ndarray:
        rows = selection.rows
        if rows is None:
            rows = rows_in(selection.bitmap, selection.count)
            self.load_vectors(contents, rows)
            if selection.count <= _KEPT_ROW_LIST:
                selection.rows = rows
        return rows

    def vectors(self, contents: Contents, ids: np.ndarray) -> np.ndarray:
        rows = self.rows_of(contents, ids)
        if (rows < 0).any():
            raise NotFoundError(f"the id {ids[np.argmin(rows)]} is not in the index")
        self.load_vectors(contents, rows)
        return vectors_at(self.table, rows, self.manifest.spec.width)

    def _intersect(self, bitmaps: list[np.ndarray]) -> tuple[np.ndarray, int]:
        while len(bitmaps) > 3:
            bitmaps = [intersect(*bitmaps[:3])[0], *bitmaps[3:]]
        return intersect(bitmaps[0], bitmaps[len(bitmaps) // 2], bitmaps[-1])

    def _add_preference(self, bonus: np.ndarray, codes: np.ndarray, step: np.float32) -> None:
        add_preference(bonus, codes, step)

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
    ) -> Neighbours:
        """The best by cosine plus `bonus`, by the cheapest plan unless `plan` names one."""
        if plan in ("scan", "bitmap") or (plan is None and selection.count <= self._few_rows):
            return self.scan(contents, query, top, selection, bonus)
        depth = top * _DEPTH_WITH_WEIGHTS if len(bonus) else top
        options, walk = selection.walk
        if options != (depth, effort, plan):
            walk = self._walk(contents, selection, depth, effort, plan == "probe")
            selection.walk = (depth, effort, plan), walk
        is_direct = self._all_loaded and not len(bonus)
        if walk and is_direct:
            found = walk.best(contents, query, self.table, top)
        else:
            found = walk.shortlist(contents, query) if walk else None
        if found is None or len(found[0]) < min(depth, selection.count):
            return self.scan(contents, query, top, selection, bonus)
        if is_direct:
            return found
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

    def _walk(
        self, contents: Contents, selection: Selection, top: int, effort: float, forced: bool
    ) -> Walk | None:
        """How to probe; None if a scan is the better plan."""
        if self.manifest.dictionary:
            lists = self.lists(contents)
            cells = lists.cells(contents, selection)
            # Rounded up to five bits, so that filters of about one size share a plan.
            spare = max(selection.count.bit_length() - 5, 0)
            selected = -(-selection.count >> spare) << spare
            if probe := self._plan(selected, top, effort, forced, cells.share):
                return lists.walk(selection, cells, probe)
        if forced and selection.count:
            raise InputError("this index has no dictionary yet, so it cannot be probed")
        return None

    def scan(
        self,
        contents: Contents,
        query: np.ndarray,
        top: int,
        selection: Selection,
        bonus: np.ndarray,
    ) -> Neighbours:
        return best_rows(self.table, self.loaded_rows(contents, selection), query, bonus, top)

    def side_products(self, side: Contents, queries: np.ndarray, ids: np.ndarray) -> np.ndarray:
        searcher = self._side = self._side or Searcher(side.manifest)
        rows = searcher.rows_of(side, ids)
        places = np.flatnonzero(rows >= 0)
        places = places[np.argsort(rows[places])]  # memory is read fastest in order
        searcher.load_vectors(side, rows[places])
        products = np.full((len(ids), len(queries)), np.nan, np.float32)
        queries = np.array(queries, np.float32, order="C")
        products[places] = products_at(searcher.table, rows[places], side.spec.width, queries)
        return products

    def highest(
        self, contents: Contents, scores: np.ndarray, top: int, selection: Selection
    ) -> Neighbours:
        self.load_ids(contents)

        def best(among: Selection) -> Neighbours:
            return highest_rows(self.table, rows_in(among.bitmap, among.count), scores, top)

        sample = Selection.of(selection.bitmap[: len(selection.bitmap) // 64])
        if len(scores) and sample.count > 8 * top:  # its last hit rules out most other rows
            selection = Selection.of(selection.bitmap & pack_bits(scores >= best(sample)[1][-1]))
        return best(selection)

    def overlap(self, contents: Contents, query: CodewordQuery) -> np.ndarray:
        """For every row, the weight of the codewords that it shares with `query`."""
        words = checked_codewords(query.words, self.manifest.spec, "the query")
        weights = np.array(query.word_weights, np.float32)
        if weights.shape != words.shape or not np.isfinite(weights).all():
            raise InputError("a query needs one finite weight for each of its codewords")
        scores = np.zeros(self.extent)
        groups = group_words(words, weights, self.manifest.spec.codeword_count)
        for segment, span in self.segments(contents):
            if not segment.info.bitmaps:
                self._add_list_overlap(scores[span], segment, words, weights)
                continue
            for chunk, part in enumerate(slices(segment.info.rows, CHUNK_ROWS)):
                key = ("tile", segment.info.number, chunk)
                tile = self._arrays[key] if key in self._arrays else segment.tile(chunk)
                add_tile_overlap(scores[span][part], self.pin(key, tile), *groups)
        if query.max_hamming is not None and query.max_hamming < len(query.signature):
            distances = np.zeros(self.extent, np.uint16)
            for name, value in query.signature.items():
                distances += unpack_bits(self.attribute_bitmap(contents, name, not value))
            scores[distances > query.max_hamming] = 0
        return scores.astype(np.float32)

    def _add_list_overlap(
        self, scores: np.ndarray, segment: Segment, words: np.ndarray, weights: np.ndarray
    ) -> None:
        number, shift = segment.info.number, segment.bucket_shift
        if number not in self._word_lists:
            addresses = np.zeros(segment.piece_count + 1, np.int64)
            self._word_lists[number] = segment.buckets(), addresses
        buckets, pieces = self._word_lists[number]
        starts, stops = buckets.take(words >> shift), buckets[1:].take(words >> shift)
        if not pieces[:-1].all():
            edges = np.zeros(len(pieces) + 1, np.int64)
            np.add.at(edges, starts >> PIECE_SHIFT, 1)
            np.add.at(edges, (stops >> PIECE_SHIFT) + 1, -1)
            for piece in np.flatnonzero((edges.cumsum()[:-2] > 0) & (pieces[:-1] == 0)).tolist():
                entries = segment.word_piece("entries", piece)
                pieces[piece] = self.pin(("entries", number, piece), entries)
        add_list_overlap(scores, pieces, starts, stops, words & ((1 << shift) - 1), weights)
