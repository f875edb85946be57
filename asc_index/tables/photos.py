"""Tables with a row a photo, and which file each row means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from asc_index.display import normalise_name
from asc_index.errors import InputError
from asc_index.tables.cells import parse_number
from asc_index.tables.reading import Row, Table, TableFile, Titles

_PHOTO_TITLES = (
    *("file_path", "filepath", "image_path", "photo_path", "file", "filename", "file_name"),
    *("photo", "image", "picture", "img", "image_name", "image_id"),
)
_FILE_NAME = re.compile(r"[^\t;,|]*[^\t;,|.]\.(?!csv|txt|tsv|xls)[a-z][a-z0-9]{1,3}", re.IGNORECASE)
_TOTALS = ("total", "totals", "sum", "grand_total")
_NUMBERED = re.compile(r"(.*?)_?([0-9]{1,9})")

# One way to match: the key of each row, and the keys under which a file may be named.
_Attempt = tuple[Sequence[Hashable], Callable[[str], Iterable[Hashable]]]


@dataclass(frozen=True, eq=False)
class PhotoRows:
    """The photo that each row names: by a path or, if `numbered`, as "person/number"."""

    path: str
    photos: tuple[str, ...]
    lines: tuple[int, ...]
    numbered: bool

    def locate(self, files: Sequence[str | os.PathLike[str]]) -> list[int | None]:
        """For each row, its place in `files`, or None. A row that fits several is an error."""
        found = self.candidates(files)
        for line, photo, places in zip(self.lines, self.photos, found, strict=True):
            if len(places) > 1:
                one, other = (os.path.abspath(files[place]) for place in places[:2])
                raise InputError(
                    f"{self.path}, line {line}: {photo!r} could be {one} or {other}; "
                    "give more of its path"
                )
        return [places[0] if places else None for places in found]

    def candidates(self, files: Sequence[str | os.PathLike[str]]) -> list[list[int]]:
        """For each row, the places in `files` that it can mean.

        A row's path may start at any folder above its file. Letter case, the kind of slash and
        the extension count only where they tell files apart. If no row is found that way, the
        collection was moved, and a path's last two parts are enough.
        """
        names = [unicodedata.normalize("NFC", os.path.abspath(file)) for file in files]
        if self.numbered:
            rows = [_person_and_number(photo + ".") for photo in self.photos]
            return self._places(names, [(rows, lambda name: [_person_and_number(name)])])
        places = self._places(names, chain([self._from_top(names)], self._by_endings(0)))
        return places if any(places) else self._places(names, self._by_endings(2))

    def _from_top(self, names: Sequence[str]) -> _Attempt:
        """Paths that start at the folder which holds all the files."""
        first, last = (_parts(end(names, default="")) for end in (min, max))
        pairs = enumerate(zip(first, last, strict=False))
        depth = next((n for n, (a, b) in pairs if a != b), len(first) - 1)
        return [_parts(photo) for photo in self.photos], lambda name: [_parts(name)[depth:]]

    def _by_endings(self, most_parts: int) -> Iterator[_Attempt]:
        """Ever looser spellings of the rows' last `most_parts` parts; 0 takes them all."""

        def attempt(spell: Callable[[str], str]) -> _Attempt:
            rows = [_parts(spell(photo))[-most_parts:] for photo in self.photos]
            lengths = {len(parts) for parts in rows}
            return rows, lambda name: {_parts(spell(name))[-n:] for n in lengths}

        return map(attempt, (str, str.casefold, _loose))

    def _places(self, names: Sequence[str], attempts: Iterable[_Attempt]) -> list[list[int]]:
        places: list[list[int]] = [[] for _ in self.photos]
        for row_keys, keys_of_file in attempts:
            taken = {found[0] for found in places if len(found) == 1}
            files_by_key = defaultdict(list)
            for place, name in enumerate(names):
                for key in keys_of_file(name) if place not in taken else ():
                    files_by_key[key].append(place)
            pairs = zip(places, row_keys, strict=True)
            places = [found or files_by_key.get(key, []) for found, key in pairs]
            if all(places):
                break
        return places


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _loose(path: str) -> str:
    return re.sub(r"\.[a-z][a-z0-9]{1,3}$", "", path.casefold()).replace("\xa0", " ")


def _person_and_number(path: str) -> Hashable:
    """The same for Ann_Lee_0012.jpg and for Ann Lee/12.jpg."""
    *_, folder, name = ("", "", *_parts(path))
    match = _NUMBERED.fullmatch(normalise_name(name.rpartition(".")[0]))
    return (match[1] or normalise_name(folder), int(match[2])) if match else path


def read_photo_table(
    path: str | os.PathLike[str], others: Titles, blanks: bool = False
) -> tuple[Table, PhotoRows]:
    """A table whose photos are named by a path column, or by person and image number.

    A row that names no photo is an error, unless `blanks`.
    """
    file = TableFile(path)
    table = (
        file.with_header({"path": _PHOTO_TITLES, **others})
        or file.with_header({"person": (), "imagenum": ()})
        or _by_file_names(file)
    )
    if table is None:
        raise InputError(f"{file.path}: no column names the photos; call one 'path'")
    numbered = "path" not in table.columns
    if table.rows and _is_total(table.rows[-1]):
        table.rows.pop()
    if not table.rows:
        raise InputError(f"{file.path}: there are no rows below the header")
    photos = _numbered_photos(table) if numbered else table.column("path")
    for row, photo in zip(table.rows, photos, strict=True):
        if not (photo or blanks):
            raise table.error(row, "the row names no photo")
    lines = tuple(row.line for row in table.rows)
    return table, PhotoRows(file.path, tuple(photos), lines, numbered)


def _is_total(row: Row) -> bool:
    return normalise_name(next(filter(None, row.cells))) in _TOTALS and not _file_columns(row)


def _numbered_photos(table: Table) -> list[str]:
    photos = []
    cells = zip(table.rows, table.column("person"), table.column("imagenum"), strict=True)
    for row, person, cell in cells:
        number = parse_number(cell)
        if not person or number is None or not number.is_integer():
            raise table.error(row, "the row needs a person and a whole image number")
        photos.append(f"{normalise_name(person)}/{int(number)}")
    return photos


def _file_columns(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row.cells) if _FILE_NAME.fullmatch(cell)]


def _by_file_names(file: TableFile) -> Table | None:
    """A table whose photo column has an unusual title or none, found by what its cells hold."""
    starts = [
        (layout, number)
        for layout in file.layouts
        for number, row in enumerate(file.head(layout))
        if row.cells[1:] and _file_columns(row)
    ]
    if not starts:
        return None
    file.refuse_several_sheets([layout for layout, _ in starts])
    layout, first = starts[0]
    head = file.head(layout)
    row = head[first]
    place = _file_columns(row)[0]
    header = head[first - 1] if first else Row(0, [])
    names = [normalise_name(cell) for cell in header.cells]
    if place == 0 and len(names) == len(row.cells) - 1 > 1:
        names.insert(0, "")  # CelebA leaves the title out
    if len(names) < len(row.cells):
        names = [""] * len(row.cells)
    names[place] = "path"
    return file.table(layout, names, header)
