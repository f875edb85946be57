"""One commit's rows under one numbering: which pass a filter, and what their attributes add.

Nothing here is compiled, so a search by attributes or ids starts without importing numba.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asc_index.engine.conditions import (
    EARTH_RADIUS_KM,
    AnyOf,
    Between,
    Condition,
    Likely,
    Near,
    Unknown,
    Unrated,
)
from asc_index.engine.storage.contents import Contents, column_number
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.rows import EVEN_ODDS, UNKNOWN, checked_ids, has_value
from asc_index.engine.storage.segment import CHUNK_ROWS, Segment
from asc_index.engine.ties import tie_order
from asc_index.errors import InputError

Neighbours = tuple[np.ndarray, np.ndarray]  # int64 ids and float32 scores, best first
NO_VALUES = np.empty(0, np.float32)
_KEPT_BITMAP_BYTES = 16 << 20
_KEPT_SELECTIONS = 32
_MAX_WEIGHT = 1e6


@dataclass(eq=False, slots=True)
class Selection:
    """The rows that a search may return, and what searches have worked out about them."""

    bitmap: np.ndarray  # uint64
    count: int
    require: Mapping[str, bool]  # all its rows pass this
    rows: np.ndarray | None = None  # once a scan has loaded their vectors
    walk: tuple[object, Any] = (None, None)  # the latest probe's options, and its `Walk`

    @classmethod
    def of(cls, bitmap: np.ndarray, require: Mapping[str, bool] | None = None) -> "Selection":
        return cls(bitmap, int(np.bitwise_count(bitmap).sum(dtype=np.uint32)), dict(require or ()))


def pack_bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little").view(np.uint64)


def unpack_bits(bitmap: np.ndarray) -> np.ndarray:
    return np.unpackbits(bitmap.view(np.uint8), bitorder="little").view(bool)


def _on_sphere(latitudes: ArrayLike, longitudes: ArrayLike) -> np.ndarray:
    north, east = np.radians(latitudes), np.radians(longitudes)
    radius = np.cos(north)
    return np.array([radius * np.cos(east), radius * np.sin(east), np.sin(north)])


class RowSpace:
    """Shared by all threads that read one commit, and filled as they touch it.

    Methods take the caller's own `contents` of that commit, whose transaction keeps the views
    here valid. Two threads may load the same thing, to the same effect.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        chunks = [-(-segment.rows // CHUNK_ROWS) for segment in manifest.segments]
        self.bases = CHUNK_ROWS * np.cumsum([0, *chunks])[:-1]
        self.extent = CHUNK_ROWS * sum(chunks)
        self._columns: dict[int, list[tuple[slice, np.ndarray]]] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._positions: np.ndarray | None = None
        self._bitmaps: dict[tuple[str, bool], np.ndarray] = {}
        self._selections: dict[tuple[object, ...], Selection] = {}

    def segments(self, contents: Contents) -> Iterator[tuple[Segment, slice]]:
        for segment, base in zip(contents.segments(), self.bases.tolist(), strict=True):
            yield segment, slice(base, base + segment.info.rows)

    def joined(
        self, contents: Contents, values_of: Callable[[Segment], np.ndarray], filler: Any
    ) -> np.ndarray:
        """A value for every row, and `filler` between segments."""
        values = np.full(self.extent, filler)
        for segment, span in self.segments(contents):
            values[span] = values_of(segment)
        return values

    def rows_of(self, contents: Contents, ids: np.ndarray) -> np.ndarray:
        """The row of each id; -1 if it has none."""
        owners, rows = contents.locate(ids)
        return np.append(self.bases, -1)[owners] + rows

    def ids_of(self, contents: Contents, selection: Selection) -> np.ndarray:
        """In the order of their rows."""
        flags = unpack_bits(selection.bitmap)
        parts = [segment.ids()[flags[span]] for segment, span in self.segments(contents)]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def attribute_bitmap(self, contents: Contents, name: str, wanted: bool) -> np.ndarray:
        bitmap = self._bitmaps.get((name, wanted))
        if bitmap is None:
            if wanted not in (True, False):
                raise InputError(f"a filter on '{name}' must be True or False, not {wanted!r}")
            bitmap = pack_bits(has_value(self._codes(contents, name), wanted))
            bitmap &= self.select(contents).bitmap
            if len(self._bitmaps) * bitmap.nbytes > _KEPT_BITMAP_BYTES:
                self._bitmaps.clear()
            self._bitmaps[name, wanted] = bitmap
        return bitmap

    def _codes(self, contents: Contents, name: str) -> np.ndarray:
        number = column_number(self.manifest, name)
        return self.joined(contents, lambda each: each.column(number), np.uint16(UNKNOWN))

    def _number(self, contents: Contents, name: str) -> np.ndarray:
        if not (column := self.manifest.number_columns.get(name)):
            return np.full(self.extent, np.nan)
        if name not in self._numbers:
            self._numbers[name] = self.joined(contents, lambda each: each.numbers(column), np.nan)
        return self._numbers[name]

    def _meeting(self, contents: Contents, condition: Condition) -> np.ndarray:
        match condition:
            case Between(name, low, high):
                values = self._number(contents, name)
                return (values >= low) & (values <= high)
            case Likely(name, low, high):
                codes, top = self._codes(contents, name), UNKNOWN - 1
                return (codes >= round(low * top)) & (codes <= round(high * top))
            case Near(latitude, longitude, km):
                if self._positions is None:
                    names = ("latitude", "longitude")
                    self._positions = _on_sphere(*(self._number(contents, n) for n in names))
                least = math.cos(min(km / EARTH_RADIUS_KM, math.pi)) - 1e-15  # for rounding
                return _on_sphere(latitude, longitude) @ self._positions >= least
            case Unknown(name):
                return np.isnan(self._number(contents, name))
            case Unrated(name):
                return np.asarray(self._codes(contents, name) == UNKNOWN)
            case AnyOf(conditions):
                met = np.zeros(self.extent, bool)
                for each in conditions:
                    met |= self._meeting(contents, each)
                return met
        raise InputError(f"{condition!r} is not a condition that a search can filter by")

    def select(
        self,
        contents: Contents,
        require: Mapping[str, bool] | None = None,
        within: ArrayLike | None = None,
        where: Sequence[Condition] = (),
    ) -> Selection:
        """The live rows that pass `require` and `where`, and have an id in `within` if given."""
        try:
            key = (*require.items(), *where) if require else tuple(where)
            selection = self._selections.get(key)
        except (AttributeError, TypeError):
            raise InputError("a filter must map attributes' names to True or False") from None
        if selection is None:
            if key:
                parts = [pack_bits(self._meeting(contents, condition)) for condition in where]
                if require:
                    parts += [self.attribute_bitmap(contents, *each) for each in require.items()]
                else:
                    parts.append(self.select(contents).bitmap)
                selection = Selection(*self._intersect(parts), dict(require or ()))
            else:
                selection = Selection.of(pack_bits(self.joined(contents, Segment.live, False)))
            if len(self._selections) >= _KEPT_SELECTIONS:
                self._selections = {(): self.select(contents)}
            self._selections[key] = selection
        if within is None:
            return selection
        rows = self.rows_of(contents, checked_ids(within))
        flags = np.zeros(self.extent, bool)
        flags[rows[rows >= 0]] = True
        return Selection.of(selection.bitmap & pack_bits(flags), require)

    def _intersect(self, bitmaps: list[np.ndarray]) -> tuple[np.ndarray, int]:
        common = Selection.of(functools.reduce(operator.and_, bitmaps))
        return common.bitmap, common.count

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
                if number not in self._columns:
                    segments = self.segments(contents)
                    self._columns[number] = [(span, each.column(number)) for each, span in segments]
                for span, codes in self._columns[number]:
                    self._add_preference(bonus[span], codes, np.float32(weight / EVEN_ODDS))
        return bonus

    def _add_preference(self, bonus: np.ndarray, codes: np.ndarray, step: np.float32) -> None:
        bonus += step * ((codes - np.float32(EVEN_ODDS)) * (codes != UNKNOWN))

    def highest(
        self, contents: Contents, scores: np.ndarray, top: int, selection: Selection
    ) -> Neighbours:
        """The selected rows with the highest `scores`, which may be empty for all zeros."""
        ids = self.ids_of(contents, selection)
        own = scores[unpack_bits(selection.bitmap)] if len(scores) else np.zeros(len(ids), "f4")
        places = np.arange(len(ids))
        if top < len(ids):
            last = np.partition(own, -top)[-top]
            above, tied = np.flatnonzero(own > last), np.flatnonzero(own == last)
            wanted = top - len(above)
            places = np.append(above, tied[tie_order(ids[tied]).argpartition(wanted - 1)[:wanted]])
        places = places[np.lexsort((tie_order(ids[places]), -own[places]))]
        return ids[places], own[places]
