"""Names as a spreadsheet: a row for each photo and person, with a box where one is needed."""

import io
import math
import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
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
from asc_index.collection.people.exchange.claims import faces_on
from asc_index.collection.people.exchange.name_import import NamedBox, NameImport
from asc_index.collection.report import Failure
from asc_index.collection.search.filters import seconds_in
from asc_index.collection.search.person_search import suggestion_chances
from asc_index.display import count_of
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.modelstore.cache import replacing
from asc_index.progress import Progress
from asc_index.tables import Table, normalise_name, write_csv
from asc_index.tables.cells import parse_number, parse_pixels
from asc_index.tables.encoding import table_encoding
from asc_index.tables.photos import read_photo_table
from asc_index.tables.writing import with_times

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
_NO_NAMES = {"unknown", "unidentified", "unnamed", "n_a", "nan", "none", "null", "tbd"}
_SEVERAL_NAMES = re.compile(r"\n| (?:and|[&+/]) |,.*,(?! ?[JS]r\b)|^\S+ [^,]+, \S+ \S")


def import_table(
    job: NameImport, path: PathLike, encoding: str | None, progress: Progress
) -> Imported:
    with table_encoding(encoding):
        table, rows = read_photo_table(path, {"person": _PERSON_TITLES}, blanks=True)
    columns, passed_over, unconfirmed = _columns(table), 0, 0
    with reading(job.engine) as catalog:
        files = {
            catalog.path_of(key): file.photo
            for key, file in catalog.files_under()
            if file.state is FileState.PRESENT
        }
        paths = list(files)
        boxed: dict[tuple[bytes, int], dict[tuple[Box, str], NamedBox]] = defaultdict(dict)
        paged: dict[tuple[bytes, int], dict[str, tuple[str, str]]] = defaultdict(dict)
        for done, (row, places) in enumerate(zip(table.rows, rows.candidates(paths), strict=True)):
            progress(done, len(table.rows))
            source = f"{table.path}, line {row.line}"
            cells = {name: row.cells[place] for name, place in columns.items()}
            if not _names_somebody(cells):
                passed_over += 1
                unconfirmed += bool(cells["person"] and _confirmation(cells) == 0)
                continue
            try:
                file = _file(rows.photos[done], [paths[place] for place in places], files)
                refuse_if_changed(catalog, file, photo := files[file])
                page, box = _page(cells, len(catalog.photo(photo).sizes)), _box(cells)
                names = _names(cells, has_box=box is not None)
                for name in names:
                    if box is not None and catalog.photo(photo).duration:
                        job.add_moment(catalog, photo, _time(cells), NamedBox(source, box, name))
                    elif box is not None:  # the rows of a photo's copies say the same
                        named = NamedBox(source, box, name)
                        boxed[photo, page or 0].setdefault((box, name), named)
                    elif page is not None:
                        paged[photo, page].setdefault(comparable_name(name), (source, name))
                    else:
                        job.add_name(source, photo, name)
            except (ImageError, InputError) as error:
                reason = error.reason if isinstance(error, ImageError) else str(error)
                cause = ": ".join(filter(None, (rows.photos[done], reason)))
                job.skip(source, cause)
        for (photo, page), said in paged.items():
            _name_page(job, catalog, photo, page, list(said.values()))
        for (photo, page), boxes in boxed.items():
            job.add_boxes(catalog, photo, page, list(boxes.values()))
    imported = job.finish(lambda: progress(len(table.rows), len(table.rows)))
    notes = (f"{table.doubt}. If that is wrong, undo it and give the encoding (--encoding).",)
    imported = replace(imported, passed_over=passed_over, unconfirmed=unconfirmed)
    return replace(imported, notes=notes) if table.doubt else imported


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
        page, box, span = entry.locator
        rows += [(path, name, *box, page, face, *state, *(span or ())) for path in paths]
        count += bool(paths)
        if not paths and face not in suggested:
            failed.append(Failure(f"face {face}", f"the photo of {name} is gone, so it has no row"))
    titles = ("path", "person", *Box._fields, "page", "face", "confirmed", "chance")
    header, rows = with_times(titles, rows)
    if isinstance(file, str | os.PathLike):
        write_csv(text := io.StringIO(), header, sorted(rows))
        with replacing(Path(file).resolve()) as whole:
            whole.write(text.getvalue().encode())
    else:
        write_csv(file, header, sorted(rows))
    return Exported(1, 0, count, 0 if unconfirmed else len(suggested), tuple(failed))


def _columns(table: Table) -> dict[str, int]:
    """The place of each column that is read."""
    titles = {"person": _PERSON_TITLES, "page": (), "time": (), "confirmed": (), "box": ("bbox",)}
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


def _confirmation(cells: dict[str, str]) -> float | None:
    """1 for yes, and 0 for no."""
    return parse_number(cells.get("confirmed", ""))


def _names_somebody(cells: dict[str, str]) -> bool:
    """A confirmed row means its name, whatever that is. So an exported table is read back whole."""
    text, confirmed = cells["person"], _confirmation(cells)
    if confirmed in (0, 1):
        return bool(text and confirmed)
    is_placeholder = normalise_name(text) in _NO_NAMES and text != "Nan"  # a grandmother
    return not is_placeholder and any(unicodedata.category(c)[0] not in "PZ" for c in text)


def _names(cells: dict[str, str], has_box: bool) -> list[str]:
    text = cells["person"]
    names = [text] if has_box else [name for name in re.split("[;|]", text) if name.strip()]
    if not has_box and any(_SEVERAL_NAMES.search(name.strip()) for name in names):
        raise InputError(f"{text!r} looks like several names: give each a row")
    return list(map(clean_name, names))


def _name_page(
    job: NameImport, catalog: Catalog, photo: bytes, page: int, said: list[tuple[str, str]]
) -> None:
    """Recognition places a name in a file as a whole, and could choose another of its pages."""
    faces = faces_on(catalog, photo, page)
    for source, name in said:
        if len(faces) == len(said) == 1:
            job.add_boxes(catalog, photo, page, [NamedBox(source, faces[0][1], name)])
        else:
            counts = f"{count_of(len(faces), 'face')} and {count_of(len(said), 'name')}"
            job.skip(source, f"page {page} has {counts}: give a box, or leave the page out")


def _page(cells: dict[str, str], pages: int) -> int | None:
    """It may be an album's page too, so it counts only in a file that has several."""
    if pages < 2 or not cells.get("page"):
        return None
    page = parse_pixels(cells["page"])
    if not (page.is_integer() and 0 <= page < pages):
        raise InputError(f"the photo has no page {page:g}; pages are counted from 0")
    return int(page)


def _time(cells: dict[str, str]) -> float:
    if not cells.get("time"):
        raise InputError("a box in a video needs a column 'time', in seconds")
    return seconds_in(cells["time"].replace(",", "."))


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
