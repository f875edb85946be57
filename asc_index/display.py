"""Names and results as text, as JSON, and as a notebook shows them."""

import base64
import dataclasses
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, repeat
from typing import Any

ROWS_SHOWN = 10
FACES_SHOWN = 24

_FIGURE = "display:inline-block;vertical-align:top;width:112px;margin:4px;text-align:center"
_CAPTION = "font-size:11px;line-height:1.3;white-space:pre-line;overflow-wrap:anywhere"

Rows = Sequence[Mapping[str, object]]


def plain(value: Any) -> Any:
    """The `default` for `json.dumps` of anything that the library returns."""
    if isinstance(value, bytes):  # its only bytes are pictures
        return f"data:image/jpeg;base64,{base64.b64encode(value).decode()}"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def count_of(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def sentence(clause: object) -> str:
    """An error's or a reason's text, to stand alone."""
    text = str(clause).removesuffix(".")
    return f"{text[:1].upper()}{text[1:]}."


def timestamp() -> str:
    """The local time now, in ISO 8601 with its offset."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def clock(seconds: float) -> str:
    """A time in a video, as a player shows it."""
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def stretch(start: float | None, end: float | None) -> str:
    """A part of a video; nothing for a photo."""
    return "" if start is None or end is None else f"{clock(start)}-{clock(end)}"


def place_of(box: Sequence[int], page: int, start: float | None, end: float | None) -> str:
    """A face's box, with any later page or part of a video that it is in."""
    where = f" on page {page}" if page else "" if start is None else f" at {stretch(start, end)}"
    return ",".join(map(str, box)) + where


def normalise_name(name: str) -> str:
    """Lower case with underscores: "Black Hair" and "black-hair" both give "black_hair"."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in folded)
    return "_".join("".join(kept).split())


def text_table(rows: Rows) -> str:
    """Aligned columns, without those that are empty."""
    return aligned(_cells(rows))


def aligned(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(summary: str, rows: Rows) -> str:
    from html import escape

    lines = "".join(
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in line)}</tr>"
        for tag, line in zip(chain(["th"], repeat("td")), _cells(rows), strict=False)
    )
    return f"<p>{escape(summary)}</p><table>{lines}</table>"


def html_faces(summary: str, faces: Iterable[tuple[bytes | None, str]]) -> str:
    """A contact sheet of JPEGs, each with a caption of any number of lines."""
    from html import escape

    figures = "".join(
        f'<div style="{_FIGURE}">{_picture(jpeg)}'
        f'<div style="{_CAPTION}">{escape(_lines(text))}</div></div>'
        for jpeg, text in faces
    )
    return f"<p>{escape(summary)}</p><div>{figures}</div>"


def printable(text: object) -> str:
    """Escape what a terminal would obey or could not encode, as file names may hold anything."""
    whole = str(text)
    if whole.isprintable():
        return whole
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in whole)


def _picture(jpeg: bytes | None) -> str:
    return "" if jpeg is None else f'<img width="112" alt="" src="{plain(jpeg)}">'


def _cells(rows: Rows) -> list[list[str]]:
    """The header, then the rows."""
    filled = {name for row in rows for name, cell in row.items() if cell not in (None, "")}
    header = list(dict.fromkeys(name for row in rows for name in row if name in filled))
    body = [[printable("" if row.get(n) is None else row[n]) for n in header] for row in rows]
    return [header, *body] if header else []


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
