"""Looking things up in a transaction: the tables, and rows by id."""

import contextlib
import difflib
import operator
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.manifest import Manifest, count_key, table_key
from asc_index.engine.storage.records import MAX_KEY_BYTES, Records, mirror_key
from asc_index.engine.storage.rows import (
    checked_ids,
    decode_probabilities,
    decode_vectors,
    has_value,
)
from asc_index.engine.storage.segment import Segment, group_by
from asc_index.errors import DamagedIndexError, InputError, NotFoundError, UnknownAttributeError


def column_number(manifest: Manifest, name: str) -> int:
    if name not in manifest.columns:
        nearest = difflib.get_close_matches(str(name), manifest.columns, cutoff=0)
        hint = f"the nearest are {', '.join(nearest)}" if nearest else "this index has none"
        raise UnknownAttributeError(f"unknown attribute '{name}': {hint}")
    return manifest.columns[name]


class Contents:
    """What readers and writers both see. Everything returned is a copy, and may be kept."""

    def __init__(self, records: Records, manifest: Manifest) -> None:
        self.records = records
        self.manifest = manifest

    def get(self, table: str, key: bytes) -> bytes | None:
        try:
            return self.records.get(table_key(table, key))
        except DamagedIndexError:
            if table not in self.manifest.mirrored:
                raise
            return self.records.get(mirror_key(table_key(table, key)))

    def scan(
        self, table: str, prefix: bytes = b"", after: bytes | None = None
    ) -> Iterator[tuple[bytes, bytes]]:
        """The records whose keys start with `prefix` and sort after `after`, in key order."""
        head = table_key(table, b"")
        skipped = len(head)
        for copy in (head, mirror_key(head)):
            start = copy + max(prefix, b"" if after is None else after + b"\0")
            try:
                for key, value in self.records.scan(copy + prefix, start[:MAX_KEY_BYTES]):
                    if (own_key := key[skipped:]) != after:
                        yield (after := own_key), value
                return
            except DamagedIndexError:
                if copy != head or table not in self.manifest.mirrored:
                    raise

    def keys(self, table: str) -> list[bytes]:
        """All keys, in order. Several times as fast as `scan` for a mirrored table."""
        head = table_key(table, b"")
        if table in self.manifest.mirrored:  # two equal copies vouch for each other
            with contextlib.suppress(DamagedIndexError):
                own = operator.itemgetter(slice(len(head), None))
                keys, again = ([*map(own, self.records.keys(k))] for k in (head, mirror_key(head)))
                if keys == again:
                    return keys
        return [key for key, _ in self.scan(table)]

    def count(self, table: str) -> int:
        return int.from_bytes(self.records.get_either(count_key(table)) or b"", "little")

    @property
    def spec(self) -> EngineSpec:
        return self.manifest.spec

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return tuple(self.manifest.columns)

    @property
    def number_names(self) -> tuple[str, ...]:
        return tuple(self.manifest.number_columns)

    @property
    def format(self) -> int:
        return self.manifest.format

    @property
    def size(self) -> int:
        return self.manifest.size

    def segments(self) -> list[Segment]:
        return [Segment(self.records, self.spec, info) for info in self.manifest.segments]

    def ids(self) -> np.ndarray:
        """Every id, ascending."""
        parts = [segment.ids()[segment.live()] for segment in self.segments()]
        return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))

    def contains(self, ids: ArrayLike) -> np.ndarray:
        return self.locate(checked_ids(ids))[0] >= 0

    def vectors(self, ids: ArrayLike) -> np.ndarray:
        """The vectors of `ids`, at length 1."""
        if not self.spec.dim:
            raise InputError("this index holds codewords, not vectors")
        ids = checked_ids(ids)
        vectors = np.empty((len(ids), self.spec.dim), np.float32)
        for segment, places, rows in self.find(ids):
            vectors[places] = decode_vectors(*segment.vectors(rows))[:, : self.spec.dim]
        return vectors

    def codewords(self, ids: ArrayLike) -> list[np.ndarray]:
        if self.spec.dim:
            raise InputError("this index holds vectors, not codewords")
        found: dict[int, np.ndarray] = {}
        for segment, places, rows in self.find(checked_ids(ids)):
            found.update(zip(places.tolist(), segment.codewords(rows), strict=True))
        return [found[place] for place in range(len(found))]

    def probabilities(self, ids: ArrayLike, names: Sequence[str] | None = None) -> np.ndarray:
        """A row an id and a column an attribute, or one of `names`, with NaN where unknown."""
        ids, columns = checked_ids(ids), self.manifest.columns
        wanted = list(map(columns.get, columns if names is None else names))
        codes = np.empty((len(ids), len(wanted)), np.uint16)
        for segment, places, rows in self.find(ids):
            codes[places] = segment.columns(wanted, rows)
        return decode_probabilities(codes)

    def ids_with(self, name: str) -> np.ndarray:
        """The ids, in no order, of the rows that more likely have an attribute than not."""
        column = column_number(self.manifest, name)
        parts = [s.ids()[s.live() & has_value(s.column(column), True)] for s in self.segments()]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def numbers(self, name: str, ids: ArrayLike) -> np.ndarray:
        """A float64 an id, with NaN where unknown or if no row has such a number."""
        ids = checked_ids(ids)
        values = np.full(len(ids), np.nan)
        for segment, places, rows in self.find(ids):
            if column := self.manifest.number_columns.get(name):
                values[places] = segment.numbers(column)[rows]
        return values

    @property
    def side(self) -> "Contents | None":
        """The side vectors, as the rows of an index of their own."""
        return Contents(self.records, self.manifest.side) if self.manifest.side else None

    @property
    def annex(self) -> "Contents | None":
        """The rows of the second kind, as those of an index of their own."""
        return Contents(self.records, self.manifest.annex) if self.manifest.annex else None

    @property
    def side_count(self) -> int:
        return self.side.size if self.side else 0

    def side_ids(self) -> np.ndarray:
        """The ids that have a side vector, ascending."""
        return self.side.ids() if self.side else np.empty(0, np.int64)

    def has_side_vector(self, ids: ArrayLike) -> np.ndarray:
        return self.side.contains(ids) if self.side else np.zeros(len(checked_ids(ids)), bool)

    def side_vectors(self, ids: ArrayLike) -> np.ndarray:
        ids = checked_ids(ids)
        if len(lacking := ids[~self.has_side_vector(ids)]):
            raise NotFoundError(f"the id {lacking[0]} has no side vector")
        return self.side.vectors(ids) if self.side else np.empty((0, 0), np.float32)

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each id, the position of its segment (-1 if it has none) and its row there."""
        owners = np.full(len(ids), -1)
        rows = np.zeros(len(ids), np.int64)
        if len(ids) > 1000 and (ids[1:] < ids[:-1]).any():  # ascending ones are found far faster
            order = np.argsort(ids)
            owners[order], rows[order] = self.locate(ids[order])
            return owners, rows
        for position, segment in enumerate(self._stored_segments()):
            stored = segment.ids()
            nearest = np.minimum(stored.searchsorted(ids), len(stored) - 1)
            found = stored[nearest] == ids
            if segment.info.live < segment.info.rows and found.any():
                found &= segment.live()[nearest]
            owners[found] = position
            rows[found] = nearest[found]
        return owners, rows

    def _stored_segments(self) -> list[Segment]:
        return self.segments()

    def find(self, ids: np.ndarray) -> list[tuple[Segment, np.ndarray, np.ndarray]]:
        """Each segment that holds some of `ids`, with their places in `ids` and their rows."""
        segments = self.segments()
        owners, rows = self.locate(ids)
        if (owners < 0).any():
            raise NotFoundError(f"the id {ids[np.argmin(owners)]} is not in the index")
        return [(segments[owner], places, rows[places]) for owner, places in group_by(owners)]
