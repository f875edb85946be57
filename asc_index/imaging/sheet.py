"""Many small pictures on one sheet, each with a caption."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.imaging.captions import LINE_HEIGHT, draw_centred, wrapped
from asc_index.imaging.reading import ImageSource, open_pages

_GAP = 10
_FRAME = 4


class Tile(NamedTuple):
    """A picture, or None for an empty place; a caption of any number of lines; a frame.

    For a whole photo: the faces to outline, and the page and orientation that they lie on.
    """

    picture: ImageSource | None
    caption: str = ""
    frame_colour: str | tuple[int, int, int] | None = None
    boxes: Sequence[Box] = ()
    page: int = 0
    orientation: int | None = None


def contact_sheet(
    tiles: Sequence[Tile], columns: int | None = None, side: int = 144
) -> Image.Image:
    """Lay tiles out in rows, each picture fitted into a square of `side` pixels.

    Where a picture cannot be read, the cause stands in its place.
    """
    if not tiles:
        raise InputError("a contact sheet needs at least one picture")
    columns = min(columns or max(math.ceil(math.sqrt(1.5 * len(tiles))), 5), len(tiles))
    cell = side + 2 * _FRAME
    captions = [wrapped(tile.caption, cell) for tile in tiles]
    across, down = cell + _GAP, cell + max(map(len, captions)) * LINE_HEIGHT + _GAP
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "white")
    draw = ImageDraw.Draw(sheet)

    def write(lines: list[str], left: int, top: int) -> None:
        for number, line in enumerate(lines):
            draw_centred(draw, left + cell / 2, top + number * LINE_HEIGHT, line)

    for place, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        x, y = _GAP + place % columns * across, _GAP + place // columns * down
        try:
            if picture := _picture(tile, side):
                sheet.paste(
                    picture, (x + (cell - picture.width) // 2, y + (cell - picture.height) // 2)
                )
        except ImageError as error:
            write(wrapped(error.reason, cell), x, y + cell // 2 - LINE_HEIGHT)
        write(caption, x, y + cell + 1)
    return sheet


def _picture(tile: Tile, side: int) -> Image.Image | None:
    if tile.picture is None:
        return None
    pages = open_pages(tile.picture, orientation=tile.orientation)
    if (page := next((page for page in pages if page.number >= tile.page), None)) is None:
        raise ImageError("the photo", f"it has no page {tile.page + 1}")
    scale = side / max(page.size)
    picture = Image.fromarray(page.view(scale))
    for box in (box.scaled(scale) for box in tile.boxes):
        for colour, margin, width in (("black", 4, 4), ("yellow", 3, 2)):  # seen on any ground
            edges = box.left - margin, box.top - margin, box.right + margin, box.bottom + margin
            ImageDraw.Draw(picture).rectangle(edges, outline=colour, width=width)
    return ImageOps.expand(picture, _FRAME, tile.frame_colour or "white")
