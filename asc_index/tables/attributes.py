"""Which attributes each photo shows: CSV, and the files of LFW, PubFig and CelebA."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from asc_index.display import normalise_name
from asc_index.errors import InputError
from asc_index.tables.cells import parse_number
from asc_index.tables.photos import PhotoRows, read_photo_table
from asc_index.tables.reading import Table

if TYPE_CHECKING:
    import numpy as np

_NOT_ATTRIBUTES = ("", "path", "person", "imagenum")


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """`values` and `labels` have a row for each of `rows.photos` and a column for each name."""

    rows: PhotoRows
    names: tuple[str, ...]
    values: np.ndarray  # float32, as written; NaN where unknown
    labels: np.ndarray  # float32: 1, 0 or NaN
    ignored: Mapping[str, str]  # the columns that hold something else, and why we think so

    def origin_of(self, name: str) -> int:
        """The column of an attribute, however its name is spelt."""
        name = normalise_name(name)
        if name in self.names:
            return self.names.index(name)
        if name in self.ignored:
            raise InputError(f"{self.rows.path}: '{name}' is no attribute: {self.ignored[name]}")
        nearest = ", ".join(difflib.get_close_matches(name, self.names, cutoff=0))
        raise InputError(f"{self.rows.path}: there is no column '{name}'; the nearest: {nearest}")

    def labels_for(
        self, files: Sequence[str | os.PathLike[str]], names: Sequence[str] | None = None
    ) -> np.ndarray:
        """(files, names) labels: 1, 0, or NaN where the cell is empty or the file has no row."""
        import numpy as np

        columns = [self.origin_of(name) for name in (self.names if names is None else names)]
        chosen = self.labels[:, columns]
        labels = np.full((len(files), len(columns)), np.nan, np.float32)
        first_rows: dict[int, int] = {}
        for row, place in enumerate(self.rows.locate(files)):
            if place is None:
                continue
            first = first_rows.setdefault(place, row)
            if first != row and not np.array_equal(chosen[first], chosen[row], equal_nan=True):
                lines = f"lines {self.rows.lines[first]} and {self.rows.lines[row]}"
                raise InputError(f"{self.rows.path}: {lines} disagree on {self.rows.photos[row]!r}")
            labels[place] = chosen[row]
        if len(files) and not first_rows:
            raise InputError(
                f"{self.rows.path}: none of its rows, such as {self.rows.photos[0]!r}, "
                f"names one of the photos, such as {os.fspath(files[0])!r}"
            )
        return labels


def read_attribute_table(path: str | os.PathLike[str]) -> AttributeTable:
    """Read a row a photo and a column an attribute.

    Each column holds 1 and 0, 1 and -1, yes and no, probabilities (present above 0.5) or, if it
    has another negative number, classifier scores (present above 0).
    """
    import numpy as np

    table, rows = read_photo_table(path, {})
    columns, thresholds, ignored = {}, [], {}
    for name in table.columns:
        if name in _NOT_ATTRIBUTES:
            continue
        if _holds_text(table, name):
            ignored[name] = "its cells hold text"
            continue
        column = np.array(table.numbers(name), np.float32)
        holds_scores = ((column < 0) & (column != -1)).any()
        if not holds_scores and (column > 1).any():
            row = int(np.argmax(column > 1))
            ignored[name] = f"line {rows.lines[row]} has {column[row]:g}, which is above 1"
            continue
        columns[name] = column
        thresholds.append(0 if holds_scores else 0.5)
    if not columns:
        causes = "".join(f"; '{name}': {why}" for name, why in list(ignored.items())[:1])
        raise InputError(f"{table.path}: no named column holds attribute values{causes}")
    values = np.stack(list(columns.values()), axis=1)
    labels = np.where(np.isnan(values), np.nan, values > thresholds).astype(np.float32)
    return AttributeTable(rows, tuple(columns), values, labels, ignored)


def _holds_text(table: Table, name: str) -> bool:
    """Whether a column is notes or the like. A few words among numbers are mistakes instead."""
    place = table.columns.index(name)
    parsed = [parse_number(row.cells[place]) for row in table.rows[:1000]]
    numbers = sum(value is not None and not math.isnan(value) for value in parsed)
    return parsed.count(None) > numbers
