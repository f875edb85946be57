"""Hits as a CSV table or a contact sheet."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from asc_index.collection.search.hits import Hit
from asc_index.collection.search.results import Hits
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box

if TYPE_CHECKING:
    from PIL.Image import Image

    from asc_index.collection.search.explain import Explanation
    from asc_index.imaging.sheet import Tile

LARGEST_SHEET = 2000
_FACE_SIDE, _PHOTO_SIDE = 144, 280
_SOFTWARE_TAG = 0x0131
_SHEET_MAKER = "asc-index contact sheet"
_DIGITS = {"score": 5, "chance": 4, "person_chance": 4}


def paths_text(hits: Sequence[Hit]) -> bytes:
    """A line for each photo, as the file system spells its path."""
    return b"".join(os.fsencode(f"{path}\n") for path in dict.fromkeys(hit.path for hit in hits))


def hits_table(hits: Sequence[Hit]) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each hit as `Hit.to_record` gives it. Unknown values are None."""
    records = [hit.to_record() for hit in hits]
    for record in records:
        record |= {n: record[n] and round(record[n], digits) for n, digits in _DIGITS.items()}
    blank = Hit(0, "", (), 0, Box(0, 0, 0, 0), None, {}, 0, 0, None).to_record()
    header = list(dict.fromkeys(name for record in (blank, *records) for name in record))
    return header, [[record.get(name) for name in header] for record in records]


def save_sheet(
    path: Path, hits: Hits, crops: Sequence[Callable[[int], bytes]], whole_photos: bool = False
) -> None:
    """Draw the faces, or the photos with the faces framed. `crops` has each `Index.crop`."""
    from asc_index.imaging.sheet import Tile

    _check_sheet(path, len(hits))
    has_photos = any(hit.face is None for hit in hits)
    tiles = [
        ((whole_photos or hit.face is None) and _photo_tile(hit, caption))
        or Tile(_crop(hit, crops), caption)
        for hit, caption in zip(hits, hits.captions(), strict=True)
    ]
    save_tiles(path, tiles, _PHOTO_SIDE if whole_photos or has_photos else _FACE_SIDE)


def save_tiles(path: Path, tiles: "Sequence[Tile]", side: int = _FACE_SIDE) -> None:
    from asc_index.imaging.sheet import Tile, contact_sheet

    _check_sheet(path, len(tiles))
    _save(path, contact_sheet(tiles or [Tile(None, "nothing to show")], side=side))


def save_explanation(
    path: Path, stages: "Sequence[Tile]", hits: Hits, explanations: "Sequence[Explanation]"
) -> None:
    """Draw the query's stages, then what gave each hit its score."""
    from asc_index.collection.search.explain_pictures import explanation_sheet

    _check_sheet(path, len(explanations))
    _save(path, explanation_sheet(stages, list(zip(hits.captions(), explanations, strict=False))))


def _check_sheet(path: Path, tiles: int) -> None:
    if tiles > LARGEST_SHEET:
        raise InputError(f"{path}: a sheet holds at most {LARGEST_SHEET} faces; lower --top")
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise InputError(f"{path}: a sheet's name must end in .png, .jpg or .webp")
    # `search --sheet her.jpg --with ...` is an easy slip, and must not cost the photo.
    if path.exists() and not _is_sheet(path):
        raise InputError(f"{path} exists and is not a contact sheet: choose another name")


def _save(path: Path, sheet: "Image") -> None:
    exif = sheet.getexif()
    exif[_SOFTWARE_TAG] = _SHEET_MAKER
    sheet.save(path, exif=exif)


def _is_sheet(path: Path) -> bool:
    """Whether a file may be overwritten: it is empty, or an earlier sheet."""
    from PIL import Image

    if not path.stat().st_size:
        return True
    with suppress(OSError), Image.open(path, formats=["PNG", "JPEG", "WEBP"]) as picture:
        return bool(picture.getexif().get(_SOFTWARE_TAG) == _SHEET_MAKER)
    return False


def _crop(hit: Hit, crops: Sequence[Callable[[int], bytes]]) -> bytes | None:
    if hit.face is None:
        return None
    for crop in crops:
        with suppress(NotFoundError):
            return crop(hit.face)
    return None


def _photo_tile(hit: Hit, caption: str) -> "Tile | None":
    """None if the photo is offline, or its file has changed."""
    from asc_index.collection.media.originals import Original
    from asc_index.imaging.metadata import sidecar_orientation
    from asc_index.imaging.sheet import Tile

    original = Original.among(hit.photo, hit.paths)
    try:
        if hit.span:  # a companion's box belongs to another frame
            with original.frame(hit.locator) as page:
                scale = _PHOTO_SIDE / max(page.size)
                boxes = [hit.box.scaled(scale)] if hit.box else []
                return Tile(page.view(scale), caption, boxes=boxes)
        path = original.path()
    except ImageError:
        return None
    boxes = [each.box for each in (hit, *hit.together) if each.box]
    return Tile(path, caption, boxes=boxes, page=hit.page, orientation=sidecar_orientation(path))
