"""An exact scan in plain numpy, for a process that ends before numba's start would pay."""

from dataclasses import dataclass

import numpy as np

from asc_index.engine.search.rowspace import Neighbours, RowSpace, Selection, pack_bits, unpack_bits
from asc_index.engine.search.whole import whole_query
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.segment import CHUNK_ROWS

BRIEF_BYTES = 500 << 20  # scanning so much takes about as long as numba does to start
_ROUNDING = 1e-6  # of a float32 sum, in proportion to its size


@dataclass
class Allowance:
    """How many more bytes of vectors may be scanned plainly."""

    bytes_left: int = 0

    def spend(self, size: int) -> bool:
        self.bytes_left -= size
        return self.bytes_left > 0


def scan_plainly(
    space: RowSpace,
    contents: Contents,
    query: np.ndarray,
    top: int,
    selection: Selection,
    bonus: np.ndarray,
) -> Neighbours:
    """The same hits and scores as `best_rows` gives."""
    whole, unit, slack = whole_query(query)
    bonus = bonus if len(bonus) else np.zeros(space.extent, np.float32)
    flags = unpack_bits(selection.bitmap)
    if top < selection.count:
        flags = _contenders(space, contents, whole * unit, slack * unit, top, flags, bonus)
    scores = np.zeros(space.extent, np.float32)
    for segment, span in space.segments(contents):
        rows = np.flatnonzero(flags[span])
        for some in np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS)):
            coarse, fine, scales = segment.vectors(some)
            products = (256.0 * coarse + fine) @ whole.astype(np.float64)  # whole, so exact
            cosines = np.minimum(products * (scales.astype(np.float64) * unit), 1)
            scores[span][some] = cosines + bonus[span][some]
    return space.highest(contents, scores, top, Selection.of(pack_bits(flags)))


def _contenders(
    space: RowSpace,
    contents: Contents,
    query: np.ndarray,
    slack: float,
    top: int,
    flags: np.ndarray,
    bonus: np.ndarray,
) -> np.ndarray:
    """Those of the flagged rows that their coarse planes do not rule out."""
    query = (256 * query).astype(np.float32)
    products, scales = np.zeros((2, space.extent), np.float32)
    for segment, span in space.segments(contents):
        for chunk, first in enumerate(range(span.start, span.stop, CHUNK_ROWS)):
            part = slice(first, min(first + CHUNK_ROWS, span.stop))
            if flags[part].any():
                coarse, _, scales[part] = segment.vector_chunk(chunk)
                products[part] = coarse.astype(np.float32) @ query
    rough = np.minimum(products * scales, 1) + bonus
    last = np.partition(rough[flags], -top)[-top]
    return flags & (rough >= last - 2 * slack * scales.max() - _ROUNDING * (1 + abs(last)))
