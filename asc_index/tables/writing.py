"""CSV that a spreadsheet opens as it was meant, and never runs."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from asc_index.tables.cells import FORMULA

_LONG_NUMBER = re.compile(r"[0-9]{12,}")  # Excel would show it, and save it, as 1.23457E+11
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def with_times(
    header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Rows about videos have three more cells. Their columns appear only if there is such a row."""
    table = list(map(tuple, rows))
    more = ["start", "end", "time"] if any(len(row) > len(header) for row in table) else []
    titles = [*header, *more]
    return titles, [row + (None,) * (len(titles) - len(row)) for row in table]


def write_csv(
    file: TextIO | str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write to an open text file, or as UTF-8 to a path. None and NaN become empty cells.

    For spreadsheets, a formula gets a leading apostrophe, a long whole number a trailing tab, and
    a table that is not all ASCII a byte order mark. `TableFile` takes them off again.
    """
    text = "".join(",".join(map(_cell, row)) + "\n" for row in chain([header], rows))
    text = text if text.isascii() else "\N{BYTE ORDER MARK}" + text
    if isinstance(file, str | os.PathLike):
        Path(file).write_text(text, "utf-8", newline="")
    else:
        file.write(text)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if _LONG_NUMBER.fullmatch(str(value)):
        return f'"{value}\t"'  # int() and pandas pass over the tab, as they would not an apostrophe
    if isinstance(value, numbers.Real):
        return "" if math.isnan(value) else str(value)
    text = str(value).encode("utf-8", "backslashreplace").decode()  # names that were not UTF-8
    if FORMULA.match(text):
        text = "'" + text
    # csv.writer leaves a lone \r bare, and the separators of other locales too.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
