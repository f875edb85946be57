"""Who is in each photo."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from asc_index.display import normalise_name
from asc_index.errors import InputError
from asc_index.tables.photos import PhotoRows, read_photo_table
from asc_index.tables.reading import TableFile

_PERSON_TITLES = (
    *("person_name", "person_id", "identity", "subject", "subject_id"),
    *("label", "name", "class", "who"),
)
# A spreadsheet curls the apostrophes that are typed, and not those that are pasted.
_ALIKE = str.maketrans({"\N{RIGHT SINGLE QUOTATION MARK}": "'"})


@dataclass(frozen=True, eq=False)
class LabelTable:
    """One person for each of `rows.photos`."""

    rows: PhotoRows
    people: tuple[str, ...]


def read_label_table(path: str | os.PathLike[str]) -> LabelTable:
    """Read columns `path` and `person`, or any two columns of which one holds file names."""
    table, rows = read_photo_table(path, {"person": _PERSON_TITLES})
    title = next((title for title in ("person", *_PERSON_TITLES) if title in table.columns), None)
    if title is None and len(table.columns) != 2:
        raise InputError(f"{table.path}: no column names the people; call one 'person'")
    place = table.columns.index(title) if title else 1 - table.columns.index("path")
    for row in table.rows:
        if not row.cells[place]:
            raise table.error(row, "the row names no person")
    return LabelTable(rows, unified_names(row.cells[place] for row in table.rows))


def read_label_list(path: str | os.PathLike[str]) -> tuple[str, ...] | None:
    """The people of a file with one on each line and no photos; None if it has more columns."""
    file = TableFile(path)
    layout = next((s for s in file.layouts[:-1] if s in file.text), file.layouts[0])
    rows = [row.cells for row in file.rows(layout)]
    titles = ("person", *_PERSON_TITLES)
    start = next((n for n, cells in enumerate(rows, 1) if normalise_name(cells[0]) in titles), 0)
    if not rows or any(
        cells[1:] or ".jp" in cells[0].lower() for cells in rows[max(start - 1, 0) :]
    ):
        return None
    return unified_names(cells[0] for cells in rows[start:])


def unified_names(cells: Iterable[str]) -> tuple[str, ...]:
    """Names that differ only in letter case, spacing or apostrophes, all spelt as at first."""
    spellings: dict[str, str] = {}
    names = (re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(cell.split())) for cell in cells)
    return tuple(spellings.setdefault(name.casefold().translate(_ALIKE), name) for name in names)
