"""Kernels that lay out a segment's codewords: as bitmaps or as inverted lists.

Row r has `words[starts[r] : starts[r + 1]]`. A tile holds, for each codeword, a bit for each of
some rows. In lists, codewords that differ only in their low `shift` bits share a bucket, which
keeps the table of buckets small; an entry holds those bits above its row's 16.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from asc_index.compiled import kernel

trailing_zeros: Any = numbers.trailing_zeros
_WORDS_AT_ONCE = 2048  # their bitmaps stay in the cache


@kernel()
def fill_tile(tile: np.ndarray, words: np.ndarray, starts: np.ndarray) -> None:
    """Set the bits of a blank tile, (codewords, lanes) uint64."""
    places = starts[:-1].copy()
    for limit in range(_WORDS_AT_ONCE, len(tile) + _WORDS_AT_ONCE, _WORDS_AT_ONCE):
        for row in range(len(places)):
            place, bit = places[row], np.uint64(1) << np.uint64(row & 63)
            while place < starts[row + 1] and words[place] < limit:
                tile[words[place], row >> 6] |= bit
                place += 1
            places[row] = place


@kernel()
def read_tile(tile: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, bool]:
    """The words of the rows that `starts` leaves room for, and whether they filled just that."""
    words, places = np.zeros(starts[-1], np.uint32), starts[:-1].copy()
    wanted, fits = np.zeros(tile.shape[1], np.uint64), True
    for row in range(len(places)):
        wanted[row >> 6] |= np.uint64(starts[row] < starts[row + 1]) << np.uint64(row & 63)
    lanes = np.flatnonzero(wanted)
    for first in range(0, len(tile), _WORDS_AT_ONCE):
        for lane in lanes:
            for word in range(first, min(first + _WORDS_AT_ONCE, len(tile))):
                bits = tile[word, lane] & wanted[lane]
                while bits:
                    row = int(64 * lane + np.int64(trailing_zeros(bits)))
                    bits &= bits - np.uint64(1)
                    if places[row] < starts[row + 1]:
                        words[places[row]] = word
                    places[row] += 1
    for row in range(len(places)):
        fits &= places[row] == starts[row + 1]
    return words, fits


@kernel()
def invert_codewords(
    words: np.ndarray, starts: np.ndarray, shift: int, bucket_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each bucket starts, and the entries."""
    buckets = np.zeros(bucket_count + 1, np.uint32)
    for word in words:
        buckets[word >> shift] += 1
    for bucket in range(bucket_count):
        buckets[bucket + 1] += buckets[bucket]
    entries = np.empty(len(words), np.uint32)
    for row in range(len(starts) - 2, -1, -1):
        for index in range(starts[row], starts[row + 1]):
            bucket = words[index] >> shift
            buckets[bucket] -= 1
            entries[buckets[bucket]] = (words[index] - (bucket << shift)) << 16 | row
    return buckets, entries
