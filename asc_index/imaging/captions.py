"""Captions in any script. Pillow draws a string in one font, so we choose one for each letter."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from unicodedata import normalize

from PIL.ImageDraw import ImageDraw
from PIL.ImageFont import FreeTypeFont, Layout, truetype

from asc_index.samples import package_folder

LINE_HEIGHT = 16
_FONT_SIZE = 12
_MOST_LINES = 4  # for one line of a caption


def wrapped(caption: str, width: int) -> list[str]:
    """Lines that fit `width`. A letter that no installed font has is written as its code."""
    lines = []
    for line in normalize("NFC", caption).splitlines():
        letters = [each if _font_of(each) else ascii(each)[1:-1] for each in line]
        own = list(_broken(letters, width))
        if len(own) > _MOST_LINES:  # cut from the middle, since file names differ at their ends
            end = next(_broken([each[::-1] for each in letters[::-1]], width - _FONT_SIZE))
            own[_MOST_LINES - 1 :] = ["…" + end[::-1]]
        lines += own
    return lines


def draw_centred(draw: ImageDraw, x: float, top: int, line: str) -> None:
    runs = [(font or _own_font(), "".join(letters)) for font, letters in groupby(line, _font_of)]
    x -= sum(font.getlength(text) for font, text in runs) / 2
    for font, text in runs:
        draw.text((x, top + _FONT_SIZE), text, "#222222", font, anchor="ls")
        x += font.getlength(text)


def _broken(letters: list[str], width: int) -> Iterator[str]:
    line, length = "", 0.0
    for letter in letters:
        if length + _width_of(letter) > width:
            yield line
            line, length = "", 0.0
        line, length = line + letter, length + _width_of(letter)
    yield line


@lru_cache(4096)
def _width_of(letter: str) -> float:
    return (_font_of(letter[0]) or _own_font()).getlength(letter)


@lru_cache(4096)
def _font_of(letter: str) -> FreeTypeFont | None:
    if not letter.isprintable():
        return None
    if _has(_own_font(), letter):
        return _own_font()
    return next((font for font in _system_fonts() if _has(font, letter)), None)


def _has(font: FreeTypeFont, letter: str) -> bool:
    """Whether it draws something other than its sign for a missing letter."""
    with suppress(OSError):
        plain = font.font_variant(layout_engine=Layout.BASIC)  # shaping adds a base to a mark
        drawn, missing = (plain.getmask(each) for each in (letter, "\U0010ffff"))
        return letter == " " or (any(bytes(drawn)) and bytes(drawn) != bytes(missing))
    return False


@cache
def _own_font() -> FreeTypeFont:
    """DejaVu Sans, which matplotlib ships: it covers far more scripts than Pillow's own font."""
    return truetype(package_folder("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf", _FONT_SIZE)


@cache
def _system_fonts() -> list[FreeTypeFont]:
    """The largest first, so that neighbouring letters mostly share a font."""
    from matplotlib.font_manager import findSystemFonts

    fonts = []
    for path in map(Path, sorted(findSystemFonts())):
        with suppress(OSError):
            font = truetype(path, _FONT_SIZE)
            is_styled = any(style in str(font.getname()[1]) for style in ("Bold", "Italic", "Obli"))
            if "LastResort" not in path.name:  # it has a placeholder for every letter
                fonts.append(((is_styled, -path.stat().st_size), font))
    return [font for _, font in sorted(fonts, key=lambda each: each[0])]
