"""Kernels for codeword overlap: making a segment's inverted lists, and summing over them.

Codewords that differ only in their low `shift` bits share a bucket, which keeps the table of
buckets small in a small segment. An entry holds those bits above its row's 16.
"""

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.intrinsics import pointer, prefetch
from asc_index.engine.storage.segment import PIECE_SHIFT, PIECE_WORDS

_LOOKAHEAD = 4
_FETCHED_ENTRIES = 1024  # in a longer list, the processor's own prefetching takes over


@kernel()
def invert_codewords(
    words: np.ndarray, starts: np.ndarray, shift: int, bucket_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each bucket starts, and the entries. Row r has `words[starts[r] : starts[r + 1]]`."""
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


@kernel()
def add_overlap(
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
