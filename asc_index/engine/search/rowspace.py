"""One commit's rows under one numbering: where they lie in memory, and which pass a filter."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from asc_index.engine.search.scores import COARSE, IDS, add_preference, rows_in, vectors_at
from asc_index.engine.storage.contents import Contents, column_number
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.rows import checked_ids, has_value
from asc_index.engine.storage.segment import CHUNK_ROWS, CHUNK_SHIFT, Segment
from asc_index.errors import InputError

NO_VALUES = np.empty(0, np.float32)
_KEPT_BITMAP_BYTES = 16 << 20
_KEPT_ROW_LIST = 1 << 18
_KEPT_SELECTIONS = 32
_MAX_WEIGHT = 1e6


@dataclass(eq=False)
class Selection:
    """The rows that a search may return."""

    bitmap: np.ndarray  # uint64
    count: int
    scans: int = 0  # so far; the first loads the vectors of all its rows
    uncoded: np.ndarray | None = None  # those of its rows that are in no inverted list
    plans: dict[tuple[int, float, bool], Any] = field(default_factory=dict)
    _rows: np.ndarray | None = None

    @classmethod
    def of(cls, bitmap: np.ndarray) -> "Selection":
        return cls(bitmap, int(np.bitwise_count(bitmap).sum(dtype=np.uint32)))

    def rows(self) -> np.ndarray:
        if self._rows is not None:
            return self._rows
        rows = rows_in(self.bitmap, self.count)
        if self.count <= _KEPT_ROW_LIST:
            self._rows = rows
        return rows


def pack_bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little").view(np.uint64)


def unpack_bits(bitmap: np.ndarray) -> np.ndarray:
    return np.unpackbits(bitmap.view(np.uint8), bitorder="little").view(bool)


class RowSpace:
    """Shared by all threads that read one commit, and filled as they touch it.

    Methods take the caller's own `contents` of that commit, whose transaction keeps the
    addresses here valid. Two threads may load the same thing, to the same effect.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        chunks = [-(-segment.rows // CHUNK_ROWS) for segment in manifest.segments]
        self.bases = [CHUNK_ROWS * sum(chunks[:position]) for position in range(len(chunks))]
        self.extent = CHUNK_ROWS * sum(chunks)
        self.table = np.zeros((sum(chunks), 4), np.int64)
        self._owners = np.repeat(np.arange(len(chunks)), chunks)
        self._loaded = np.zeros(sum(chunks), bool)
        self._all_loaded = self._ids_loaded = False
        self._arrays: dict[object, np.ndarray] = {}
        self._columns: dict[int, list[tuple[slice, int]]] = {}
        self._bitmaps: dict[tuple[str, bool], np.ndarray] = {}
        self._selections: dict[tuple[tuple[str, bool], ...], Selection] = {}

    def pin(self, key: object, array: np.ndarray) -> int:
        """The address of `array`, which may be a copy that nothing else keeps alive."""
        return int(self._arrays.setdefault(key, array).ctypes.data)

    def segments(self, contents: Contents) -> Iterator[tuple[Segment, slice]]:
        for segment, base in zip(contents.segments(), self.bases, strict=True):
            yield segment, slice(base, base + segment.info.rows)

    def load_ids(self, contents: Contents) -> None:
        if not self._ids_loaded:
            for segment, span in self.segments(contents):
                address = self.pin(("ids", span.start), segment.ids())
                offsets = 8 * np.arange(0, segment.info.rows, CHUNK_ROWS)
                self.table[span.start >> CHUNK_SHIFT :, IDS][: len(offsets)] = address + offsets
            self._ids_loaded = True

    def load_vectors(self, contents: Contents, rows: np.ndarray) -> None:
        """Find and verify the chunks that hold `rows`."""
        if self._all_loaded:
            return
        self.load_ids(contents)
        chunks = rows >> CHUNK_SHIFT
        loaded = self._loaded.take(chunks)
        if loaded.all():
            return
        segments = contents.segments()
        for chunk in np.flatnonzero(np.bincount(chunks[~loaded])).tolist():
            owner = self._owners[chunk]
            planes = segments[owner].vector_chunk(chunk - (self.bases[owner] >> CHUNK_SHIFT))
            self.table[chunk, COARSE:] = [self.pin((chunk, i), planes[i]) for i in range(3)]
            self._loaded[chunk] = True
        self._all_loaded = bool(self._loaded.all())

    def vectors(self, contents: Contents, ids: np.ndarray) -> np.ndarray:
        rows = np.empty(len(ids), np.int64)
        bases = {segment.info.number: span.start for segment, span in self.segments(contents)}
        for segment, places, own in contents.find(ids):
            rows[places] = bases[segment.info.number] + own
        self.load_vectors(contents, rows)
        return vectors_at(self.table, rows, self.manifest.spec.width)

    def _bitmap(self, contents: Contents, flags_of: Callable[[Segment], np.ndarray]) -> np.ndarray:
        flags = np.zeros(self.extent, bool)
        for segment, span in self.segments(contents):
            flags[span] = flags_of(segment)
        return pack_bits(flags)

    def attribute_bitmap(self, contents: Contents, name: str, wanted: bool) -> np.ndarray:
        bitmap = self._bitmaps.get((name, wanted))
        if bitmap is None:
            number = column_number(self.manifest, name)
            if wanted not in (True, False):
                raise InputError(f"a filter on '{name}' must be True or False, not {wanted!r}")
            bitmap = self._bitmap(contents, lambda each: has_value(each.column(number), wanted))
            if len(self._bitmaps) * bitmap.nbytes > _KEPT_BITMAP_BYTES:
                self._bitmaps.clear()
            self._bitmaps[name, wanted] = bitmap
        return bitmap

    def select(
        self, contents: Contents, require: Mapping[str, bool] | None, within: np.ndarray | None
    ) -> Selection:
        """The live rows that pass `require` and, if it is given, have an id in `within`."""
        try:
            key = tuple(require.items()) if require else ()
            selection = self._selections.get(key)
        except (AttributeError, TypeError):
            raise InputError("a filter must map attributes' names to True or False") from None
        if selection is None:
            if key:
                bitmap = self.select(contents, None, None).bitmap
                for name, wanted in key:
                    bitmap = bitmap & self.attribute_bitmap(contents, name, wanted)
            else:
                bitmap = self._bitmap(contents, Segment.live)
            selection = Selection.of(bitmap)
            if len(self._selections) >= _KEPT_SELECTIONS:
                self._selections = {(): self.select(contents, None, None)}
            self._selections[key] = selection
        if within is None:
            return selection
        owners, rows = contents.locate(checked_ids(within))
        flags = np.zeros(self.extent, bool)
        flags[np.array(self.bases, np.int64)[owners[owners >= 0]] + rows[owners >= 0]] = True
        return Selection.of(selection.bitmap & pack_bits(flags))

    def bonus(self, contents: Contents, weights: Mapping[str, float] | None) -> np.ndarray:
        """For every row, the sum of `weights[a] * (2 p_a - 1)`; empty without weights."""
        bonus = NO_VALUES
        for name, weight in sorted(weights.items()) if weights else ():
            number = column_number(self.manifest, name)
            if not isinstance(weight, Real) or not abs(float(weight)) <= _MAX_WEIGHT:
                raise InputError(
                    f"the weight of '{name}' must be a number within a million of 0, not {weight!r}"
                )
            if weight:
                bonus = bonus if len(bonus) else np.zeros(self.extent, np.float32)
                for span, address in self._column(contents, number):
                    add_preference(bonus[span], address, float(weight))
        return bonus

    def _column(self, contents: Contents, number: int) -> list[tuple[slice, int]]:
        """Each segment's rows, and the address of its part of a column."""
        if number not in self._columns:
            self._columns[number] = [
                (span, self.pin(("column", number, span.start), segment.column(number)))
                for segment, span in self.segments(contents)
            ]
        return self._columns[number]
