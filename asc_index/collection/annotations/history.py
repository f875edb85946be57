"""The history of annotations: what each edit changed, so that it can be taken back.

An edit is a small entry in the `history` table, or in `undone` while it can be done again. Its diff
is in `diffs`, in one part for each commit that it took. A diff holds annotations and ids, and
nothing of a picture: a face that an edit removed stays with its lifecycle.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Self

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.migration import OLD_DIFFS
from asc_index.collection.catalog.records import Tag, number_key

Marks = dict[str, bool]
Lesson = dict[str, Any]  # a taught attribute's phrase; empty if it has none

_NEWEST = 2**63  # less an edit's number, it is the key in `history`: the latest edit sorts first

_author: ContextVar[str | None] = ContextVar("author", default=None)


@contextmanager
def signed_by(name: str) -> Iterator[None]:
    """Edits begun in this block are entered under a name, and no other edit can be undone in it."""
    before = _author.set(name)
    try:
        yield
    finally:
        _author.reset(before)


def author() -> str | None:
    """None for the index's owner."""
    return _author.get()


@dataclass
class Diff:
    """What some commits changed. Each value is a pair: before, and after."""

    tags: dict[int, tuple[Tag, Tag]] = field(default_factory=dict)
    marks: dict[int, tuple[Marks, Marks]] = field(default_factory=dict)
    shown: dict[int, tuple[bool, bool]] = field(default_factory=dict)  # faces drawn or removed
    # None for nobody, and empty text for an unnamed group.
    names: dict[int, tuple[str | None, str | None]] = field(default_factory=dict)
    hidden: dict[int, tuple[bool | None, bool | None]] = field(default_factory=dict)  # people
    lessons: dict[str, tuple[Lesson | None, Lesson | None]] = field(default_factory=dict)
    options: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # records of `meta`

    def __bool__(self) -> bool:
        return any(old != new for pairs in vars(self).values() for old, new in pairs.values())

    @property
    def attributes(self) -> set[str]:
        """All that were marked or taught."""
        marked = (name for old, new in self.marks.values() for name, _ in old.items() ^ new.items())
        return {*marked, *self.lessons}

    def pack(self) -> dict[str, Any]:
        tags = {face: (old.fields(), new.fields()) for face, (old, new) in self.tags.items()}
        return {name: pairs for name, pairs in (vars(self) | {"tags": tags}).items() if pairs}

    @classmethod
    def unpack(cls, fields: dict[str, Any]) -> Self:
        diff = cls()
        for name, pairs in fields.items():
            key = str if name in ("lessons", "options") else int
            value = Tag.of if name == "tags" else lambda each: each
            vars(diff)[name] = {
                key(at): (value(old), value(new)) for at, (old, new) in pairs.items()
            }
        return diff

    def extend(self, later: "Diff") -> None:
        for name, pairs in vars(self).items():
            for key, (before, after) in vars(later)[name].items():
                pairs[key] = pairs.get(key, (before,))[0], after


@dataclass
class Entry:
    """What the list of edits shows of one."""

    action: str
    time: str
    parts: int = 0
    counts: tuple[int, ...] = (0, 0, 0)  # of faces: tagged, marked, and drawn or removed
    names: list[list[Any]] = field(default_factory=list)  # person, name before and after
    attributes: list[str] = field(default_factory=list)
    hidden: int = 0  # people who were hidden or shown
    by: str | None = None  # see `signed_by`

    def include(self, diff: Diff, most_faces: int | None = None) -> None:
        added = len(diff.tags), len(diff.marks), len(diff.shown)
        counts = map(sum, zip(self.counts, added, strict=True))
        self.counts = tuple(min(count, most_faces or count) for count in counts)
        listed = {person for person, *_ in self.names}
        self.names += [
            [p, *pair] for p, pair in diff.names.items() if any(pair) and p not in listed
        ]
        self.hidden += len(diff.hidden)
        self.attributes = sorted(diff.attributes.union(self.attributes))


def entries(catalog: Catalog) -> Iterator[tuple[int, Entry]]:
    """Each edit with its number, the latest first."""
    return ((_NEWEST - key, Entry(**fields)) for key, fields in catalog.history.items())


def undone_entries(catalog: Catalog) -> Iterator[tuple[int, Entry]]:
    """The edits that can be done again, the next first. Their diffs are those of their undoing."""
    return ((number, Entry(**fields)) for number, fields in catalog.undone.items())


def diff_of(catalog: Catalog, number: int) -> Diff:
    diff = Diff()
    for part in catalog.diffs.values(number_key(number)):
        diff.extend(Diff.unpack(part))
    return diff


def append(
    catalog: Catalog, number: int, entry: Entry, diff: Diff, is_undone: bool = False
) -> None:
    """Store an edit's entry, and one more part of its diff."""
    catalog.diffs[number_key(number) + number_key(entry.parts)] = diff.pack()
    fields = vars(replace(entry, parts=entry.parts + 1))
    if is_undone:
        catalog.undone[number] = fields
    else:
        catalog.history[_NEWEST - number] = fields


def drop(catalog: Catalog, number: int) -> None:
    catalog.history.discard(_NEWEST - number)
    catalog.undone.discard(number)
    for key in list(catalog.diffs.keys(number_key(number))):
        catalog.diffs.discard(key)


def clear(catalog: Catalog) -> None:
    for table in (catalog.history, catalog.undone, catalog.diffs, catalog.heirs, catalog.joined):
        table.clear()
    for key in list(catalog.writer.keys(OLD_DIFFS)):  # a repair comes before the migration
        catalog.writer.delete(OLD_DIFFS, key)


def faces_to_bring_back(catalog: Catalog) -> dict[int, int | None]:
    """The faces that an undo or a redo would revive, each with the person that it would have."""
    faces = {}
    for number, entry in (*entries(catalog), *undone_entries(catalog)):
        diff = diff_of(catalog, number) if entry.counts[2] else Diff()
        for face in (face for face, (was_shown, _) in diff.shown.items() if was_shown):
            faces[face] = diff.tags.get(face, (Tag(),))[0].person
    return faces
