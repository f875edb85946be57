"""Names as a spreadsheet: a row for each photo and person, with a box where one is needed."""

import io
import math
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from asc_index.collection.annotations.results import Exported, Imported
from asc_index.collection.annotations.verdicts import clean_name
from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import FileState
from asc_index.collection.media.originals import refuse_if_changed
from asc_index.collection.people.exchange.claims import Claim, NamedBox, NameImport, faces_on
from asc_index.collection.report import Failure
from asc_index.collection.search.person_search import suggestion_chances
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.modelstore.cache import replacing
from asc_index.progress import Progress
from asc_index.tables import Table, normalise_name, write_csv
from asc_index.tables.cells import parse_number, parse_pixels
from asc_index.tables.photos import read_photo_table

_PERSON_TITLES = (
    *("person_name", "full_name", "name", "who", "people", "names", "sitter", "identity"),
    *("subject", "label"),
)
_BOX_TITLES = {
    "left": ("x", "x1", "xmin", "x_min"),
    "top": ("y", "y1", "ymin", "y_min"),
    "width": ("w",),
    "height": ("h",),
    "right": ("x2", "xmax", "x_max"),
    "bottom": ("y2", "ymax", "y_max"),
}
_NO_NAMES = {"", "unknown", "unidentified", "unnamed", "n_a", "nan", "none", "null", "tbd"}
_SEVERAL_NAMES = re.compile(r"[;|]| (?:and|[&+/]) |,.*,(?! ?[JS]r\b)|^\S+ [^,]+, \S+ \S")
# A face is clearly the main one with so many times the area of any other: anywhere, in the centre.
_MAIN_ANYWHERE, _MAIN_IN_CENTRE = 3.0, 1.5


def main_face(catalog: Catalog, photo: bytes, page: int | None = None) -> int:
    """The only or clearly main face of a photo."""
    faces = sorted(faces_on(catalog, photo, page), key=lambda each: -each[1].area)
    if not faces:
        raise InputError("no face was found in the photo: give a box")
    (face, box), sizes = faces[0], catalog.photo(photo).sizes
    width, height = sizes[page or 0]
    is_central = box.left <= width / 2 <= box.right and box.top <= height / 2 <= box.bottom
    margin = _MAIN_IN_CENTRE if is_central else _MAIN_ANYWHERE
    pages = {catalog.face(each).locator.page for each, _ in faces if each is not None}
    if len(faces) > 1 and (box.area < margin * faces[1][1].area or len(pages) > 1):
        raise InputError(f"the photo has {len(faces)} faces and no clearly main one: give a box")
    if face is None:
        raise InputError("the photo's main face was erased with forget")
    return face


def import_table(job: NameImport, path: PathLike, progress: Progress) -> Imported:
    table, rows = read_photo_table(path, {"person": _PERSON_TITLES}, blanks=True)
    columns = _columns(table)
    with reading(job.engine) as catalog:
        files = {
            catalog.path_of(key): file.photo
            for key, file in catalog.files_under()
            if file.state is FileState.PRESENT
        }
        paths = list(files)
        boxed: dict[tuple[bytes, int], dict[tuple[Box, str], NamedBox]] = defaultdict(dict)
        plain: dict[int, list[Claim[str]]] = defaultdict(list)
        for done, (row, places) in enumerate(zip(table.rows, rows.candidates(paths), strict=True)):
            progress(done, len(table.rows))
            source = f"{table.path}, line {row.line}"
            cells = {name: row.cells[place] for name, place in columns.items()}
            try:
                file = _file(rows.photos[done], [paths[place] for place in places], files)
                refuse_if_changed(catalog, file, photo := files[file])
                page, box = _page(cells, len(catalog.photo(photo).sizes)), _box(cells)
                name = _name(cells, has_box=box is not None)
                if box is None:
                    face = main_face(catalog, photo, page)
                    plain[face].append(Claim(source, face, name))
                else:  # the rows of a photo's copies say the same
                    boxed[photo, page or 0].setdefault((box, name), NamedBox(source, box, name))
            except (ImageError, InputError) as error:
                reason = error.reason if isinstance(error, ImageError) else str(error)
                cause = ": ".join(filter(None, (rows.photos[done], reason)))
                job.skip(source, cause)
        for (photo, page), boxes in boxed.items():
            job.add_boxes(catalog, photo, page, list(boxes.values()))
    for own in plain.values():
        if len({comparable_name(claim.said) for claim in own}) == 1:
            job.claims.append(own[0])
        else:
            for claim in own:
                job.skip(claim.source, "other rows give this photo another name: give each a box")
    return job.finish(lambda: progress(len(table.rows), len(table.rows)))


def export_table(
    catalog: Catalog, profile: Profile, file: PathLike | TextIO, unconfirmed: bool
) -> Exported:
    """A row for each named face in each copy of its photo."""
    named = [(face, name) for p, name in catalog.names().items() for face in catalog.faces_of(p)]
    suggested = {face for face, _ in named if not catalog.tag(face).confirmed}
    chances = suggestion_chances(catalog, profile, suggested) if unconfirmed else {}
    rows, count, failed = [], 0, []
    for face, name in named:
        if face in suggested and not unconfirmed:
            continue
        entry, chance = catalog.face(face), chances.get(face)
        state = ("no" if face in suggested else "yes", chance and round(chance, 4))
        paths = catalog.paths_of(entry.photo)
        rows += [
            (path, name, *entry.locator.box, entry.locator.page, face, *state) for path in paths
        ]
        count += bool(paths)
        if not paths and face not in suggested:
            failed.append(Failure(f"face {face}", f"the photo of {name} is gone, so it has no row"))
    header = ("path", "person", *Box._fields, "page", "face", "confirmed", "chance")
    if isinstance(file, str | os.PathLike):
        write_csv(text := io.StringIO(), header, sorted(rows))
        with replacing(Path(file).resolve()) as whole:
            whole.write(text.getvalue().encode())
    else:
        write_csv(file, header, sorted(rows))
    return Exported(1, 0, count, 0 if unconfirmed else len(suggested), tuple(failed))


def _columns(table: Table) -> dict[str, int]:
    """The place of each column that is read."""
    titles = {"person": _PERSON_TITLES, "page": (), "confirmed": (), "box": ("bbox",)}
    titles |= {side: (*others, f"box_{side}") for side, others in _BOX_TITLES.items()}
    found = {}
    for name, others in titles.items():
        if title := next((each for each in (name, *others) if each in table.columns), None):
            found[name] = table.columns.index(title)
    if "person" not in found:
        if len(table.columns) != 2:
            raise InputError(f"{table.path}: no column names the people; call one 'person'")
        found["person"] = 1 - table.columns.index("path")
    sides = found.keys() & _BOX_TITLES.keys()
    if sides <= {"width", "height"}:  # those of the scan
        return {name: place for name, place in found.items() if name not in sides}
    if not any(
        sides >= {"left", "top", *ends} for ends in (("width", "height"), ("right", "bottom"))
    ):
        raise InputError(f"{table.path}: a box needs the columns left, top, width and height")
    return found


def _file(text: str, paths: list[str], files: dict[str, bytes]) -> str:
    if not text:
        raise InputError("the row names no photo")
    if not paths:
        with suppress(ValueError):  # the system may refuse such a name
            if (linked := os.path.realpath(text)) in files:
                return linked
        raise InputError("that photo is not in the index")
    if len({files[path] for path in paths}) > 1:
        raise InputError(f"it could be {paths[0]} or {paths[1]}; give more of its path")
    return paths[0]


def _name(cells: dict[str, str], has_box: bool) -> str:
    text = cells["person"]
    if normalise_name(text) in _NO_NAMES:
        raise InputError("the row names nobody")
    if parse_number(cells.get("confirmed", "")) == 0:
        raise InputError(f"{text!r} is not confirmed: write yes in that column to take it")
    if not has_box and _SEVERAL_NAMES.search(text):
        raise InputError(f"{text!r} looks like several names: give each a row and a box")
    return clean_name(text)


def _page(cells: dict[str, str], pages: int) -> int | None:
    """It may be an album's page too, so it counts only in a file that has several."""
    if pages < 2 or not cells.get("page"):
        return None
    page = parse_pixels(cells["page"])
    if not (page.is_integer() and 0 <= page < pages):
        raise InputError(f"the photo has no page {page:g}; pages are counted from 0")
    return int(page)


def _box(cells: dict[str, str]) -> Box | None:
    has_size = "width" in cells and "height" in cells
    sides = ("left", "top", *(("width", "height") if has_size else ("right", "bottom")))
    texts = [cells.get(side, "") for side in sides]
    if not any(texts):
        texts, has_size = re.findall(r"[^\s,;()\[\]]+", cells.get("box", "")), True
    numbers = list(map(parse_pixels, texts))
    if all(map(math.isnan, numbers)):
        return None
    if len(numbers) != 4 or not all(abs(each) < 2**30 for each in numbers):
        raise InputError("a box is four numbers: left, top, width and height")
    left, top, width, height = numbers
    width, height = (width, height) if has_size else (width - left, height - top)
    if min(width, height) <= 1:
        raise InputError(f"the box is {width:g} x {height:g}: give it in pixels")
    return Box(*map(round, (left, top, width, height)))
