"""From a file to named columns, whatever its format and whatever stands above its header."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from asc_index.display import normalise_name
from asc_index.errors import InputError
from asc_index.tables.cells import FORMULA, parse_number, parse_pixels
from asc_index.tables.encoding import decoded
from asc_index.tables.workbook import WORKBOOK_STARTS, read_sheets

_SEPARATORS = ("\t", ";", ",", "|", " ")
MAX_TABLE_BYTES = 1_000_000_000
_HEAD_ROWS = 50
_END = "\ud800"  # no decoded text holds it; it shows whether an open quote swallowed the last line

Titles = Mapping[str, Sequence[str]]  # a column's name, and its other normalised titles


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Normalised column names, and rows of trimmed cells, each as wide as the header."""

    path: str
    columns: tuple[str, ...]
    rows: list[Row]
    doubt: str = ""  # a sentence, if the text would read otherwise in another encoding

    def column(self, name: str) -> list[str]:
        if name not in self.columns:
            raise InputError(f"{self.path}: there is no column '{name}'")
        place = self.columns.index(name)
        return [row.cells[place] for row in self.rows]

    def numbers(self, name: str) -> list[float]:
        """A column of numbers or yes and no, with NaN where a cell says that it is unknown."""
        values = []
        for row, cell in zip(self.rows, self.column(name), strict=True):
            value = parse_number(cell)
            if value is None:
                raise self.error(
                    row, f"{cell[:60]!r} in column '{name}' is not a number, yes or no"
                )
            values.append(value)
        return values

    def pixels(self, name: str) -> list[float]:
        """A column of lengths in a picture, with NaN where a cell is empty."""
        values = []
        for row, cell in zip(self.rows, self.column(name), strict=True):
            try:
                values.append(parse_pixels(cell))
            except InputError as error:
                raise self.error(row, str(error)) from None
        return values

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")


class TableFile:
    """A table's file, before its header is known.

    Its `layouts` are the ways to get rows from it: a workbook's sheets, or a text's separators.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        try:
            if os.path.getsize(path) > MAX_TABLE_BYTES:
                raise InputError(f"{self.path}: a table may hold {MAX_TABLE_BYTES // 10**9} GB")
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            raise InputError(f"{self.path}: {(error.strerror or str(error)).lower()}") from error
        is_workbook = data.startswith(WORKBOOK_STARTS)
        self._sheets = read_sheets(data, self.path) if is_workbook else {}
        self.text, self._doubt = ("", "") if is_workbook else decoded(data, self.path)
        self.layouts = tuple(self._sheets) or _SEPARATORS
        if not self._sheets and not self.text.strip():
            raise InputError(f"{self.path}: the file is empty")

    def rows(self, layout: str) -> Iterator[Row]:
        """The rows that hold something, without their empty last cells."""
        for line, raw in (
            enumerate(self._sheets[layout], 1) if self._sheets else self._split(layout)
        ):
            if (cells := _cleaned(raw)) and not cells[0].startswith("```"):
                yield Row(line, cells)

    def _split(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        lines = chain(io.StringIO(self.text, newline=""), [_END])
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        line = 1
        with suppress(csv.Error):  # a cell so long that it must be the rest of the file
            for raw in reader:
                if raw == [_END]:
                    return
                if raw and raw[-1].endswith(_END):
                    break
                yield line, raw
                line = reader.line_num + 1
        raise InputError(f"{self.path}, line {line}: a quote is never closed")

    def head(self, layout: str) -> list[Row]:
        """The first rows, as far as they can be read in this layout."""
        rows = []
        with suppress(InputError):
            for row in islice(self.rows(layout), _HEAD_ROWS):
                rows.append(row)
        return rows

    def with_header(self, required: Titles) -> Table | None:
        """The table under the widest row that names all the `required` columns."""
        found = [
            (layout, names, row)
            for layout in self.layouts
            for row in self.head(layout)
            if (names := _column_names(row.cells, required))
        ]
        self.refuse_several_sheets([layout for layout, _, _ in found])
        # Names hold spaces, so that separator is the last resort.
        best = max(found, key=lambda item: (item[0] != " ", len(item[1])), default=None)
        return self.table(*best) if best else None

    def refuse_several_sheets(self, layouts: Sequence[str]) -> None:
        if self._sheets and len(names := list(dict.fromkeys(layouts))) > 1:
            raise InputError(
                f"{self.path}: the sheets {names[0]!r} and {names[1]!r} both hold such a table; "
                "join them, or hide all but one"
            )

    def table(self, layout: str, names: list[str], header: Row) -> Table:
        """The rows below `header`, less any repeats of it, as in files that were joined."""
        rows = [r for r in self.rows(layout) if r.line > header.line and r.cells != header.cells]
        if rows and header.cells[:1] == ["#"] and not rows[0].cells[0].isdigit():
            names = names[1:]  # a comment mark in a cell of its own, as in LFW's and PubFig's files
        table = Table(self.path, tuple(names), rows, self._doubt)
        seen = set()
        for name in filter(None, names):
            if name in seen:
                raise table.error(header, f"two columns are called '{name}'")
            seen.add(name)
        for row in rows:
            if len(row.cells) > len(names):
                cause = f"{len(row.cells)} cells under {len(names)} column names"
                raise table.error(
                    row, f"{cause}; name each column, and quote cells with separators"
                )
            row.cells.extend([""] * (len(names) - len(row.cells)))
        return table


def _cleaned(raw: list[str]) -> list[str]:
    cells = [cell.strip() for cell in raw]
    joined = "".join(cells)
    if "'" in joined or "\0" in joined or not joined.isascii():
        cells = [_plain(cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain(cell: str) -> str:
    if cell.startswith("'") and FORMULA.match(cell):
        cell = cell[1:]
    return unicodedata.normalize("NFC", cell.strip("\0"))


def _column_names(cells: list[str], required: Titles) -> list[str] | None:
    names = [normalise_name(cell) for cell in cells]
    for name, others in required.items():
        title = next((title for title in (name, *others) if title in names), None)
        if title is None:
            return None
        names[names.index(title)] = name
    return names
