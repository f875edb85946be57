"""A segment's arrays in the store. Rows ascend by id; only `live` and the columns ever change."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.manifest import (
    MAX_SEGMENT_BYTES,
    Manifest,
    SegmentInfo,
    array_key,
    array_prefix,
    max_rows,
)
from asc_index.engine.storage.records import Records, mirror_key
from asc_index.engine.storage.rows import UNKNOWN, Rows

CHUNK_SHIFT = 10
CHUNK_ROWS = 1 << CHUNK_SHIFT  # vectors in one record
PIECE_SHIFT = 16
PIECE_WORDS = 1 << PIECE_SHIFT  # codewords in one record
_MIRRORED_PARTS = ("ids", "live", "word_starts")  # small, and no row is of use without them
_BLANK_BITMAP = np.zeros(CHUNK_ROWS // 64, np.uint64)  # ends each tile; searches pad with it


def fullness(spec: EngineSpec, rows: float, postings: float) -> float:
    """The share of the largest allowed segment that so much would take."""
    # A merge holds the codewords of bitmaps as numbers, so those count too.
    codeword_bytes = min(8 * postings, max(rows * spec.codeword_count / 8, 2 * postings))
    return max(rows / max_rows(spec), 0 if spec.dim else codeword_bytes / MAX_SEGMENT_BYTES)


class Segment:
    """Reads and writes one segment in a transaction. Arrays that it returns may be views."""

    def __init__(self, records: Records, spec: EngineSpec, info: SegmentInfo) -> None:
        self.records = records
        self.spec = spec
        self.info = info

    @classmethod
    def create(cls, records: Records, manifest: Manifest, rows: Rows) -> "Segment":
        """Store `rows`, which ascend by id, and list the segment in `manifest`."""
        info = SegmentInfo(manifest.take_number(), len(rows), len(rows))
        segment = cls(records, manifest.spec, info)
        segment.put("ids", rows.ids)
        segment.put_live(np.ones(len(rows), bool))
        for position, column in enumerate(manifest.columns.values()):
            segment.put_column(column, rows.columns[:, position])
        for position, column in enumerate(manifest.number_columns.values()):
            segment.put_numbers(column, rows.numbers[:, position])
        if manifest.spec.dim:
            for chunk, part in enumerate(slices(len(rows), CHUNK_ROWS)):
                planes = rows.coarse[part], rows.fine[part], rows.scales[part]
                segment.put("vectors", *planes, piece=chunk)
        else:
            segment._put_codewords(rows.codewords)
        manifest.segments.append(info)
        return segment

    def _put_codewords(self, codewords: list[np.ndarray]) -> None:
        """In whichever form is smaller."""
        starts = np.cumsum([0, *map(len, codewords)])
        self.put("word_starts", starts.astype(np.uint32))
        if not starts[-1]:  # as in the annex, which should not cost the import of numba
            return self.put("buckets", np.zeros(self.bucket_count + 1, np.uint32))
        from asc_index.engine.storage.codewords import fill_tile, invert_codewords

        self.info.postings, count = int(starts[-1]), self.spec.codeword_count
        self.info.bitmaps = count * -(-len(codewords) // 64) < self.info.postings
        if self.info.bitmaps:
            for chunk, part in enumerate(slices(len(codewords), CHUNK_ROWS)):
                tile = np.zeros((count, -(-len(codewords[part]) // 64)), np.uint64)
                own = starts[part.start : part.stop + 1]
                fill_tile(tile, np.concatenate(codewords[part]), own - own[0])
                self.put("bitmaps", tile, _BLANK_BITMAP, piece=chunk)
            return
        words = np.concatenate(codewords)
        buckets, entries = invert_codewords(words, starts, self.bucket_shift, self.bucket_count)
        self.put("buckets", buckets)
        for piece, part in enumerate(slices(len(words), PIECE_WORDS)):
            self.put("words", words[part], piece=piece)
            self.put("entries", entries[part], piece=piece)

    def put(self, part: str, *arrays: np.ndarray, piece: int = 0) -> None:
        key = array_key(self.info.number, part, piece)
        self.records.put_array(key, *arrays)
        if part in _MIRRORED_PARTS:
            self.records.put_array(mirror_key(key), *arrays)

    def get(self, part: str, dtype: DTypeLike, count: int, piece: int = 0) -> np.ndarray:
        return self.records.array(array_key(self.info.number, part, piece), dtype, count)

    def delete(self, part: str = "") -> None:
        prefix = array_prefix(self.info.number, part)
        self.records.delete_all(prefix)
        self.records.delete_all(mirror_key(prefix))

    def starts(self, part: str, count: int) -> np.ndarray:
        """Where each of `count` runs of postings starts, and the last ends. Kernels trust these."""
        starts = self.get(part, np.uint32, count + 1)
        ascending = (starts[:-1] <= starts[1:]).all()
        self.require(ascending and starts[0] == 0 and starts[-1] == self.info.postings)
        return starts

    def require(self, condition: object) -> None:
        if not condition:
            raise self.records.environment.damaged(f"segment {self.info.number} is inconsistent")

    def ids(self) -> np.ndarray:
        return self.get("ids", np.int64, self.info.rows)

    def live(self) -> np.ndarray:
        bits = self.get("live", np.uint8, -(-self.info.rows // 8))
        live = np.unpackbits(bits, count=self.info.rows, bitorder="little").view(bool)
        self.require(np.count_nonzero(live) == self.info.live)
        return live

    def put_live(self, live: np.ndarray) -> None:
        self.info.live = int(np.count_nonzero(live))
        self.put("live", np.packbits(live, bitorder="little"))

    def column(self, number: int) -> np.ndarray:
        return self.get("column", np.uint16, self.info.rows, number)

    def put_column(self, number: int, codes: np.ndarray) -> None:
        self.put("column", codes, piece=number)

    def delete_column(self, number: int) -> None:
        self.records.delete(array_key(self.info.number, "column", number))

    def columns(self, numbers: Iterable[int | None], rows: np.ndarray) -> np.ndarray:
        """A row of stored probabilities for each of `rows`. The column None is all unknown."""
        unknown = np.full(len(rows), UNKNOWN, np.uint16)
        columns = [self.column(number)[rows] if number else unknown for number in numbers]
        return np.array(columns, np.uint16).reshape(len(columns), len(rows)).T

    def numbers(self, column: int) -> np.ndarray:
        return self.get("numbers", np.float64, self.info.rows, column)

    def put_numbers(self, column: int, values: np.ndarray) -> None:
        self.put("numbers", values, piece=column)

    @property
    def chunk_count(self) -> int:
        return -(-self.info.rows // CHUNK_ROWS)

    def vector_chunk(self, chunk: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coarse plane, fine plane and scales of up to CHUNK_ROWS rows."""
        rows, width = min(CHUNK_ROWS, self.info.rows - chunk * CHUNK_ROWS), self.spec.width
        data = self.get("vectors", np.int8, rows * (2 * width + 4), chunk)
        if data.ctypes.data % 4:
            data = data.copy()
        coarse, fine = data[: 2 * rows * width].reshape(2, rows, width)
        return coarse, fine, data[2 * rows * width :].view(np.float32)

    def vectors(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Copies of the planes and scales of `rows`."""
        coarse = np.empty((len(rows), self.spec.width), np.int8)
        fine = np.empty_like(coarse)
        scales = np.zeros(len(rows), np.float32)
        for chunk, places in group_by(rows >> CHUNK_SHIFT) if self.spec.dim else ():
            within = rows[places] & (CHUNK_ROWS - 1)
            planes = (plane.take(within, axis=0) for plane in self.vector_chunk(chunk))
            coarse[places], fine[places], scales[places] = planes
        return coarse, fine, scales

    @property
    def bucket_shift(self) -> int:
        """Codewords share a bucket of postings if they differ only in so many low bits."""
        spread = 8 * self.spec.codeword_count // max(self.info.postings, 1)
        return min(16, max(spread, self.spec.codeword_count >> 21).bit_length())

    @property
    def bucket_count(self) -> int:
        return ((self.spec.codeword_count - 1) >> self.bucket_shift) + 1

    @property
    def piece_count(self) -> int:
        return -(-self.info.postings // PIECE_WORDS)

    def word_piece(self, part: str, piece: int) -> np.ndarray:
        count = min(PIECE_WORDS, self.info.postings - piece * PIECE_WORDS)
        values = self.get(part, np.uint32, count, piece)
        self.require(part != "words" or int(values.max()) < self.spec.codeword_count)
        return values

    def word_starts(self) -> np.ndarray:
        return self.starts("word_starts", self.info.rows)

    def buckets(self) -> np.ndarray:
        return self.starts("buckets", self.bucket_count)

    def tile(self, chunk: int) -> np.ndarray:
        """For each codeword, a bit for each of up to CHUNK_ROWS rows."""
        lanes = -(-min(CHUNK_ROWS, self.info.rows - chunk * CHUNK_ROWS) // 64)
        size = self.spec.codeword_count * lanes
        data = self.get("bitmaps", np.uint64, size + len(_BLANK_BITMAP), chunk)
        return data[:size].reshape(-1, lanes)

    def _codewords_in_bitmaps(self, rows: np.ndarray) -> list[np.ndarray]:
        from asc_index.engine.storage.codewords import read_tile

        sizes, found = np.diff(self.word_starts()), {}
        self.require(sizes.max() <= self.spec.codeword_count)
        for chunk, places in group_by(rows >> CHUNK_SHIFT):
            tile, own = self.tile(chunk), rows[places]
            within, room = own & (CHUNK_ROWS - 1), np.zeros(64 * tile.shape[1] + 1, np.int64)
            room[within + 1] = sizes[own]
            words, fits = read_tile(tile, starts := room.cumsum())
            self.require(fits)
            for place, row in zip(places.tolist(), within.tolist(), strict=True):
                found[place] = words[starts[row] : starts[row + 1]]
        return [found[place] for place in range(len(rows))]

    def codewords(self, rows: np.ndarray) -> list[np.ndarray]:
        if self.spec.dim:
            return []
        if self.info.bitmaps:
            return self._codewords_in_bitmaps(rows)
        starts = self.word_starts()
        if not self.info.postings:
            return [np.empty(0, np.uint32)] * len(rows)
        pieces: dict[int, np.ndarray] = {}
        codewords = []
        for start, stop in zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True):
            parts = [np.empty(0, np.uint32)]
            for piece in range(start >> PIECE_SHIFT, (stop + PIECE_WORDS - 1) >> PIECE_SHIFT):
                if piece not in pieces:
                    pieces[piece] = self.word_piece("words", piece)
                first = piece << PIECE_SHIFT
                parts.append(pieces[piece][max(start - first, 0) : stop - first])
            codewords.append(np.concatenate(parts))
        return codewords

    def read(self, rows: np.ndarray, manifest: Manifest) -> Rows:
        """A copy of `rows`, with the columns that `manifest` lists."""
        codes = self.columns(manifest.columns.values(), rows)
        numbers = np.empty((len(rows), len(manifest.number_columns)))
        for position, column in enumerate(manifest.number_columns.values()):
            numbers[:, position] = self.numbers(column)[rows]
        return Rows(self.ids()[rows], codes, numbers, *self.vectors(rows), self.codewords(rows))


def slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, count, step))


def group_by(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct label, with the places where it stands."""
    if len(labels) and (labels == labels[0]).all():  # as in an index of one segment
        yield int(labels[0]), np.arange(len(labels))
    elif len(labels):
        order = np.argsort(labels, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            yield int(labels[places[0]]), places
