"""How many of the faces that a table of boxes marks are in an index, and how many are false."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, list_photos, some_of
from asc_index.geometry import Box
from asc_index.tables.photos import PhotoRows, read_photo_table
from asc_index.tables.reading import TableFile

LEAST_HEIGHT = 32  # of the boxes that count
LEAST_OVERLAP = 0.3
_WIDER = "wider_face_*_bbx_gt.txt"
_WIDER_INVALID = 7  # after the box, blur, expression and illumination
BOX_TITLES = {"left": ("x", "x1"), "top": ("y", "y1"), "width": ("w",), "height": ("h",)}


class Mark(NamedTuple):
    box: Box
    is_valid: bool


@dataclass(frozen=True)
class MarkedPhotos:
    dataset: Dataset  # it names no people
    marks: tuple[list[Mark], ...]  # of each photo


def read_marked_photos(folder: Path, table: Path | None = None) -> MarkedPhotos | None:
    """The photos of a folder that a table of boxes names; None if no table near it names one."""
    top = Path(os.path.realpath(folder))
    tables = [table] if table else _tables_near(top)
    if not tables:
        return None
    names = list_photos(folder)
    marks: dict[int, list[Mark]] = defaultdict(list)
    absent: dict[str, None] = {}
    for path in tables:
        rows, listed = _read_wider(path) if path.match(_WIDER) else _read_boxes(path)
        places = rows.locate([top / name for name in names])
        for place, boxes in zip(places, listed, strict=True):
            if place is not None:
                marks[place] += boxes
        if set(places) != {None}:
            absent |= {n: None for n, at in zip(rows.photos, places, strict=True) if at is None}
    if not marks:
        if table:
            raise InputError(f"{table}: it names none of the photos in {top}")
        return None
    if not any(_counts(mark) for each in marks.values() for mark in each):
        raise InputError(f"{tables[0]}: no valid box is {LEAST_HEIGHT} pixels high or more")
    shared = Path(os.path.commonpath([names[place].parent for place in marks]))
    left_out = [name for place, name in enumerate(names) if place not in marks]
    notes = [f"Photos left out, as no row names them: {some_of(left_out)}"] if left_out else []
    notes += [f"Rows left out, as their photos are not here: {some_of([*absent])}"] * bool(absent)
    kept = tuple(names[place].relative_to(shared).as_posix() for place in sorted(marks))
    is_whole = not any(name.is_relative_to(shared) for name in left_out)
    dataset = Dataset(top / shared, kept, ("",) * len(kept), "boxes", tuple(notes), is_whole)
    return MarkedPhotos(dataset, tuple(marks[place] for place in sorted(marks)))


def judge_faces(faces: Sequence[Box], marks: Sequence[Mark]) -> tuple[int, int, int]:
    """How many boxes count, how many of them are found, one to one, and the false faces."""
    from scipy.optimize import linear_sum_assignment

    meets = np.array([mark.box.overlap(face) > LEAST_OVERLAP for mark in marks for face in faces])
    meets = meets.reshape(len(marks), len(faces))
    counted = meets[np.array([_counts(mark) for mark in marks], bool)]
    found = counted[linear_sum_assignment(counted, maximize=True)].sum()
    return len(counted), int(found), len(faces) - int(meets.any(axis=0).sum())


def _counts(mark: Mark) -> bool:
    return mark.is_valid and mark.box.height >= LEAST_HEIGHT


def _tables_near(top: Path) -> list[Path]:
    """WIDER unpacks as WIDER_val/images/EVENT beside wider_face_split."""
    for folder in (top, *top.parents[:3]):
        tables = [*folder.glob(_WIDER), *folder.glob(f"wider_face_split/{_WIDER}")]
        if folder in (top, top.parent) and (folder / "boxes.csv").is_file():
            tables = [folder / "boxes.csv"]
        if tables:
            return sorted(tables)
    return []


def _read_boxes(path: Path) -> tuple[PhotoRows, list[list[Mark]]]:
    """A row with an empty box names a photo that has no face."""
    table, rows = read_photo_table(path, BOX_TITLES)
    boxes = np.transpose([table.pixels(name) for name in BOX_TITLES])
    invalid = table.numbers("invalid") if "invalid" in table.columns else [0] * len(boxes)
    marks = []
    for row, box, flag in zip(table.rows, boxes, invalid, strict=True):
        is_empty = np.isnan(box).all()
        if not is_empty and not (np.isfinite(box).all() and box[2:].min() >= 0):
            raise table.error(row, "a box needs a left, a top, and a width and height of 0 or more")
        marks.append([] if is_empty else [Mark(Box(*map(round, box.tolist())), not flag > 0)])
    return rows, marks


def _read_wider(path: Path) -> tuple[PhotoRows, list[list[Mark]]]:
    """Each photo's path, then the number of its faces, then a line of ten numbers for each."""
    names, lines, marks = [], [], list[list[Mark]]()
    for line, text in enumerate(map(str.strip, TableFile(path).text.splitlines()), 1):
        numbers = [int(n) for n in text.split()] if re.fullmatch(r"(-?\d+\s*)++", text) else []
        if "." in text and not text[-1].isdigit():
            names.append(text)
            lines.append(line)
            marks.append([])
        elif text and (not marks or len(numbers) not in (1, 10)):
            raise InputError(f"{path}, line {line}: expected a photo, a count or ten numbers")
        elif len(numbers) > 1:
            marks[-1].append(Mark(Box(*numbers[:4]), not numbers[_WIDER_INVALID]))
    return PhotoRows(str(path), tuple(names), tuple(lines), numbered=False), marks
