"""Kernels that score given rows exactly and keep the best. Every search ends here.

Rows are numbered across all segments, and `table` has a line for each CHUNK_ROWS of them.
"""

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.search.intrinsics import (
    bit_count,
    dot_rows,
    pointer,
    prefetch,
    trailing_zeros,
)
from asc_index.engine.search.whole import whole_query
from asc_index.engine.storage.rows import EVEN_ODDS, UNKNOWN
from asc_index.engine.storage.segment import CHUNK_ROWS, CHUNK_SHIFT
from asc_index.engine.ties import tie_order

IDS, COARSE, FINE, SCALES = range(4)  # the addresses in a line of the table
_LOOKAHEAD = 32
_BATCH = 256
Score = float | np.floating


@kernel()
def rows_in(bitmap: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` set bits of a uint64 bitmap."""
    rows, occupied = np.empty(count + 3, np.uint32), np.empty(len(bitmap), np.uint32)
    filled = words = np.uint64(0)
    for position in range(len(bitmap)):  # with no branch to mispredict
        occupied[words] = position
        words += np.uint64(bitmap[position] != 0)
    for index in occupied[:words]:
        word, place = bitmap[index], filled
        filled += np.uint64(bit_count(word))
        while True:  # three at a time, there or not: few words then need a second turn
            for _ in range(3):
                rows[place] = 64 * index + trailing_zeros(word)
                place += np.uint64(1)
                word &= word - np.uint64(1)
            if not word:
                break
    return rows[:count]


@kernel()
def intersect(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> tuple[np.ndarray, int]:
    """The bits that three uint64 bitmaps share, and their number."""
    common, count = np.empty_like(first), 0
    for index in range(len(common)):
        common[index] = first[index] & second[index] & third[index]
        count += bit_count(common[index])
    return common, count


@kernel()
def add_preference(bonus: np.ndarray, codes: np.ndarray, step: np.float32) -> None:
    """Add `step` for each unit by which a stored probability lies above even odds."""
    for row in range(len(bonus)):
        signed = np.float32(codes[row]) - np.float32(EVEN_ODDS)
        bonus[row] += step * (signed if codes[row] != UNKNOWN else np.float32(0))


_shuffled, _whole_query = kernel()(tie_order), kernel()(whole_query)


@kernel()
def _worse(score: Score, identifier: int, other_score: Score, other: int) -> bool:
    if score != other_score:
        return bool(score < other_score)
    return bool(_shuffled(identifier) > _shuffled(other))


@kernel()
def _replace_worst(
    scores: np.ndarray, ids: np.ndarray, size: int, score: Score, identifier: int
) -> None:
    """Sift an entry down from the root of a heap that has its worst there."""
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and _worse(
            scores[child + 1], ids[child + 1], scores[child], ids[child]
        ):
            child += 1
        if not _worse(scores[child], ids[child], score, identifier):
            break
        scores[parent], ids[parent] = scores[child], ids[child]
        parent = child
    scores[parent], ids[parent] = score, identifier


@kernel()
def vectors_at(table: np.ndarray, rows: np.ndarray, width: int) -> np.ndarray:
    """What `rows.decode_vectors` gives, read in place."""
    vectors = np.empty((len(rows), width), np.float32)
    for place in range(len(rows)):
        chunk, within = rows[place] >> CHUNK_SHIFT, rows[place] & (CHUNK_ROWS - 1)
        coarse = pointer(table[chunk, COARSE] + within * width, np.int8)
        fine = pointer(table[chunk, FINE] + within * width, np.int8)
        scale = pointer(table[chunk, SCALES], np.float32)[within]
        for axis in range(width):
            vectors[place, axis] = np.float32(256 * coarse[axis] + fine[axis]) * scale
    return vectors


@kernel(fastmath=True)
def products_at(table: np.ndarray, rows: np.ndarray, width: int, queries: np.ndarray) -> np.ndarray:
    """The product of each row's vector with each of the queries."""
    products = np.empty((len(rows), len(queries)), np.float32)
    for place in range(len(rows)):
        chunk, within = rows[place] >> CHUNK_SHIFT, rows[place] & (CHUNK_ROWS - 1)
        coarse = pointer(table[chunk, COARSE] + within * width, np.int8)
        fine = pointer(table[chunk, FINE] + within * width, np.int8)
        for number in range(len(queries)):
            total, query = np.float32(0), queries[number]
            for axis in range(len(query)):
                total += (
                    np.float32(256) * np.float32(coarse[axis]) + np.float32(fine[axis])
                ) * query[axis]
            products[place, number] = total * pointer(table[chunk, SCALES], np.float32)[within]
    return products


@kernel()
def _blank_heap(size: int) -> tuple[np.ndarray, np.ndarray]:
    scores, ids = np.empty(size, np.float32), np.empty(size, np.int64)
    for index in range(size):
        scores[index], ids[index] = -np.inf, 0
    return scores, ids


@kernel()
def _in_order(scores: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A heap's ids and scores, best first."""
    for size in range(len(ids) - 1, 0, -1):
        score, identifier = scores[size], ids[size]
        scores[size], ids[size] = scores[0], ids[0]
        _replace_worst(scores, ids, size, score, identifier)
    return ids, scores


@kernel()
def highest_rows(
    table: np.ndarray, rows: np.ndarray, values: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and values of the `top` highest of `rows`. No `values` stand for all zeros."""
    scores, ids = _blank_heap(min(top, len(rows)))
    floor, floor_tie = np.float32(-np.inf), np.uint64(0)
    for row in rows:
        value = values[row] if len(values) else np.float32(0)
        if value >= floor:
            identifier = pointer(table[row >> CHUNK_SHIFT, IDS], np.int64)[row & (CHUNK_ROWS - 1)]
            if value > floor or _shuffled(identifier) < floor_tie:  # labels tie by the thousand
                _replace_worst(scores, ids, len(ids), value, identifier)
                floor, floor_tie = scores[0], _shuffled(ids[0])
    return _in_order(scores, ids)


@kernel(inline="always")
def _place(table: np.ndarray, row: np.uint32, part: int, size: int) -> int:
    """The address of a row's `size` bytes in one part of its chunk."""
    return table[np.uint32(row >> CHUNK_SHIFT), part] + (row & (CHUNK_ROWS - 1)) * size


@kernel(inline="always")
def _coarse_row(
    table: np.ndarray, rows: np.ndarray, place: int, width: int, scales: np.ndarray
) -> int:
    """Note a row's scale, and give its coarse plane's address. The last row pads the others."""
    row = rows[np.uint64(min(place, len(rows) - 1))]
    scales[np.uint64(place)] = pointer(_place(table, row, SCALES, 4), np.float32)[0]
    return _place(table, row, COARSE, width)


@kernel()
def _coarse_products(
    table: np.ndarray, rows: np.ndarray, whole: np.ndarray, products: np.ndarray, scales: np.ndarray
) -> None:
    """For as many of `rows` as `products` has room for. No branch depends on a result."""
    width, count = len(whole), min(len(products), len(rows))
    is_dense = 0 < rows[count - 1] - np.int64(rows[0]) < 2 * count  # then the processor fetches
    for first in range(0, count, 4):
        for place in range(first + _LOOKAHEAD, first + _LOOKAHEAD + 4 * (not is_dense)):
            ahead = rows[np.uint64(min(place, len(rows) - 1))]
            prefetch(_place(table, ahead, SCALES, 4), 1)
            prefetch(_place(table, ahead, COARSE, width), width)
        four = (
            _coarse_row(table, rows, first, width, scales),
            _coarse_row(table, rows, first + 1, width, scales),
            _coarse_row(table, rows, first + 2, width, scales),
            _coarse_row(table, rows, first + 3, width, scales),
        )
        dot_rows(four, whole, products, first)


@kernel()
def best_rows(
    table: np.ndarray, rows: np.ndarray, query: np.ndarray, bonus: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and scores of the `top` best of `rows`, by cosine with `query` plus `bonus[row]`.

    `bonus` may be empty. Products are summed as integers, so that a score never depends on the
    machine or on where its row is stored. The coarse plane bounds a score, and the fine one is
    read only for rows whose highest bound reaches the `top`-th lowest.
    """
    width = (len(query) + 31) // 32 * 32
    for row in rows[:_LOOKAHEAD]:
        prefetch(_place(table, row, COARSE, width), width)
    whole, unit, slack = _whole_query(query)

    top = min(top, len(rows))
    lowest, no_ids = _blank_heap(top)
    products, scales = np.empty(_BATCH, np.int32), np.empty(_BATCH, np.float32)
    bounds = np.empty(_BATCH, np.float32)
    contenders, highest = np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32)
    count = 0
    for first in range(0, len(rows), _BATCH):
        batch = rows[first : first + _BATCH]
        _coarse_products(table, rows[first:], whole, products, scales)
        for i in range(len(batch)):
            own = bonus[batch[i]] if len(bonus) else np.float32(0)
            bounds[i] = (256.0 * products[i] + slack) * (scales[i] * unit) + own
        for i in range(len(batch)):
            if bounds[i] >= lowest[0]:
                own = bonus[batch[i]] if len(bonus) else np.float32(0)
                low = np.float32(min((256.0 * products[i] - slack) * (scales[i] * unit), 1) + own)
                if low > lowest[0]:
                    _replace_worst(lowest, no_ids, top, low, 0)
                contenders[count], highest[count] = batch[i], bounds[i]
                count += 1

    finalists = 0
    for i in range(count):
        contenders[finalists] = contenders[i]
        finalists += highest[i] >= lowest[0]
    for row in contenders[: min(finalists, _BATCH)]:
        prefetch(_place(table, row, FINE, width), width)
        prefetch(_place(table, row, IDS, 8), 1)
    scores, ids = _blank_heap(top)
    for row in contenders[:finalists]:
        planes = _place(table, row, COARSE, width), _place(table, row, FINE, width)
        dot_rows(planes, whole, products, 0)
        product = 256 * products[0] + products[1]
        scale = pointer(_place(table, row, SCALES, 4), np.float32)[0] * unit
        score = np.float32(min(product * scale, 1.0) + (bonus[row] if len(bonus) else 0.0))
        identifier = pointer(_place(table, row, IDS, 8), np.int64)[0]
        if _worse(scores[0], ids[0], score, identifier):
            _replace_worst(scores, ids, top, score, identifier)
    return _in_order(scores, ids)
