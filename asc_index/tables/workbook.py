"""The cells of a spreadsheet's own file (.xlsx, .xls, .ods), as text."""

import io
from functools import partial

from asc_index.errors import InputError
from asc_index.isolation import MEGABYTE, PAGE_SECONDS, ChildLostError, Sandbox

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SPARE_MEMORY = 600 * MEGABYTE
_MEMORY_PER_BYTE = 100  # of the file, which is compressed
_SECONDS_PER_BYTE = 5 / MEGABYTE


def read_sheets(data: bytes, path: str) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet that holds something, by its name.

    calamine fills the whole rectangle up to the last cell, and aborts its process if memory runs
    out. So it has a process of its own.
    """
    memory = _SPARE_MEMORY + _MEMORY_PER_BYTE * len(data)
    seconds = PAGE_SECONDS + _SECONDS_PER_BYTE * len(data)
    try:
        with Sandbox() as sandbox:
            return sandbox.call(partial(_read, data, path), memory, seconds)
    except ChildLostError as error:
        raise InputError(
            f"{path}: {error}; delete any stray cell far from the table (Ctrl+End goes there)"
        ) from None


def _read(data: bytes, path: str) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    is_ods = b"opendocument" in data[:100]
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in visible]
    except CalamineError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: the workbook cannot be read ({cause})") from error
    texts = {}
    for sheet in sheets:
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = [list(map(_text, row)) for row in cells]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:  # one name beside several photos
                row[left : left + 1] = rows[top][left : left + 1]
        if any(map(any, rows)):
            texts[sheet.name] = rows
    return texts


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(getattr(cell, "value", cell))  # an error cell's value is "#REF!" or the like
