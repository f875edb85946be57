"""A private copy of the rows that pass a selective filter, for when it is used again and again.

Side by side, they are scanned several times as fast as in place, with the very same results.
"""

import numpy as np

from asc_index.engine.search.rowspace import RowSpace
from asc_index.engine.search.scores import best_rows
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.rows import Rows
from asc_index.engine.storage.segment import CHUNK_ROWS


class GatheredRows:
    def __init__(self, space: RowSpace, contents: Contents, rows: np.ndarray) -> None:
        self._origins = rows
        parts = []
        for segment, span in space.segments(contents):
            own = rows[rows.searchsorted(span.start) : rows.searchsorted(span.stop)]
            parts.append(segment.read(own - span.start, ()))
        self._copy = Rows.join(parts)
        planes = self._copy.ids, self._copy.coarse, self._copy.fine, self._copy.scales
        firsts = np.arange(0, len(rows), CHUNK_ROWS)
        self._table = np.stack([each.ctypes.data + firsts * each.strides[0] for each in planes], 1)
        self._rows = np.arange(len(rows), dtype=np.uint32)

    def best(self, query: np.ndarray, bonus: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        bonus = bonus.take(self._origins) if len(bonus) else bonus
        return best_rows(self._table, self._rows, query, bonus, top)
