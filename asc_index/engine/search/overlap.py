"""Kernels that sum the weights of a query's codewords: over bitmaps, or over inverted lists.

Scores are float64, in which sums of float32 weights seldom round, so both give the same.
"""

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.search.intrinsics import count_sixteen, pointer, prefetch
from asc_index.engine.storage.segment import CHUNK_ROWS, PIECE_SHIFT, PIECE_WORDS

_LOOKAHEAD = 4
_FETCHED_ENTRIES = 1024  # in a longer list, the processor's own prefetching takes over


def group_words(
    words: np.ndarray, weights: np.ndarray, blank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The words of each distinct weight, padded with `blank` to sixteens; the bounds; the weights.

    Words of one weight need only be counted, and a query seldom has more than a few weights.
    """
    order = np.lexsort((words, weights))
    distinct, firsts, sizes = np.unique(weights[order], return_index=True, return_counts=True)
    bounds = np.cumsum([0, *(sizes + -sizes % 16)])
    grouped = np.full(bounds[-1] + 16, blank, np.int64)
    grouped[np.arange(len(words)) + np.repeat(bounds[:-1] - firsts, sizes)] = words[order]
    return grouped, bounds, distinct.astype(np.float64)


@kernel()
def add_tile_overlap(
    scores: np.ndarray, tile: int, words: np.ndarray, bounds: np.ndarray, weights: np.ndarray
) -> None:
    """Score the rows of the tile at address `tile`, for the result of `group_words`."""
    lanes = (len(scores) + 63) // 64
    planes = np.empty((64, CHUNK_ROWS // 64), np.uint64)  # plane p has bit p of each row's count
    counts = np.empty(64, np.uint64)
    for group in range(len(weights)):
        depth = 5
        while (bounds[group + 1] - bounds[group]) >> depth:
            depth += 1
        planes[:depth] = 0
        for first in range(bounds[group], bounds[group + 1], 16):
            count_sixteen(planes, depth, tile, 8 * lanes, words, first)
        for lane in range(lanes):
            counts[:] = 0
            for plane in range(depth):
                bits = planes[plane, lane]
                for row in range(64 if bits else 0):
                    counts[row] |= (bits >> np.uint64(row) & np.uint64(1)) << np.uint64(plane)
            own = scores[64 * lane : 64 * lane + 64]
            for row in range(len(own)):
                own[row] += weights[group] * np.int32(counts[row])


@kernel()
def add_list_overlap(
    scores: np.ndarray,
    pieces: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    low_bits: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add each word's weight to the rows that have it among entries `starts` to `stops`."""
    for word in range(len(starts)):
        if word + _LOOKAHEAD < len(starts):
            ahead = np.int64(starts[word + _LOOKAHEAD])
            length = min(int(stops[word + _LOOKAHEAD] - ahead), _FETCHED_ENTRIES)
            prefetch(pieces[ahead >> PIECE_SHIFT] + 4 * (ahead & (PIECE_WORDS - 1)), 4 * length)
        wanted, weight = np.int64(low_bits[word]) << 16, weights[word]
        position, stop = np.int64(starts[word]), np.int64(stops[word])
        while position < stop:
            entries = pointer(pieces[position >> PIECE_SHIFT], np.uint32)
            first = position & (PIECE_WORDS - 1)
            count = min(stop - position, PIECE_WORDS - first)
            for index in range(first, first + count):
                row = np.uint64(entries[index] ^ wanted)  # past all rows for another word
                if row < np.uint64(len(scores)):
                    scores[row] += weight
            position += count
