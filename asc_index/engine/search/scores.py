"""Kernels that score given rows exactly and keep the best. Every search ends here.

Rows are numbered across all segments, and `table` has a line for each CHUNK_ROWS of them.
"""

from typing import Any

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.search.intrinsics import (
    bit_count,
    dot_bytes,
    pointer,
    prefetch,
    trailing_zeros,
)
from asc_index.engine.storage.rows import EVEN_ODDS, UNKNOWN
from asc_index.engine.storage.segment import CHUNK_ROWS, CHUNK_SHIFT
from asc_index.engine.ties import tie_order

IDS, COARSE, FINE, SCALES = range(4)  # the addresses in a line of the table
_LOOKAHEAD = 16


@kernel()
def rows_in(bitmap: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` set bits of a uint64 bitmap."""
    rows = np.empty(count + 3, np.uint32)
    filled = np.uint64(0)
    for index in range(len(bitmap)):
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


_shuffled = kernel()(tie_order)


@kernel()
def _worse(score: float, identifier: int, other_score: float, other: int) -> bool:
    if score != other_score:
        return score < other_score
    return bool(_shuffled(identifier) > _shuffled(other))


@kernel()
def _replace_worst(
    scores: np.ndarray, ids: np.ndarray, size: int, score: float, identifier: int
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


@kernel(inline="always")
def _fetch(table: np.ndarray, row: int, width: int, planes: int) -> None:
    chunk, within = row >> CHUNK_SHIFT, row & (CHUNK_ROWS - 1)
    prefetch(table[chunk, SCALES] + 4 * within, 4)
    prefetch(table[chunk, COARSE] + within * width, width)
    if planes > 1:
        prefetch(table[chunk, FINE] + within * width, width)


@kernel(inline="always")
def _next_contender(
    table: np.ndarray,
    rows: np.ndarray,
    start: int,
    whole: np.ndarray,
    unit: float,
    slack: float,
    bonus: np.ndarray,
    floor: float,
    floor_tie: int,
    planes_ahead: int,
) -> tuple[int, int]:
    """The next place in `rows` whose score may reach `floor`, and its coarse product."""
    width, chunk, coarse, scales = len(whole), -1, 0, 0
    for place in range(np.uint64(start), np.uint64(len(rows))):
        row = int(np.int64(rows[place]))
        own = bonus[rows[place]] if len(bonus) else np.float32(0)
        if not width:
            ids = pointer(table[row >> CHUNK_SHIFT, IDS], np.int64)
            # Labels of 0 and 1 tie by the thousand, so ties are settled in this tight loop.
            if own > floor or (own == floor and _shuffled(ids[row & (CHUNK_ROWS - 1)]) < floor_tie):
                return int(np.int64(place)), 0
            continue
        if planes_ahead and np.int64(place) + _LOOKAHEAD < len(rows):
            _fetch(table, rows[place + np.uint64(_LOOKAHEAD)], width, planes_ahead)
        if row >> CHUNK_SHIFT != chunk:
            chunk = row >> CHUNK_SHIFT
            coarse, scales = table[chunk, COARSE], table[chunk, SCALES]
        within = row & (CHUNK_ROWS - 1)
        product = 256 * dot_bytes(coarse + within * width, whole)
        scale = pointer(scales, np.float32)[within] * unit
        if np.float32((product + slack) * scale + own) >= floor:
            return int(np.int64(place)), product
    return len(rows), 0


@kernel()
def best_rows(
    table: np.ndarray, rows: np.ndarray, query: np.ndarray, bonus: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and scores of the `top` best of `rows`, by cosine with `query` plus `bonus[row]`.

    Either of `query` and `bonus` may be empty. Products are summed as integers, so that a score
    never depends on the machine or on where its row is stored. A row's fine plane is read only
    if the most that it could add would lift the row into the result.
    """
    width = (len(query) + 31) // 32 * 32
    whole = np.zeros(width, np.int16)
    largest = magnitude = energy = 0.0
    for value in query:
        largest = max(largest, abs(value))
        magnitude += abs(value)
    gain = min(32767 / largest, 1.6e7 / magnitude)  # 128 times the second still fits 32 bits
    for index in range(len(query)):
        whole[index] = np.rint(query[index] * gain)
        energy += float(whole[index]) ** 2
    unit, slack = 1 / np.sqrt(energy), 128 * (magnitude * gain + width)

    top = min(top, len(rows))
    scores, ids = np.empty(top, np.float32), np.empty(top, np.int64)
    for index in range(top):
        scores[index], ids[index] = -np.inf, 0
    # The processor fetches dense rows ahead by itself. Most of a short list needs both planes.
    dense = 2 * len(rows) > CHUNK_ROWS * len(table)
    planes_ahead = 0 if dense or not width else 2 if len(rows) < 16 * top else 1
    for place in range(min(_LOOKAHEAD, len(rows)) if planes_ahead else 0):
        _fetch(table, rows[place], width, planes_ahead)
    place = -1
    while top:
        place, product = _next_contender(
            table,
            rows,
            place + 1,
            whole,
            unit,
            slack,
            bonus,
            scores[0],
            _shuffled(ids[0]),
            planes_ahead,
        )
        if place == len(rows):
            break
        chunk, within = rows[place] >> CHUNK_SHIFT, rows[place] & (CHUNK_ROWS - 1)
        score: Any = bonus[rows[place]] if len(bonus) else np.float32(0)
        if width:
            product += dot_bytes(table[chunk, FINE] + within * width, whole)
            scale = pointer(table[chunk, SCALES], np.float32)[within] * unit
            score = np.float32(min(product * scale, 1.0) + score)
        if score >= scores[0]:
            identifier = pointer(table[chunk, IDS], np.int64)[within]
            if _worse(scores[0], ids[0], score, identifier):
                _replace_worst(scores, ids, top, score, identifier)
    for size in range(top - 1, 0, -1):
        score, identifier = scores[size], ids[size]
        scores[size], ids[size] = scores[0], ids[0]
        _replace_worst(scores, ids, size, score, identifier)
    return ids, scores
