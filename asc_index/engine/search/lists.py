"""The inverted lists of one commit, across its segments, as the probing kernels need them."""

from typing import Any, NamedTuple

import numpy as np

from asc_index.engine.search.probe import (
    ADDRESS,
    NEEDS_PIECES,
    TOO_COSTLY,
    WANTED,
    prepare_query,
    walk_lists,
)
from asc_index.engine.search.rowspace import RowSpace, Selection, pack_bits
from asc_index.engine.search.scores import rows_in
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.manifest import DictionaryInfo
from asc_index.engine.storage.postings import PIECE_POSTINGS, list_starts, piece_count, read_piece


class Probe(NamedTuple):
    """How far to look: see `walk_lists`."""

    probes: int
    margin: float
    effort: float
    limit: int
    slack: float
    room: int
    top: int


class InvertedLists:
    def __init__(self, space: RowSpace, contents: Contents, info: DictionaryInfo) -> None:
        self._info = info
        self.dictionary = StoredDictionary.load(contents.records, info, contents.spec.dim)
        self._longest = self.dictionary.longest_row()
        starts = []
        pieces: list[tuple[int, int, int, int]] = []
        self._origins: list[tuple[int, int]] = []  # each piece's segment, and its number there
        self._views: dict[int, np.ndarray] = {}
        uncoded = np.zeros(space.extent, bool)
        for position, (segment, span) in enumerate(space.segments(contents)):
            if not segment.info.dictionary:
                uncoded[span] = True
                continue
            starts.append(
                list_starts(segment, info).astype(np.int64) + len(pieces) * PIECE_POSTINGS
            )
            for piece in range(piece_count(segment.info.postings)):
                pieces.append((0, span.start, segment.info.rows, 0))
                self._origins.append((position, piece))
        self._starts = np.array(starts, np.int64).reshape(-1, info.atoms + 1).T.copy()
        self._pieces = np.array(pieces, np.int64).reshape(-1, 4)
        self._uncoded = pack_bits(uncoded)

    def uncoded_rows(self, selection: Selection) -> np.ndarray:
        """The selected rows that no list holds yet."""
        if selection.uncoded is None:
            uncoded = Selection.of(selection.bitmap & self._uncoded)
            selection.uncoded = rows_in(uncoded.bitmap, uncoded.count)
        return selection.uncoded

    def shortlist(
        self, contents: Contents, query: np.ndarray, selection: Selection, probe: Probe
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The rows and estimates of `walk_lists`; None if a scan would cost less."""
        stored = self.dictionary
        prepared = prepare_query(
            query,
            stored.mean,
            stored.basis,
            stored.atom_groups,
            stored.atom_scales,
            stored.codebook,
            stored.bounds,
        )
        lists = stored.lengths, self._longest, self._starts, self._pieces
        arguments: tuple[Any, ...] = (selection.bitmap, self.uncoded_rows(selection), *probe)
        while True:
            status, rows, estimates = walk_lists(*prepared, *lists, *arguments)
            if status != NEEDS_PIECES:
                return None if status == TOO_COSTLY else (rows, estimates)
            self._load_wanted(contents)

    def _load_wanted(self, contents: Contents) -> None:
        segments = contents.segments()
        missing = (self._pieces[:, WANTED] != 0) & (self._pieces[:, ADDRESS] == 0)
        for index in np.flatnonzero(missing).tolist():
            position, piece = self._origins[index]
            view = self._views.setdefault(index, read_piece(segments[position], self._info, piece))
            self._pieces[index, ADDRESS] = view.ctypes.data
