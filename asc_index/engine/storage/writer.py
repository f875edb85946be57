"""The changes of one commit."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from asc_index.engine.spec import EngineSpec, check_attribute_names
from asc_index.engine.storage.contents import Contents, column_number
from asc_index.engine.storage.manifest import Manifest, array_prefix, count_key, table_key
from asc_index.engine.storage.postings import delete_postings
from asc_index.engine.storage.records import Records, mirror_key
from asc_index.engine.storage.rows import (
    UNKNOWN,
    Rows,
    checked_ids,
    checked_numbers,
    encode_probabilities,
    make_rows,
)
from asc_index.engine.storage.segment import Segment, fullness, group_by
from asc_index.errors import InputError, NotFoundError


class Writer(Contents):
    """Sees its own changes. A call that raises InputError or NotFoundError changed nothing."""

    def __init__(self, records: Records, manifest: Manifest) -> None:
        super().__init__(records, manifest)
        self._count_changes: Counter[str] = Counter()
        # Many calls of `add` make one segment, unless something needs their rows in between.
        self._waiting: list[Rows] = []
        self._waiting_ids = np.empty(0, np.int64)

    def put(self, table: str, key: bytes, value: bytes) -> None:
        key = table_key(table, key)
        self._count_changes[table] += self.records.put(key, value)
        if table in self.manifest.mirrored:
            self.records.put(mirror_key(key), value)

    def delete(self, table: str, key: bytes) -> bool:
        """Say whether the key was there."""
        key = table_key(table, key)
        existed = self.records.delete(key)
        self._count_changes[table] -= existed
        if table in self.manifest.mirrored:
            self.records.delete(mirror_key(key))
        return existed

    def mirror(self, table: str) -> None:
        """From now on keep a second copy of a table, which is read where the first is damaged."""
        if table not in self.manifest.mirrored:
            for key, value in list(self.scan(table)):
                self.records.put(mirror_key(table_key(table, key)), value)
            self.manifest.mirrored.append(table)

    def count(self, table: str) -> int:
        return super().count(table) + self._count_changes[table]

    @property
    def size(self) -> int:
        return super().size + len(self._waiting_ids)

    def contains(self, ids: ArrayLike) -> np.ndarray:
        ids = checked_ids(ids)
        return super().contains(ids) | np.isin(ids, self._waiting_ids)

    def add(
        self,
        ids: ArrayLike,
        vectors: ArrayLike | None = None,
        codewords: Sequence[ArrayLike] | None = None,
        probabilities: ArrayLike | None = None,
        numbers: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Add rows. `probabilities` has a column for each attribute; without it all are unknown."""
        rows = make_rows(self.spec, self.attribute_names, ids, vectors, codewords, probabilities)
        given = {
            name: checked_numbers(name, each, len(rows)) for name, each in (numbers or {}).items()
        }
        _refuse_repeats(rows.ids)
        taken = np.flatnonzero(self.contains(rows.ids))
        if len(taken):
            raise InputError(
                f"the id {rows.ids[taken[0]]} in row {taken[0]} is already in the index"
            )
        for name in given:
            self._number_column(name)
        matrix = np.empty((len(rows), len(self.number_names)))
        for position, name in enumerate(self.number_names):
            matrix[:, position] = given.get(name, np.nan)
        self._hold(dataclasses.replace(rows, numbers=matrix))

    def _hold(self, rows: Rows) -> None:
        if len(rows):
            self._waiting.append(rows)
            self._waiting_ids = np.concatenate([self._waiting_ids, rows.ids])

    def remove(self, ids: ArrayLike) -> int:
        """Remove those of `ids` that are in the index, and return how many they were."""
        ids = checked_ids(ids)
        if np.isin(ids, self._waiting_ids).any():
            self._store_waiting()
        if self.side:
            self.side.remove(ids)
        before = self.manifest.size
        segments = self._stored_segments()
        owners, rows = self.locate(ids)
        for owner, places in group_by(owners):
            if owner >= 0:
                live = segments[owner].live()
                live[rows[places]] = False
                segments[owner].put_live(live)
                if not segments[owner].info.live:
                    self.drop_segment(segments[owner])
                if self.manifest.dictionary:
                    self.manifest.dictionary.saw_removed_rows = True
        return before - self.manifest.size

    def set_attribute(self, name: str, ids: ArrayLike, probabilities: ArrayLike) -> None:
        """Replace values of an attribute. A new one is unknown for all other rows."""
        ids = checked_ids(ids)
        codes = encode_probabilities(np.reshape(probabilities, (-1, 1)), [name], len(ids))[:, 0]
        found = self.find(ids)
        if name not in self.manifest.columns:
            check_attribute_names((*self.manifest.columns, name))
            number = self.manifest.columns[name] = self.manifest.take_number()
            for segment in self.segments():
                segment.put_column(number, np.full(segment.info.rows, UNKNOWN, np.uint16))
        for segment, places, rows in found:
            column = segment.column(self.manifest.columns[name]).copy()
            column[rows] = codes[places]
            segment.put_column(self.manifest.columns[name], column)

    def drop_attribute(self, name: str) -> None:
        number = column_number(self.manifest, name)
        for segment in self.segments():
            segment.delete_column(number)
        del self.manifest.columns[name]

    def set_numbers(self, name: str, ids: ArrayLike, values: ArrayLike) -> None:
        """Replace values of a number. A new one is NaN for all other rows."""
        ids = checked_ids(ids)
        given, found = checked_numbers(name, values, len(ids)), self.find(ids)
        column = self._number_column(name)
        for segment, places, rows in found:
            stored = segment.numbers(column).copy()
            stored[rows] = given[places]
            segment.put_numbers(column, stored)

    def _number_column(self, name: str) -> int:
        if name not in self.manifest.number_columns:
            segments = self.segments()
            column = self.manifest.number_columns[name] = self.manifest.take_number()
            for segment in segments:
                segment.put_numbers(column, np.full(segment.info.rows, np.nan))
        return self.manifest.number_columns[name]

    @property
    def side(self) -> "Writer | None":
        return Writer(self.records, self.manifest.side) if self.manifest.side else None

    def set_side_vectors(self, ids: ArrayLike, vectors: ArrayLike) -> None:
        """Give rows a second vector, or replace it. All have the width of the first."""
        if not len(ids := checked_ids(ids)):
            return
        if len(strangers := ids[~self.contains(ids)]):
            raise NotFoundError(f"the id {strangers[0]} is not in the index")
        _refuse_repeats(ids)
        spec = EngineSpec(np.atleast_1d(vectors).shape[-1]) if not self.side else self.side.spec
        manifest = self.manifest.side or self.manifest.empty_side(spec)
        rows = make_rows(manifest.spec, (), ids, vectors, None, None)
        self.manifest.side, side = manifest, Writer(self.records, manifest)
        side.remove(ids)
        side._hold(rows)
        side._store_waiting()

    def drop_side_vectors(self) -> None:
        for segment in self.side.segments() if self.side else ():
            segment.delete()
        self.manifest.side = None

    @property
    def annex(self) -> "Writer | None":
        return Writer(self.records, self.manifest.annex) if self.manifest.annex else None

    def add_to_annex(self, ids: ArrayLike, numbers: Mapping[str, ArrayLike]) -> None:
        """Add rows of the second kind. The first call starts the annex, even with no rows."""
        manifest = self.manifest.annex or Manifest.empty_annex()
        annex, ids = Writer(self.records, manifest), checked_ids(ids)
        annex.add(ids, codewords=[()] * len(ids), numbers=numbers)
        annex._store_waiting()
        self.manifest.annex = manifest

    def segments(self) -> list[Segment]:
        self._store_waiting()
        return self._stored_segments()

    def _stored_segments(self) -> list[Segment]:
        return super().segments()

    def drop_segment(self, segment: Segment) -> None:
        segment.delete()
        self.manifest.segments.remove(segment.info)

    def drop_dictionary(self) -> None:
        if self.manifest.dictionary:
            for segment in self._stored_segments():
                delete_postings(segment)
            self.records.delete_all(array_prefix(self.manifest.dictionary.number))
            self.manifest.dictionary = None

    def reset(self, spec: EngineSpec) -> None:
        """Drop all rows and columns, and go on with another spec. Tables and the annex stay."""
        self.remove(self.ids())
        self.drop_dictionary()
        manifest = self.manifest
        manifest.spec, manifest.number_columns = spec, {}
        manifest.columns = {name: manifest.take_number() for name in spec.attributes}

    def _store_waiting(self) -> None:
        if not self._waiting:
            return
        rows = Rows.join(self._waiting)
        self._waiting, self._waiting_ids = [], np.empty(0, np.int64)
        shares = int(np.ceil(fullness(self.spec, len(rows), sum(map(len, rows.codewords)))))
        for part in np.array_split(np.argsort(rows.ids), min(shares, len(rows))):
            Segment.create(self.records, self.manifest, rows.take(part))

    def store_count(self, table: str, count: int) -> None:
        for key in (count_key(table), mirror_key(count_key(table))):
            if count:
                self.records.put(key, count.to_bytes(8, "little"))
            else:
                self.records.delete(key)

    def finish(self) -> None:
        """Write out what was held back. The engine calls this before it commits."""
        self._store_waiting()
        for table, change in self._count_changes.items():
            if change:
                self.store_count(table, self.count(table))
        self._count_changes.clear()
        if not self.manifest.segments:
            self.drop_dictionary()
        for part in self.manifest.parts():
            if part.side and not part.side.size:
                part.side = None
        self.manifest.save(self.records)


def _refuse_repeats(ids: np.ndarray) -> None:
    order = np.argsort(ids, kind="stable")
    repeats = order[1:][np.diff(ids[order]) == 0]
    if len(repeats):
        raise InputError(f"the id {ids[repeats.min()]} in row {repeats.min()} is a repeat")
