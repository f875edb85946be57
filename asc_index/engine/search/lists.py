"""The inverted lists of one commit, across its segments, as the probing kernels need them."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from asc_index.engine.search.probe import (
    ADDRESS,
    NEEDS_PIECES,
    TOO_COSTLY,
    WANTED,
    best_in_lists,
    prepare_query,
    walk_lists,
)
from asc_index.engine.search.rowspace import Neighbours, RowSpace, Selection, pack_bits
from asc_index.engine.search.scores import rows_in
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.manifest import DictionaryInfo
from asc_index.engine.storage.postings import (
    PIECE_POSTINGS,
    cell_of,
    list_starts,
    piece_count,
    read_piece,
    row_cells,
)

_NO_ROWS, _EVERY_ROW = np.empty(0, np.uint32), np.empty(0, np.uint64)


class Probe(NamedTuple):
    """How far to look: see `walk_lists`."""

    probes: int
    margin: float
    effort: float
    limit: int
    slack: float
    room: int
    top: int


class Cells(NamedTuple):
    """The part of the lists that a filter must read."""

    spans: np.ndarray  # (atoms, runs, 2): where each run starts and stops, through all pieces
    outside: np.ndarray | None  # a bitmap of the rows that may pass, and that the runs lack
    share: float  # of all postings


class Walk(NamedTuple):
    """A probe of some rows, ready for any query. It answers None where a scan would cost less."""

    arguments: tuple[Any, ...]  # of `walk_lists`
    load_wanted: Callable[[Contents], None]

    def shortlist(self, contents: Contents, query: np.ndarray) -> Neighbours | None:
        """The rows that may be among the best, and their estimates."""
        return self._run(contents, walk_lists, query, *self.arguments)

    def best(
        self, contents: Contents, query: np.ndarray, table: np.ndarray, top: int
    ) -> Neighbours | None:
        """The ids and scores of the shortlist's best. `table` must have all of its vectors."""
        return self._run(contents, best_in_lists, query, table, top, self.arguments)

    def _run(
        self, contents: Contents, kernel: Callable[..., Any], *arguments: Any
    ) -> Neighbours | None:
        while (answer := kernel(*arguments))[0] == NEEDS_PIECES:
            self.load_wanted(contents)
        return None if answer[0] == TOO_COSTLY else answer[1:]


class InvertedLists:
    def __init__(self, space: RowSpace, contents: Contents, info: DictionaryInfo) -> None:
        self._info, self._space = info, space
        dictionary = StoredDictionary.load(contents.records, info, contents.spec.dim)
        self._arrays, self._longest = dictionary.for_queries(), dictionary.longest_row()
        self._stored = sum(segment.rows for segment in contents.manifest.segments)
        self.usual_blur = info.calibration.blur if info.calibration else 0.0
        pieces: list[tuple[int, int, int, int]] = []
        self._origins: list[tuple[int, int]] = []  # each piece's segment, and its number there
        self._views: dict[int, np.ndarray] = {}
        self._cells: dict[tuple[bool | None, ...], Cells] = {}
        for position, (segment, span) in enumerate(space.segments(contents)):
            for piece in range(piece_count(segment.info.postings)):
                pieces.append((0, span.start, segment.info.rows, 0))
                self._origins.append((position, piece))
        self._pieces = np.array(pieces, np.int64).reshape(-1, 4)

    def cells(self, contents: Contents, selection: Selection) -> Cells:
        wanted = (*map(selection.require.get, self._info.partition),)
        if wanted not in self._cells:
            self._cells[wanted] = self._find_cells(contents, wanted)
        return self._cells[wanted]

    def _find_cells(self, contents: Contents, wanted: tuple[bool | None, ...]) -> Cells:
        choices = [(False, True) if each is None else (each,) for each in wanted]
        read = np.zeros(1 << len(wanted), bool)
        read[cell_of(np.array([*itertools.product(*choices)], bool))] = True
        outside, runs, first = np.ones(self._space.extent, bool), [], 0
        for segment, span in self._space.segments(contents):
            if segment.info.dictionary:
                count = segment.info.cells
                own = read if count > 1 else np.ones(1, bool)
                outside[span] = ~own.take(row_cells(segment))
                edges = np.flatnonzero(np.diff(own, prepend=False, append=False))
                places = np.arange(self._info.atoms)[:, None] * count + edges
                runs.append(list_starts(segment, self._info)[places].astype(np.int64) + first)
                first += piece_count(segment.info.postings) * PIECE_POSTINGS
        spans = np.hstack([np.empty((self._info.atoms, 0), np.int64), *runs])
        spans = np.ascontiguousarray(spans).reshape(self._info.atoms, -1, 2)
        require = {n: v for n, v in zip(self._info.partition, wanted, strict=True) if v is not None}
        bitmap = pack_bits(outside) & self._space.select(contents, require).bitmap
        total = sum(segment.postings for segment in contents.manifest.segments)
        share = float(np.diff(spans).sum() / max(total, 1))
        return Cells(spans, bitmap if bitmap.any() else None, share)

    def blur(self, query: np.ndarray) -> float:
        return prepare_query(query, *self._arrays)[-1]

    def walk(self, selection: Selection, cells: Cells, probe: Probe) -> Walk:
        unlisted = _NO_ROWS  # the selected rows that the cells lack
        if cells.outside is not None:
            outside = Selection.of(selection.bitmap & cells.outside)
            unlisted = rows_in(outside.bitmap, outside.count)
        allowed = _EVERY_ROW if selection.count == self._stored else selection.bitmap
        lists = self._arrays, self._longest, self.usual_blur, cells.spans, self._pieces
        return Walk((*lists, allowed, unlisted, *probe), self._load_wanted)

    def _load_wanted(self, contents: Contents) -> None:
        segments = contents.segments()
        missing = (self._pieces[:, WANTED] != 0) & (self._pieces[:, ADDRESS] == 0)
        for index in np.flatnonzero(missing).tolist():
            position, piece = self._origins[index]
            view = self._views.setdefault(index, read_piece(segments[position], self._info, piece))
            self._pieces[index, ADDRESS] = view.ctypes.data
