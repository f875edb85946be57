"""A folder of photos with a person for each, and the photos that serve as queries."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

import numpy as np

from asc_index.collection.catalog.records import Root
from asc_index.collection.media.roots import photos_in
from asc_index.collection.report import Failure
from asc_index.errors import InputError
from asc_index.evaluation.layouts import LAYOUTS, detect_layout, is_caltech, without_feret_copies
from asc_index.imaging.formats import is_video_name
from asc_index.tables import read_label_list, read_label_table

Item = TypeVar("Item")
_Labels = dict[PurePosixPath, str]


@dataclass(frozen=True)
class Dataset:
    """Photos in the natural order of their names, in which 2 comes before 10."""

    folder: Path  # absolute
    names: tuple[str, ...]  # paths from `folder`, with forward slashes
    people: tuple[str, ...]
    layout: str
    notes: tuple[str, ...] = ()  # what was left out, for the user to see
    is_whole_folder: bool = False

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.names]

    def subset(self, photos: Iterable[int]) -> Self:
        kept = list(photos)
        names, people = (tuple(all_[n] for n in kept) for all_ in (self.names, self.people))
        return replace(self, names=names, people=people, is_whole_folder=False)

    def queries(self, min_photos: int = 2, per_person: int | None = None) -> np.ndarray:
        """The first `per_person` photos, or all, of each person who has `min_photos` or more."""
        if min_photos < 2:
            raise InputError("a query needs another photo to find: --min-photos must be 2 or more")
        if per_person is not None and per_person < 1:
            raise InputError("--queries-per-person must be 1 or more")
        totals, taken = Counter(self.people), Counter[str]()
        queries = []
        for photo, person in enumerate(self.people):
            taken[person] += 1
            if totals[person] >= min_photos and taken[person] <= (per_person or totals[person]):
                queries.append(photo)
        if not queries:
            person, most = totals.most_common(1)[0]
            raise InputError(
                f"{self.folder}: no person has {min_photos} photos or more, so there is no query; "
                f"'{person}' has the most, {most}"
            )
        return np.array(queries)

    def with_relevant(self, queries: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        """Those of the queries whose person has another photo in the mask `eligible`."""
        people = np.unique(self.people, return_inverse=True)[1]
        return queries[np.bincount(people, eligible)[people[queries]] > eligible[queries]]

    def too_few_note(self, min_photos: int, fate: str) -> list[str]:
        """A line on the people who have too few photos to be queries, if there are any."""
        few = [person for person, count in Counter(self.people).items() if count < min_photos]
        photos = "only one photo" if min_photos == 2 else f"fewer than {min_photos} photos"
        return [f"People with {photos} {fate}: {some_of(few)}"] if few else []


def some_of(things: Sequence[object]) -> str:
    """The first few, and the number of the rest."""
    rest = f" and {len(things) - 3:,} more" if len(things) > 3 else ""
    return ", ".join(map(str, things[:3])) + rest


def read_dataset(
    folder: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    layout: str | None = None,
) -> Dataset:
    """List a folder's photos and learn their people from `labels`, or else from the layout."""
    if layout is not None and layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}: choose from {', '.join(LAYOUTS)}")
    if layout is not None and labels is not None:
        raise InputError("--labels and --layout both say who is in each photo: give one")
    top = Path(os.path.realpath(folder))
    photos = list_photos(folder)
    if labels is None and layout is None and is_caltech(photos):
        labels = top / photos[0].parent / "caltech_labels.csv"
        if not labels.is_file():
            raise InputError(
                f"{top}: files named as in Caltech Faces do not say who they show; give --labels "
                "with the columns path and person, or with one person a line in the files' order"
            )
    if labels is not None:
        layout, people = "labels", _people_by_table(top, photos, labels)
    else:
        layout, people = _people_by_layout(top, photos, layout)
    if len(set(people.values())) < 2:
        source = labels or f"the '{layout}' layout"
        raise InputError(f"{top}: measuring needs two people or more, and {source} gives fewer")
    left_out = [photo for photo in photos if photo not in people]
    why = "as copies of others" if layout == "feret" else "as nothing names their person"
    notes = (f"Photos left out, {why}: {some_of(left_out)}",) if left_out else ()
    kept = [photo for photo in photos if photo in people]
    return Dataset(
        top, tuple(map(str, kept)), tuple(people[p] for p in kept), layout, notes, not left_out
    )


def list_photos(folder: str | os.PathLike[str]) -> list[PurePosixPath]:
    """The photos that `build` would read, as paths from the folder."""
    if not os.path.isdir(top := os.path.realpath(folder)):
        raise InputError(f"{os.fspath(folder)}: there is no such folder")
    failed: list[Failure] = []
    files = map(os.fsdecode, photos_in(Root(0, top), failed=failed))
    names = [name for name in files if not is_video_name(name)]
    if failed:
        raise InputError(f"{failed[0].path}: {failed[0].reason}")
    if not names:
        raise InputError(f"{top}: the folder holds no photos")
    return [PurePosixPath(name) for name in sorted(names, key=_natural_order)]


def _natural_order(name: str) -> tuple[list[int | str], str]:
    pieces = re.split("([0-9]+)", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def _people_by_layout(
    top: Path, photos: list[PurePosixPath], layout: str | None
) -> tuple[str, _Labels]:
    shared = PurePosixPath(posixpath.commonpath([photo.parent for photo in photos]))
    below = {photo.relative_to(shared): photo for photo in photos}
    layout = layout or detect_layout(list(below), str(top))
    kept = without_feret_copies(list(below)) if layout == "feret" else below
    people = {below[photo]: LAYOUTS[layout](photo) for photo in kept}
    return layout, {photo: person for photo, person in people.items() if person}


def _people_by_table(
    top: Path, photos: list[PurePosixPath], labels: str | os.PathLike[str]
) -> _Labels:
    listed = read_label_list(labels) if is_caltech(photos) else None
    if listed is not None:
        if len(listed) != len(photos):
            raise InputError(f"{labels}: it lists {len(listed)} people for {len(photos)} photos")
        return dict(zip(photos, listed, strict=True))
    table = read_label_table(labels)
    places = table.rows.locate([top / photo for photo in photos])
    rows = list(zip(places, table.rows.photos, table.rows.lines, table.people, strict=True))
    missing = [f"{name} (line {line})" for place, name, line, _ in rows if place is None]
    if missing:
        raise InputError(f"{labels}: it names photos that are not in {top}: {some_of(missing)}")
    people: _Labels = {}
    for place, name, line, person in rows:
        assert place is not None
        earlier = people.setdefault(photos[place], person)
        if earlier != person:
            raise InputError(
                f"{labels}, line {line}: {name} is '{person}' here and '{earlier}' above; "
                "a photo may have one person"
            )
    return people


def spread_sample(items: Sequence[Item] | np.ndarray, most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced."""
    count = min(len(items), most)
    return [items[step * len(items) // count] for step in range(count)]
