"""Hits as a CSV table or a contact sheet."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from asc_index.collection.search.hits import Hit
from asc_index.errors import InputError, NotFoundError
from asc_index.tables import write_csv

if TYPE_CHECKING:
    from PIL.Image import Image

    from asc_index.collection.search.explain import Explanation
    from asc_index.imaging.sheet import Tile

LARGEST_SHEET = 2000
_SOFTWARE_TAG = 0x0131
_SHEET_MAKER = "asc-index contact sheet"
_COLUMNS = "rank face path page left top width height score chance person".split()  # noqa: SIM905


def write_hits_csv(file: TextIO, hits: Sequence[Hit]) -> None:
    """One row a hit, with a column for each attribute. Unknown values are empty."""
    attributes = list(dict.fromkeys(name for hit in hits for name in hit.attributes))
    rows = (
        [hit.rank, hit.face, hit.path, hit.page, *hit.box, round(hit.score, 5)]
        + [None if hit.chance is None else round(hit.chance, 4), hit.person]
        + [hit.attributes.get(name) for name in attributes]
        for hit in hits
    )
    write_csv(file, _COLUMNS + attributes, rows)


def save_sheet(path: Path, hits: Sequence[Hit], crops: Sequence[Callable[[int], bytes]]) -> None:
    """Draw the hits with the rank, chance and file name of each. `crops` has each `Index.crop`."""
    from asc_index.imaging.sheet import Tile

    save_tiles(path, [Tile(_crop(hit, crops), _caption(hit)) for hit in hits[: LARGEST_SHEET + 1]])


def save_tiles(path: Path, tiles: "Sequence[Tile]") -> None:
    from asc_index.imaging.sheet import Tile, contact_sheet

    if len(tiles) > LARGEST_SHEET:
        raise InputError(f"{path}: a sheet holds at most {LARGEST_SHEET} faces; lower --top")
    _save(path, contact_sheet(tiles or [Tile(None, "nothing to show")]))


def save_explanation(
    path: Path, stages: "Sequence[Tile]", hits: Sequence[Hit], explanations: "Sequence[Explanation]"
) -> None:
    """Draw the query's stages, then what gave each hit its score."""
    from asc_index.collection.search.explain_pictures import explanation_sheet

    _save(
        path, explanation_sheet(stages, list(zip(map(_caption, hits), explanations, strict=False)))
    )


def _save(path: Path, sheet: "Image") -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise InputError(f"{path}: a sheet's name must end in .png, .jpg or .webp")
    # `search --sheet her.jpg --with ...` is an easy slip, and must not cost the photo.
    if path.exists() and not _is_sheet(path):
        raise InputError(f"{path} exists and is not a contact sheet: choose another name")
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
    for crop in crops:
        with suppress(NotFoundError):
            return crop(hit.face)
    return None


def _caption(hit: Hit) -> str:
    measure = f"score {hit.score:.2f}" if hit.chance is None else f"{hit.chance:.0%} match"
    return f"{hit.rank}. {measure}\n{hit.person or Path(hit.path).name}"
